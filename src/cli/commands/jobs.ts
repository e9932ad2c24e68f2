import type { Command } from 'commander';
import { formatDuration, formatInstant, formatPercent } from '../../core/format.js';
import type { Accuracy } from '../../runtime/scorecard.js';
import type { JobSummary } from '../../store/types.js';
import { jsonOption, storeOption } from '../options.js';
import { print, printJson, printTable } from '../output.js';
import { readingForerun, readingStore } from '../with-store.js';

interface Flags {
  workloads?: boolean;
  json?: boolean;
  store?: string;
}

type Row = JobSummary & { typicalSeconds?: number; accuracy?: Accuracy };

const HEADER = ['job', 'model', 'last run', 'runs', 'not ok', 'next run', 'error', 'as last run', 'in range'];

export function define(command: Command): void {
  command
    .description('list the jobs, and how well each has been predicted')
    .option('--workloads', 'list the watched and imported workloads instead')
    .addOption(jsonOption())
    .addOption(storeOption())
    .addHelpText(
      'after',
      `
"error" is the mean of |measured − predicted| / measured over the last 100 runs, and
"as last run" the same for simply expecting the last run's time. "in range" is the
share of those runs inside the predicted range; 90 % is ideal.`,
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
  await readingForerun({ store: flags.store }, async (forerun, store) => {
    for (const job of await store.jobs()) {
      const typicalSeconds = (await forerun.predict(job.name, { probe: false }))?.seconds;
      rows.push({ ...job, typicalSeconds, accuracy: await forerun.accuracy(job.name) });
    }
  });
  if (flags.json) printJson(rows);
  else if (rows.length === 0) print('No jobs yet. Start with: forerun run --job NAME -- COMMAND');
  else printTable(HEADER, rows.map(cellsOf), 3);
}

function cellsOf({
  name,
  model,
  lastTime,
  runs,
  unsuccessful,
  typicalSeconds,
  accuracy,
}: Row): (string | undefined)[] {
  return [
    name,
    model ?? 'default',
    lastTime === undefined ? undefined : formatInstant(lastTime),
    String(runs),
    String(unsuccessful),
    typicalSeconds === undefined ? undefined : formatDuration(typicalSeconds),
    accuracy && formatPercent(accuracy.error),
    accuracy && formatPercent(accuracy.lastRunError),
    accuracy && formatPercent(accuracy.coverage, 0),
  ];
}
