import type { Command } from 'commander';
import { formatDuration, formatPercent } from '../../core/format.js';
import type { Forerun } from '../../jobs/forerun.js';
import type { PredictOptions } from '../../jobs/types.js';
import type { Reading } from '../../probe/reading.js';
import type { TupleStore } from '../../store/tuple-store.js';
import { count, describeCauses, describePrediction } from '../describe.js';
import { CONDITION_FLAGS, modelFlag, PROBE_FLAGS, probeFrom } from '../job-options.js';
import { addFlags, flag, type FlagsOf, jsonFlag, valuesOf } from '../flags.js';
import { durationArgument, probability } from '../options.js';
import { EXIT, print, printable, printError, printJson } from '../output.js';
import { formatSlurmTime } from '../requests.js';
import { ownHost, readingForerun } from '../with-store.js';

const FLAGS = {
  ...CONDITION_FLAGS,
  quantile: flag(
    '--quantile <q>',
    'print the time that is enough with this probability (default: 0.5)',
    probability,
  ),
  format: flag('--format <name>', 'print plain seconds or [D-]HH:MM:SS', ['seconds', 'slurm']),
  default: flag(
    '--default <duration>',
    'what to print with no history, such as 3600 or 1h',
    durationArgument,
  ),
  probe: flag('--no-probe', 'use a reading of the last minute, or history alone'),
  ...PROBE_FLAGS,
  model: modelFlag("use this learner instead of the job's own"),
  host: flag('--host <name>', 'predict for another host, from its published reading'),
  json: jsonFlag().conflicts(['quantile', 'format', 'default']),
};

/** Timeouts among this many runs are named. */
const LATEST_RUNS = 10;

const HELP = `
--quantile, --format and --default each make it print one value, rounded up to a
whole second. To set a time limit, use forerun recommend: it adds a margin, and
raises the limit after a timeout.

A job with few runs or none borrows from other jobs that share a --label.

Exit codes: 0; 3 if there is no run to predict from and no --default;
1 if the store cannot be read; 2 for bad options.

Examples:
  forerun predict etl --size 5e9
  forerun predict compress --label codec=xz --label level=9
  forerun predict etl --no-probe --quantile 0.9 --default 2h`;

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('say how long a job would take if it started now')
    .argument('<job>', "the job's name")
    .addHelpText('after', HELP)
    .action(predict);
}

async function predict(job: string, flags: FlagsOf<typeof FLAGS>): Promise<void> {
  const { host = ownHost() } = flags;
  const probe = flags.probe && host === ownHost() && (await probeFrom(flags));
  await readingForerun({ store: flags.store, model: flags.model, probe }, async (forerun, store) => {
    const options = { ...valuesOf(CONDITION_FLAGS, flags), host };
    let reading: Reading | undefined;
    forerun.subscribe((event) => {
      if (event.type === 'reading') reading = event.reading;
    });
    const prediction = await forerun.predict(job, { ...options, probe: probe ? true : undefined });
    const seconds = prediction?.quantile(flags.quantile ?? 0.5) ?? flags.default;
    if (flags.json) printJson(prediction ?? null);
    if (seconds === undefined) {
      const others = flags.labels ? ', nor has any job that shares a label' : '';
      printError(
        `${job} has no successful run in ${store.name}${others}, so there is nothing to predict from`,
      );
      process.exitCode = EXIT.noHistory;
    } else if (!prediction || (flags.quantile ?? flags.format ?? flags.default) !== undefined) {
      print(flags.format === 'slurm' ? formatSlurmTime(seconds) : String(BigInt(Math.ceil(seconds))));
      if (prediction?.borrowed) printError(`${job} should take ${describePrediction(prediction)}`);
      if (prediction && flags.format === 'slurm' && flags.quantile === undefined)
        printError('this is the median, which half of all runs exceed; forerun recommend gives a time limit');
    } else if (!flags.json) {
      print(`${printable(job)} should take ${describePrediction(prediction)}`);
      await explain(forerun, job, { ...options, probe: reading });
    }
    await nameTimeouts(store, job);
  });
}

/** On standard error, so that a script which takes the one value still tells its user. */
async function nameTimeouts(store: TupleStore, job: string): Promise<void> {
  const latest = await store.read(job, { all: true, limit: LATEST_RUNS });
  const cut = latest.filter(({ outcome }) => outcome === 'timeout').map(({ seconds }) => seconds);
  if (cut.length === 0) return;
  const longest = formatDuration(Math.max(...cut));
  printError(
    `${cut.length} of the last ${count(latest.length, 'run')} of ${job} timed out, the longest after ${longest}`,
  );
}

async function explain(forerun: Forerun, job: string, options: PredictOptions): Promise<void> {
  const why = await forerun.explain(job, options);
  const causes = why && describeCauses(why, options.labels);
  if (causes) print(`  why: ${printable(causes)}`);
  const accuracy = await forerun.accuracy(job);
  if (!accuracy) return;
  const { runs, error, lastRunError, coverage, failed, timedOut } = accuracy;
  print(
    `  last ${count(runs, 'run')}: error ${formatPercent(error)} ("same as last run": ${formatPercent(lastRunError)}), ` +
      `${formatPercent(coverage, 0)} within the range`,
  );
  if (failed + timedOut > 0)
    print(`  of recent runs, ${formatPercent(timedOut, 0)} timed out and ${formatPercent(failed, 0)} failed`);
}
