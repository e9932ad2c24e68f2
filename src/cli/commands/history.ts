import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { type Command, Option } from 'commander';
import { codeOf, ForerunError } from '../../core/errors.js';
import { formatDuration, formatInstant } from '../../core/format.js';
import { csvLines, jsonLines, type RunSource } from '../../import/export.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { JobSummary, StoredRun } from '../../store/types.js';
import { instantArgument, jsonOption, positiveInteger, storeOption } from '../options.js';
import { EXIT, printError, printJson, printTable } from '../output.js';
import { withStore } from '../with-store.js';

interface Flags {
  store?: string;
  json?: boolean;
  format: 'table' | 'csv' | 'jsonl';
  limit?: number;
  since?: number;
  all?: boolean;
}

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
  await withStore(flags.store, async (store) => {
    const jobs = (await store.jobs()).filter((job) => name === undefined || job.name === name);
    if (name !== undefined && jobs.length === 0) {
      printError(`There is no job "${name}" in ${store.name}; \`forerun jobs\` lists them`);
      if (flags.json) printJson([]);
      process.exitCode = EXIT.noHistory;
    } else if (flags.format === 'table') await list(store, jobs[0]!, flags);
    else await write(store, jobs, flags);
  });
}

async function list(store: TupleStore, job: JobSummary, { since, limit, all, json }: Flags): Promise<void> {
  const runs = await store.read(job.name, { since, limit, all });
  if (json) printJson(runs);
  else if (runs.length === 0) printError(`No run of "${job.name}" matches`);
  else printTable(['started', 'host', 'outcome', 'took', 'predicted', '90 % range'], runs.map(tableRow), 3);
  if (all || job.unsuccessful === 0) return;
  const from = runs.length === limit ? (runs[0]!.time ?? since) : since;
  const leftOut =
    from === undefined
      ? job.unsuccessful
      : (await store.read(job.name, { since: from, all: true })).filter((run) => run.outcome !== 'ok').length;
  if (leftOut > 0)
    printError(`${leftOut} unsuccessful ${leftOut === 1 ? 'run is' : 'runs are'} left out; --all shows them`);
}

function tableRow({ time, host, outcome, seconds, predicted }: StoredRun): (string | undefined)[] {
  return [
    time === undefined ? undefined : formatInstant(time),
    host,
    outcome,
    formatDuration(seconds),
    predicted && formatDuration(predicted.seconds),
    predicted && `${formatDuration(predicted.low)} to ${formatDuration(predicted.high)}`,
  ];
}

async function write(store: TupleStore, jobs: JobSummary[], { format, since, limit }: Flags): Promise<void> {
  const sources = new Map<string, RunSource>();
  for (const { name } of jobs) {
    const newest = limit === undefined ? undefined : await store.read(name, { since, limit, all: true });
    sources.set(name, () => newest ?? runsSince(store, name, since));
  }
  try {
    const lines = format === 'csv' ? csvLines(sources) : jsonLines(sources);
    await pipeline(Readable.from(inChunks(lines)), process.stdout, { end: false });
  } catch (error) {
    if (codeOf(error) !== 'EPIPE') throw error;
  }
}

async function* runsSince(store: TupleStore, job: string, since = -Infinity): AsyncIterable<StoredRun> {
  for await (const run of store.scan(job)) if ((run.time ?? Infinity) >= since) yield run;
}

/** A write to a file or pipe is a system call, so lines are gathered first. */
async function* inChunks(lines: AsyncIterable<string>): AsyncIterable<string> {
  let chunk = '';
  for await (const line of lines) {
    chunk += line;
    if (chunk.length < 65_536) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}
