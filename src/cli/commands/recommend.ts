import { hostname } from 'node:os';
import { type Command, Option } from 'commander';
import type { Tuple } from '../../core/run.js';
import { featureOption, labelOption, type RunFlags, sizeOption } from '../job-options.js';
import { bytesArgument, durationArgument, jsonOption, probability, storeOption } from '../options.js';
import { EXIT, print, printable, printError, printJson } from '../output.js';
import { kubernetesPatch, sbatchOptions } from '../requests.js';
import { readingForerun } from '../with-store.js';

interface Flags extends RunFlags {
  confidence?: number;
  afterTimeout?: number;
  afterOutOfMemory?: number;
  format?: 'sbatch' | 'kubernetes';
  container?: string;
  memPerCpu?: boolean;
  host?: string;
  json?: boolean;
  store?: string;
}

const HELP = `
What is not known is left out, so your own defaults stay in force.

Exit codes: 0; 3 if nothing is known, except with --format; 1 if the store
cannot be read; 2 for bad options.

Examples:
  forerun recommend etl --size 5e9 --label codec=xz
  sbatch --job-name etl $(forerun recommend etl --format sbatch) etl.sh
  forerun recommend etl --after-out-of-memory 4G --format sbatch
  kubectl patch --local -f job.yaml -o yaml -p "$(forerun recommend etl --format kubernetes)"`;

export function define(command: Command): void {
  command
    .description('say how much time, memory and cores to ask for')
    .argument('<job>', "the job's name")
    .addOption(sizeOption())
    .addOption(featureOption())
    .addOption(labelOption())
    .option('--limit <duration>', 'the longest time that may be asked for', durationArgument)
    .option(
      '--confidence <p>',
      'the share of runs that each limit should be enough for (default: all like runs of the last 100 days)',
      probability,
    )
    .option(
      '--after-timeout <duration>',
      'for a retry: the last attempt timed out after this long',
      durationArgument,
    )
    .option(
      '--after-out-of-memory <bytes>',
      'for a retry: it was killed at this much memory, such as 4G',
      bytesArgument,
    )
    .addOption(
      new Option('--format <name>', 'print options for sbatch, or a patch for a Kubernetes Job').choices([
        'sbatch',
        'kubernetes',
      ]),
    )
    .option('--mem-per-cpu', 'for a Slurm script that has --mem-per-cpu, beside which sbatch refuses --mem')
    .option('--container <name>', "the container that the patch is for (default: the job's name)")
    .option('--host <name>', 'where it will run (default: here)')
    .addOption(jsonOption().conflicts('format'))
    .addOption(storeOption())
    .addHelpText('after', HELP)
    .action(recommend);
}

async function recommend(job: string, flags: Flags): Promise<void> {
  const { size, feature: signals, label: labels, limit: limitSeconds, confidence, host, format } = flags;
  const options = {
    size,
    signals,
    labels,
    limitSeconds,
    confidence,
    host,
    after: attemptOf(flags),
    memoryPerCore: flags.memPerCpu,
  };
  const settings = { store: flags.store, host: process.env.FORERUN_HOST || hostname(), probe: false };
  await readingForerun(settings, async (forerun, store) => {
    const advice = await forerun.recommend(job, options);
    const known = (advice.seconds ?? advice.memory ?? advice.cores) !== undefined;
    if (flags.json) printJson(advice);
    else if (format === 'sbatch') print(sbatchOptions(advice));
    else if (format === 'kubernetes') printJson(kubernetesPatch(advice, flags.container ?? job));
    else if (known) print(advice.reason.split('\n').map(printable).join('\n'));
    // Standard output goes to the batch system, so what was left out of it is said beside it.
    const leftOut =
      format && known ? advice.reason.split('\n').filter((line) => /^\w+ unknown:/.test(line)) : [];
    for (const line of leftOut) printError(line);
    if (known) return;
    printError(`${job} has no run in ${store.name} to recommend from`);
    if (!format) process.exitCode = EXIT.noHistory;
  });
}

function attemptOf({ afterTimeout: seconds, afterOutOfMemory: peakMemory }: Flags): Partial<Tuple> {
  return {
    ...(peakMemory && { outcome: 'killed', usage: { peakMemory, outOfMemory: true } }),
    ...(seconds && { outcome: 'timeout', seconds }),
  };
}
