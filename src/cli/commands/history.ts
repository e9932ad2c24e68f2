import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { ifGiven } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { formatBytes, formatDuration, formatInstant } from '../../core/format.js';
import { csvLines, jsonLines, type RunSource } from '../../files/export.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { JobSummary, StoredRun } from '../../store/types.js';
import { shortId } from './forget.js';
import { instantArgument, jsonOption, positiveInteger, storeOption } from '../options.js';
import { EXIT, printError, printJson, printTable, write } from '../output.js';
import { readingStore } from '../with-store.js';

interface Flags {
  store?: string;
  json?: boolean;
  format: 'table' | 'csv' | 'jsonl';
  limit?: number;
  since?: number;
  all?: boolean;
}

const CHUNK_CHARACTERS = 65_536;

export function define(command: Command): void {
  command
    .description("list a job's runs, or export them")
    .argument('[name]', 'the job; an export without one holds every job')
    .option('--limit <count>', 'only the newest this many', positiveInteger)
    .option('--since <when>', 'only from this ISO date on, or from this long ago (12h, 7d)', instantArgument)
    .option('--all', 'also runs that failed, were killed or timed out; exports always have them')
    .addOption(
      new Option('--format <format>', 'csv and jsonl are exports, which import back unchanged')
        .choices(['table', 'csv', 'jsonl'])
        .default('table'),
    )
    .addOption(jsonOption().conflicts('format'))
    .addOption(storeOption())
    .action(history);
}

async function history(name: string | undefined, flags: Flags): Promise<void> {
  if (name === undefined && flags.format === 'table')
    throw new ForerunError('INVALID_ARGUMENT', 'Name a job; `forerun jobs` lists them');
  const show = async (store: TupleStore): Promise<void> => {
    const jobs = (await store.jobs()).filter((job) => name === undefined || job.name === name);
    if (name !== undefined && jobs.length === 0) {
      printError(`There is no job "${name}" in ${store.name}; \`forerun jobs\` lists them`);
      if (flags.json) printJson([]);
      process.exitCode = EXIT.noHistory;
    } else if (flags.format === 'table') await list(store, jobs[0]!, flags);
    else await exportRuns(store, jobs, flags);
  };
  await readingStore(flags.store, show, { onMissing: name === undefined ? undefined : printError });
}

async function list(store: TupleStore, job: JobSummary, { since, limit, all, json }: Flags): Promise<void> {
  const runs = await store.read(job.name, { since, limit, all });
  if (json) printJson(runs);
  else if (runs.length === 0) printError(`No run of "${job.name}" matches`);
  else printRuns(runs);
  if (all || job.unsuccessful === 0) return;
  const from = runs.length === limit ? (runs[0]!.time ?? since) : since;
  const leftOut =
    from === undefined
      ? job.unsuccessful
      : (await store.read(job.name, { since: from, all: true })).filter((run) => run.outcome !== 'ok').length;
  if (leftOut > 0)
    printError(`${leftOut} unsuccessful ${leftOut === 1 ? 'run is' : 'runs are'} left out; --all shows them`);
}

type RunColumn = [heading: string, cell: (run: StoredRun) => string | undefined];

const duration = (seconds?: number): string | undefined => ifGiven(seconds, formatDuration);

const TEXT_COLUMNS: RunColumn[] = [
  ['started', ({ time }) => ifGiven(time, formatInstant)],
  ['host', ({ host }) => host],
  ['outcome', ({ outcome, usage }) => (usage?.outOfMemory ? 'out of memory' : outcome)],
];
const TIME_COLUMNS: RunColumn[] = [
  ['took', ({ seconds }) => duration(seconds)],
  ['predicted', ({ predicted }) => duration(predicted?.seconds)],
  ['90 % range', ({ predicted }) => predicted && `${duration(predicted.low)} to ${duration(predicted.high)}`],
];
/** Shown only if some run has a value. */
const OPTIONAL_COLUMNS: RunColumn[] = [
  ['id', ({ id }) => shortId(id)],
  ['limit', ({ limitSeconds }) => duration(limitSeconds)],
  ['peak memory', ({ usage }) => ifGiven(usage?.peakMemory, formatBytes)],
  ['CPU time', ({ usage }) => duration(usage?.cpuSeconds)],
  ['execution', ({ execution }) => execution],
  [
    'labels',
    ({ labels = {} }) =>
      Object.entries(labels)
        .map((pair) => pair.join('='))
        .join(' ') || undefined,
  ],
];

function printRuns(runs: StoredRun[]): void {
  const filled = OPTIONAL_COLUMNS.filter(([, cell]) => runs.some((run) => cell(run) !== undefined));
  const columns = [...TEXT_COLUMNS, ...TIME_COLUMNS, ...filled];
  printTable(
    columns.map(([heading]) => heading),
    runs.map((run) => columns.map(([, cell]) => cell(run))),
    TEXT_COLUMNS.length,
  );
}

async function exportRuns(
  store: TupleStore,
  jobs: JobSummary[],
  { format, since, limit }: Flags,
): Promise<void> {
  const sources = new Map<string, RunSource>();
  for (const { name } of jobs) {
    const newest = limit === undefined ? undefined : await store.read(name, { since, limit, all: true });
    sources.set(name, () => newest ?? runsSince(store, name, since));
  }
  // A write to a file or pipe is a system call, so lines are gathered first.
  let chunk = '';
  for await (const line of format === 'csv' ? csvLines(sources) : jsonLines(sources)) {
    chunk += line;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    if (!write(chunk)) await once(process.stdout, 'drain');
    chunk = '';
  }
  write(chunk);
}

async function* runsSince(store: TupleStore, job: string, since = -Infinity): AsyncIterable<StoredRun> {
  for await (const run of store.scan(job)) if ((run.time ?? Infinity) >= since) yield run;
}
