import { stat } from 'node:fs/promises';
import { ForerunError } from '../../core/errors.js';
import { listed } from '../../files/problems.js';
import { inspectFile, readRuns, readUsage } from '../../files/read.js';
import type { Tuple } from '../../core/run.js';
import type { Sample } from '../../core/sample.js';
import { count } from '../describe.js';
import { printError } from '../output.js';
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
  return readingStore(address, async (store) => {
    if (!usage && (await store.jobs()).some((job) => job.name === name))
      return { job: name, runs: await store.read(name, { limit }) };
    if ((await store.workloads()).some((workload) => workload.name === name))
      return { workload: name, samples: await store.readSamples(name, { limit }) };
    return undefined;
  });
}

async function fileTrace(path: string, flags: TraceFlags, usage: boolean): Promise<Trace> {
  const skipped = new Map<string, number>();
  const onSkip = (reason: string): void => void skipped.set(reason, (skipped.get(reason) ?? 0) + 1);
  const options = { ...readOptionsOf(flags), onSkip, onNote: printError };
  const names = new Set<string>();
  const runs: Tuple[] = [];
  const samples: Sample[] = [];
  for await (const entry of usage ? readUsage(path, options) : readRuns(path, options)) {
    names.add('run' in entry ? entry.job : entry.workload);
    if ('run' in entry) runs.push(entry.run);
    else samples.push(entry.sample);
  }
  for (const [reason, rows] of skipped) printError(`Skipped ${count(rows, 'row')}: ${reason}.`);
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
