import { once } from 'node:events';
import type { Command } from 'commander';
import { ifGiven } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { formatBytes } from '../../core/format.js';
import { csvLines, jsonLines, type RunSource } from '../../files/export.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { JobSummary, StoredRun } from '../../store/types.js';
import { duration, instant } from '../describe.js';
import { addFlags, flag, type FlagsOf, jsonFlag } from '../flags.js';
import { SINCE_FLAG } from '../job-options.js';
import { positiveInteger } from '../options.js';
import { formatRows, noHistory, print, printError, printJson, type Row, write } from '../output.js';
import { readingStore } from '../with-store.js';
import { shortId } from './forget.js';

const FLAGS = {
  limit: flag('--limit <count>', 'only the newest this many', positiveInteger),
  since: SINCE_FLAG,
  all: flag('--all', 'also runs that failed, were killed or timed out; exports always have them'),
  format: flag('--format <format>', 'csv and jsonl import back unchanged', ['table', 'csv', 'jsonl']).default(
    'table',
  ),
  json: jsonFlag().conflicts('format'),
};
type Flags = FlagsOf<typeof FLAGS>;

/** Shown only if some run has a value. */
const OPTIONAL_COLUMNS = ['limit', 'peak memory', 'CPU time', 'execution', 'labels'];
const CHUNK_CHARACTERS = 65_536;

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description("list a job's runs, or export them")
    .argument('[name]', 'the job; an export without one holds every job')
    .action(history);
}

async function history(name: string | undefined, flags: Flags): Promise<void> {
  if (name === undefined && flags.format === 'table')
    throw new ForerunError('INVALID_ARGUMENT', 'Name a job; `forerun jobs` lists them');
  const show = async (store: TupleStore): Promise<void> => {
    const jobs = (await store.jobs()).filter((job) => name === undefined || job.name === name);
    if (name !== undefined && jobs.length === 0) {
      if (flags.json) printJson([]);
      throw noHistory(`There is no job "${name}" in ${store.name}; \`forerun jobs\` lists them`);
    }
    await (flags.format === 'table' ? list(store, jobs[0]!, flags) : exportRuns(store, jobs, flags));
  };
  await readingStore(flags.store, show, name === undefined ? undefined : printError);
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

function printRuns(runs: StoredRun[]): void {
  const rows = runs.map(({ usage, predicted, labels = {}, ...run }): Row => ({
    started: instant(run.time),
    host: run.host,
    outcome: usage?.outOfMemory ? 'out of memory' : run.outcome,
    took: duration(run.seconds),
    predicted: duration(predicted?.seconds),
    '90 % range': predicted && `${duration(predicted.low)} to ${duration(predicted.high)}`,
    id: shortId(run.id),
    limit: duration(run.limitSeconds),
    'peak memory': ifGiven(usage?.peakMemory, formatBytes),
    'CPU time': duration(usage?.cpuSeconds),
    execution: run.execution,
    labels:
      Object.entries(labels)
        .map((pair) => pair.join('='))
        .join(' ') || undefined,
  }));
  for (const column of OPTIONAL_COLUMNS)
    if (rows.every((row) => row[column] === undefined)) for (const row of rows) delete row[column];
  print(formatRows(rows, 3));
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
