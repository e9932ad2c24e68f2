import type { Command } from 'commander';
import type { Tuple } from '../../core/run.js';
import { addFlags, flag, type FlagsOf, jsonFlag } from '../flags.js';
import { CONDITION_FLAGS } from '../job-options.js';
import { bytesArgument, durationArgument, probability } from '../options.js';
import { noHistory, print, printError, printJson, safeLines } from '../output.js';
import { kubernetesPatch, sbatchOptions } from '../requests.js';
import { readingForerun } from '../with-store.js';

const FLAGS = {
  ...CONDITION_FLAGS,
  limitSeconds: flag('--limit <duration>', 'the longest time that may be asked for', durationArgument),
  confidence: flag(
    '--confidence <p>',
    'the share of runs that each limit should be enough for (default: all like runs of the last 100 days)',
    probability,
  ),
  seconds: flag(
    '--after-timeout <duration>',
    'for a retry: the last attempt timed out after this long',
    durationArgument,
  ),
  peakMemory: flag(
    '--after-out-of-memory <bytes>',
    'for a retry: it was killed at this much memory, such as 4G',
    bytesArgument,
  ),
  format: flag('--format <name>', 'options for sbatch, or a Kubernetes Job patch', ['sbatch', 'kubernetes']),
  memoryPerCore: flag('--mem-per-cpu', 'print --mem-per-cpu, for a Slurm script that already uses it'),
  container: flag('--container <name>', "the container that the patch is for (default: the job's name)"),
  host: flag('--host <name>', 'where it will run (default: here)'),
  json: jsonFlag().conflicts('format'),
};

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
  addFlags(command, FLAGS)
    .description('say how much time, memory and cores to ask for')
    .argument('<job>', "the job's name")
    .addHelpText('after', HELP)
    .action(recommend);
}

async function recommend(job: string, flags: FlagsOf<typeof FLAGS>): Promise<void> {
  const { store: address, json, format, container = job, seconds, peakMemory, ...options } = flags;
  const after: Partial<Tuple> = {
    ...(peakMemory && { outcome: 'killed', usage: { peakMemory, outOfMemory: true } }),
    ...(seconds && { outcome: 'timeout', seconds }),
  };
  await readingForerun({ store: address, probe: false }, async (forerun, store) => {
    const advice = await forerun.recommend(job, { ...options, after });
    const known = (advice.seconds ?? advice.memory ?? advice.cores) !== undefined;
    if (json) printJson(advice);
    else if (format === 'sbatch') print(sbatchOptions(advice));
    else if (format === 'kubernetes') printJson(kubernetesPatch(advice, container));
    else if (known) print(safeLines(advice.reason));
    const nothing = `${job} has no run in ${store.name} to recommend from`;
    if (!format && !known) throw noHistory(nothing);
    // Standard output goes to the batch system, so what was left out of it is said beside it.
    const leftOut = known ? (advice.reason.match(/^\w+ unknown:.*/gm) ?? []) : [nothing];
    if (format) leftOut.forEach(printError);
  });
}
