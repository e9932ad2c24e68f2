import { stat } from 'node:fs/promises';
import { ForerunError } from '../../core/errors.js';
import type { QueueRun } from '../../evaluate/scaling/policies.js';
import { listed } from '../../files/problems.js';
import { inspectFile, readRuns, readUsage } from '../../files/read.js';
import type { Tuple } from '../../core/run.js';
import type { Sample } from '../../core/sample.js';
import { count } from '../describe.js';
import { EXIT, printError } from '../output.js';
import { type ReaderFlags, readOptionsOf } from '../reader-options.js';
import { readingStore } from '../with-store.js';

/** One job's runs or one workload's use, oldest first. */
export type Trace = { job: string; runs: Tuple[] } | { workload: string; samples: Sample[] };

export interface TraceFlags extends ReaderFlags {
  store?: string;
  limit?: number;
}

/** Jobs are often named after a script that lies in the current folder, so only these are surely files. */
const SURELY_A_FILE = /^-$|[/\\]|\.(csv|tsv|txt|jsonl?|ndjson|gz)$/i;

/** From a file or from the store. `usage` prefers a workload where the name or the file could be either. */
export async function findTrace(name: string, flags: TraceFlags, usage: boolean): Promise<Trace | undefined> {
  const stats = await stat(name).catch(() => undefined);
  const exists = name === '-' || stats?.isDirectory() === false;
  const stored = exists && SURELY_A_FILE.test(name) ? undefined : await storedTrace(name, flags, usage);
  if (stored || !exists) return stored;
  // A pipe can be read only once, so there is no looking first at what it holds.
  const isUsage =
    usage || (stats?.isFile() && (await inspectFile(name, readOptionsOf(flags))).holds === 'usage');
  return fileTrace(name, flags, Boolean(isUsage));
}

export function storedTrace(
  name: string,
  { store: address, limit }: TraceFlags,
  usage: boolean,
): Promise<Trace | undefined> {
  return readingStore(
    address,
    async (store) => {
      if (!usage && (await store.jobs()).some((job) => job.name === name))
        return { job: name, runs: await store.read(name, { limit, all: true }) };
      if ((await store.workloads()).some((workload) => workload.name === name))
        return { workload: name, samples: await store.readSamples(name, { limit }) };
      return undefined;
    },
    { onMissing: () => undefined },
  );
}

/** The runs of every outcome and job in a file, or those of the stored jobs that are listed with commas, or of all. */
export async function findQueue(
  source: string | undefined,
  flags: TraceFlags,
): Promise<QueueRun[] | undefined> {
  const { limit = Infinity } = flags;
  const exists =
    source === '-' || (source && (await stat(source).catch(() => undefined))?.isDirectory() === false);
  const stored =
    exists && SURELY_A_FILE.test(source) ? undefined : await storedQueue(source ?? flags.job, flags);
  const runs = stored ?? (exists ? (await readEntries(source, flags, false)).runs : undefined);
  if (!runs) return void reportMissing(source ?? flags.job, 'job');
  if (runs.some(({ time }) => time === undefined))
    throw new ForerunError(
      'INVALID_FILE',
      'A back-test needs the start of every run; name its column with --column time=NAME',
    );
  return runs.sort((one, other) => one.time! - other.time!).slice(-limit);
}

function storedQueue(
  list: string | undefined,
  { store: address, limit }: TraceFlags,
): Promise<QueueRun[] | undefined> {
  return readingStore(
    address,
    async (store) => {
      const all = (await store.jobs()).map(({ name }) => name);
      const names = list === undefined ? all : all.includes(list) ? [list] : [...new Set(list.split(','))];
      if (names.length === 0 || names.some((name) => !all.includes(name))) return undefined;
      const runs: QueueRun[] = [];
      for (const job of names)
        for (const { time, seconds, queuedSeconds, outcome, size, labels } of await store.read(job, {
          limit,
          all: true,
        }))
          runs.push({ job, time, seconds, queuedSeconds, outcome, size, labels });
      return runs;
    },
    { onMissing: () => undefined },
  );
}

export function reportMissing(name: string | undefined, kind: 'job' | 'workload' | 'job or workload'): void {
  const listing = `\`forerun jobs${kind === 'workload' ? ' --workloads' : ''}\` lists them`;
  printError(
    name === undefined ? 'The store has no runs' : `There is no file or stored ${kind} "${name}"; ${listing}`,
  );
  process.exitCode = EXIT.noHistory;
}

async function readEntries(
  path: string,
  flags: TraceFlags,
  usage: boolean,
): Promise<{ names: Set<string>; runs: QueueRun[]; samples: Sample[] }> {
  const skipped = new Map<string, number>();
  const onSkip = (reason: string): void => void skipped.set(reason, (skipped.get(reason) ?? 0) + 1);
  const options = { ...readOptionsOf(flags), onSkip, onNote: printError };
  const names = new Set<string>();
  const runs: QueueRun[] = [];
  const samples: Sample[] = [];
  for await (const entry of usage ? readUsage(path, options) : readRuns(path, options)) {
    names.add('run' in entry ? entry.job : entry.workload);
    if ('run' in entry) runs.push(Object.assign(entry.run, { job: entry.job }));
    else samples.push(entry.sample);
  }
  for (const [reason, rows] of skipped) printError(`Skipped ${count(rows, 'row')}: ${reason}.`);
  return { names, runs, samples };
}

async function fileTrace(path: string, flags: TraceFlags, usage: boolean): Promise<Trace> {
  const { names, runs, samples } = await readEntries(path, flags, usage);
  const owner = usage ? 'workload' : 'job';
  if (names.size > 1)
    throw new ForerunError(
      'AMBIGUOUS_FILE',
      `${path} holds the ${owner}s ${listed([...names])}; choose one with --${owner}`,
    );
  const [name = path] = names;
  const from = -(flags.limit ?? Infinity);
  return usage ? { workload: name, samples: samples.slice(from) } : { job: name, runs: runs.slice(from) };
}
