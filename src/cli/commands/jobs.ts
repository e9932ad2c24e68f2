import type { Command } from 'commander';
import { formatDuration, formatInstant, formatPercent } from '../../core/format.js';
import type { Outcome } from '../../core/run.js';
import { mean } from '../../core/statistics.js';
import { type Health, stateName } from '../../jobs/health/health.js';
import type { Accuracy } from '../../model/scorecard.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { JobSummary } from '../../store/types.js';
import { jsonOption, storeOption } from '../options.js';
import { print, printable, printJson, printTable } from '../output.js';
import { readingForerun, readingStore } from '../with-store.js';

interface Flags {
  workloads?: boolean;
  json?: boolean;
  store?: string;
}

type Unfinished = Pick<Accuracy, 'failed' | 'timedOut'>;
type Row = JobSummary &
  Omit<Health, 'job'> &
  Partial<Unfinished> & { typicalSeconds?: number; accuracy?: Accuracy };

/** As many as `Accuracy` covers. */
const LATEST_RUNS = 100;

const HEADER = [
  'job',
  'state',
  'last run',
  'model',
  'runs',
  'failed',
  'timed out',
  'next run',
  'error',
  'as last run',
  'in range',
];

export function define(command: Command): void {
  command
    .description('list the jobs, the unwell first, and how well each has been predicted')
    .option('--workloads', 'list the watched and imported workloads instead')
    .addOption(jsonOption())
    .addOption(storeOption())
    .addHelpText(
      'after',
      `
"failed" (or killed) and "timed out" are shares of the last 100 runs. "error" is
their mean of |measured − predicted| / measured, and "as last run" the same for simply
expecting the last run's time. "in range" is the share inside the predicted range,
which a run that timed out is not; 90 % is ideal.`,
    )
    .action((flags: Flags) => (flags.workloads ? workloads : jobs)(flags));
}

async function workloads(flags: Flags): Promise<void> {
  const rows = await readingStore(flags.store, (store) => store.workloads());
  const cells = rows.map(({ name, lastTime, samples }) => [
    name,
    lastTime === undefined ? undefined : formatInstant(lastTime),
    String(samples),
  ]);
  if (flags.json) printJson(rows);
  else if (rows.length === 0) print('No workloads yet. Start with: forerun watch --help');
  else printTable(['workload', 'last sample', 'samples'], cells, 2);
}

async function jobs(flags: Flags): Promise<void> {
  const rows: Row[] = [];
  await readingForerun(
    { store: flags.store },
    async (forerun, store) => {
      const summaries = new Map((await store.jobs()).map((job) => [job.name, job]));
      for (const { job: name, ...health } of await forerun.health()) {
        const job = summaries.get(name);
        if (!job) continue;
        const typicalSeconds = (await forerun.predict(job.name, { probe: false }))?.seconds;
        const accuracy = await forerun.accuracy(job.name);
        const { failed, timedOut } = accuracy ?? (await unfinished(store, job.name));
        rows.push({ ...job, ...health, failed, timedOut, typicalSeconds, accuracy });
      }
    },
    {},
  );
  if (flags.json) return printJson(rows);
  if (rows.length === 0) return print('No jobs yet. Start with: forerun run --job NAME -- COMMAND');
  printTable(HEADER, rows.map(cellsOf), 4);
  const reasons = rows.flatMap(({ name, reason }) => (reason ? printable(`${name}: ${reason}`) : []));
  if (reasons.length > 0) print(`\n${reasons.join('\n')}`);
}

/** For a job that has no accuracy yet, such as one that has never succeeded. */
async function unfinished(store: TupleStore, job: string): Promise<Partial<Unfinished>> {
  const runs = await store.read(job, { all: true, limit: LATEST_RUNS });
  const shareOf = (...outcomes: Outcome[]): number =>
    mean(runs.map(({ outcome }) => Number(outcomes.includes(outcome))));
  return runs.length === 0 ? {} : { failed: shareOf('failed', 'killed'), timedOut: shareOf('timeout') };
}

function cellsOf({
  name,
  state,
  model,
  lastTime,
  runs,
  failed,
  timedOut,
  typicalSeconds,
  accuracy,
}: Row): (string | undefined)[] {
  return [
    name,
    stateName({ state }),
    lastTime === undefined ? undefined : formatInstant(lastTime),
    model ?? 'default',
    String(runs),
    ...[failed, timedOut].map((share) => (share === undefined ? undefined : formatPercent(share, 0))),
    typicalSeconds === undefined ? undefined : formatDuration(typicalSeconds),
    accuracy && formatPercent(accuracy.error),
    accuracy && formatPercent(accuracy.lastRunError),
    accuracy && formatPercent(accuracy.coverage, 0),
  ];
}
