import { hostname } from 'node:os';
import { type Command, Option } from 'commander';
import { formatDuration, formatPercent } from '../../core/format.js';
import type { Forerun } from '../../launch/forerun.js';
import type { PredictOptions } from '../../launch/types.js';
import type { Reading } from '../../probe/reading.js';
import type { ModelName } from '../../runtime/catalog.js';
import type { Prediction } from '../../runtime/prediction.js';
import { defaultAddress, locate } from '../../store/address.js';
import { count, describePrediction } from '../describe.js';
import {
  addProbeOptions,
  featureOption,
  modelOption,
  type ProbeFlags,
  probeFrom,
  sizeOption,
  withForerun,
} from '../job-options.js';
import { durationArgument, jsonOption, numberArgument, storeOption } from '../options.js';
import { EXIT, print, printable, printError, printJson } from '../output.js';
import { formatSlurmTime } from '../slurm-time.js';

interface Flags extends ProbeFlags {
  size?: number;
  feature?: Record<string, number>;
  quantile?: number;
  format?: 'seconds' | 'slurm';
  default?: number;
  probe: boolean;
  model?: ModelName;
  host?: string;
  json?: boolean;
  store?: string;
}

const HELP = `
--quantile, --format and --default each make it print one value, rounded up to a
whole second.

Exit codes: 0; 3 if the job has no successful run and there is no --default;
1 if the store cannot be read; 2 for bad options.

Examples:
  forerun predict etl --size 5e9
  sbatch --time "$(forerun predict etl --no-probe --quantile 0.95 --format slurm --default 2h)" etl.sh`;

export function define(command: Command): void {
  const probability = numberArgument(
    'a number between 0 and 1, such as 0.95',
    (value) => value > 0 && value < 1,
  );
  command
    .description('say how long a job would take if it started now')
    .argument('<job>', "the job's name")
    .addOption(sizeOption())
    .addOption(featureOption())
    .option(
      '--quantile <q>',
      'print the time that is enough with this probability (default: 0.5)',
      probability,
    )
    .addOption(
      new Option('--format <name>', 'print plain seconds or [D-]HH:MM:SS').choices(['seconds', 'slurm']),
    )
    .option(
      '--default <duration>',
      'what to print with no history, such as 3600, 1h or 01:00:00',
      durationArgument,
    )
    .option('--no-probe', 'use a reading of the last minute, or history alone');
  addProbeOptions(command);
  command
    .addOption(modelOption("use this learner instead of the job's own"))
    .option('--host <name>', 'predict for another host, from its published reading')
    .addOption(jsonOption().conflicts(['quantile', 'format', 'default']))
    .addOption(storeOption())
    .addHelpText('after', HELP)
    .action(predict);
}

async function predict(job: string, flags: Flags): Promise<void> {
  const host = process.env.FORERUN_HOST || hostname();
  const probe = flags.probe && (flags.host ?? host) === host && (await probeFrom(flags));
  await withForerun({ store: flags.store, model: flags.model, host, probe }, async (forerun) => {
    const options: PredictOptions = { size: flags.size, signals: flags.feature, host: flags.host };
    let reading: Reading | undefined;
    forerun.subscribe((event) => event.type === 'reading' && (reading = event.reading));
    const prediction = await forerun.predict(job, { ...options, probe: probe ? true : undefined });
    const seconds = prediction?.quantile(flags.quantile ?? 0.5) ?? flags.default;
    if (flags.json) printJson(prediction ?? null);
    if (seconds === undefined) {
      const { name } = locate(flags.store || defaultAddress());
      printError(`${job} has no successful run in ${name}, so there is nothing to predict from`);
      process.exitCode = EXIT.noHistory;
    } else if (!prediction || (flags.quantile ?? flags.format ?? flags.default) !== undefined) {
      print(flags.format === 'slurm' ? formatSlurmTime(seconds) : String(wholeSeconds(seconds)));
    } else if (!flags.json) {
      await describe(forerun, job, prediction, { ...options, probe: reading });
    }
  });
}

function wholeSeconds(seconds: number): bigint {
  return BigInt(Math.ceil(seconds));
}

async function describe(
  forerun: Forerun,
  job: string,
  prediction: Prediction,
  options: PredictOptions,
): Promise<void> {
  print(`${printable(job)} should take ${describePrediction(prediction)}`);
  const why = await forerun.explain(job, options);
  const causes = (['size', 'cpu', 'memory', 'disk', 'signals'] as const).flatMap((cause) =>
    why && Math.abs(why[cause]) >= why.seconds / 100
      ? [`${why[cause] < 0 ? '−' : '+'} ${formatDuration(Math.abs(why[cause]))} ${cause}`]
      : [],
  );
  if (why && causes.length > 0) print(`  why: ${formatDuration(why.base)} base ${causes.join(' ')}`);
  const accuracy = await forerun.accuracy(job);
  if (!accuracy) return;
  const { runs, error, lastRunError, coverage } = accuracy;
  print(
    `  last ${count(runs, 'run')}: error ${formatPercent(error)} ("same as last run": ${formatPercent(lastRunError)}), ` +
      `${formatPercent(coverage, 0)} within the range`,
  );
}
