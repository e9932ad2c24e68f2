// Finds what `forerun replay` is to replay, in a file or in the store.
import { stat } from 'node:fs/promises';
import { ForerunError } from '../../core/errors.js';
import type { Tuple } from '../../core/run.js';
import type { Sample } from '../../core/sample.js';
import type { QueueRun } from '../../evaluate/scaling/policies.js';
import { listed } from '../../files/problems.js';
import { inspectFile, readRuns, readUsage } from '../../files/read.js';
import type { TupleStore } from '../../store/tuple-store.js';
import { count } from '../describe.js';
import { noHistory, printError } from '../output.js';
import { type ReaderFlags, readOptionsOf } from '../reader-options.js';
import { readingStore } from '../with-store.js';

/** One job's runs or one workload's use, oldest first. */
type Trace = { job: string; runs: Tuple[] } | { workload: string; samples: Sample[] };
type Flags = ReaderFlags & { store?: string; limit?: number };

/** Jobs are often named after a script that lies in the current folder, so only these are surely files. */
const SURELY_A_FILE = /^-$|[/\\]|\.(csv|tsv|txt|jsonl?|ndjson|gz)$/i;

/** What the store has for the source, if the source is not surely a file. Undefined means that the file is to be read. */
async function findStored<T>(
  source: string | undefined,
  flags: Flags,
  kind: 'job' | 'workload' | 'job or workload',
  read: (store: TupleStore) => Promise<T | undefined>,
): Promise<T | undefined> {
  const isFile = source === '-' || (await stat(source ?? '').catch(() => undefined))?.isDirectory() === false;
  if (isFile && SURELY_A_FILE.test(source!)) return undefined;
  const stored = await readingStore(flags.store, read, () => undefined);
  if (stored || isFile) return stored;
  const name = source ?? flags.workload ?? flags.job;
  if (name === undefined) throw noHistory('The store has no runs');
  const listing = kind === 'workload' ? 'forerun jobs --workloads' : 'forerun jobs';
  throw noHistory(`There is no file or stored ${kind} "${name}"; \`${listing}\` lists them`);
}

/** `usage` prefers a workload where the name or the file could be either. */
export async function findTrace(source: string | undefined, flags: Flags, usage: boolean): Promise<Trace> {
  const { limit } = flags;
  const name = source ?? flags.workload ?? flags.job;
  if (name === undefined) throw new ForerunError('INVALID_ARGUMENT', 'Name a job, a workload or a file');
  const stored = await findStored<Trace>(
    source,
    flags,
    usage ? 'workload' : 'job or workload',
    async (store) => {
      if (!usage && (await store.jobs()).some((job) => job.name === name))
        return { job: name, runs: await store.read(name, { limit, all: true }) };
      if ((await store.workloads()).some((workload) => workload.name === name))
        return { workload: name, samples: await store.readSamples(name, { limit }) };
      return undefined;
    },
  );
  if (stored) return stored;
  // A pipe can be read only once, so there is no looking first at what it holds.
  if (name !== '-' && (await stat(name)).isFile())
    usage ||= (await inspectFile(name, readOptionsOf(flags))).holds === 'usage';
  const { names, runs, samples } = await readEntries(name, flags, usage);
  const kind = usage ? 'workload' : 'job';
  if (names.size > 1) {
    const message = `${name} holds the ${kind}s ${listed([...names])}; choose one with --${kind}`;
    throw new ForerunError('AMBIGUOUS_FILE', message);
  }
  const [only = name] = names;
  const from = -(limit ?? Infinity);
  return usage ? { workload: only, samples: samples.slice(from) } : { job: only, runs: runs.slice(from) };
}

/** The runs of every outcome and job in a file, or those of the stored jobs that are listed with commas, or of all. */
export async function findQueue(source: string | undefined, flags: Flags): Promise<QueueRun[]> {
  const list = source ?? flags.job;
  const stored = await findStored(source, flags, 'job', async (store) => {
    const all = (await store.jobs()).map(({ name }) => name);
    const names = list === undefined ? all : all.includes(list) ? [list] : [...new Set(list.split(','))];
    if (names.length === 0 || names.some((name) => !all.includes(name))) return undefined;
    const runs: QueueRun[] = [];
    for (const job of names)
      for (const run of await store.read(job, { limit: flags.limit, all: true })) {
        const { time, seconds, queuedSeconds, outcome, size, labels } = run;
        runs.push({ job, time, seconds, queuedSeconds, outcome, size, labels });
      }
    return runs;
  });
  const runs = stored ?? (await readEntries(source!, flags, false)).runs;
  if (runs.some(({ time }) => time === undefined))
    throw new ForerunError(
      'INVALID_FILE',
      'A back-test needs the start of every run; name its column with --column time=NAME',
    );
  return runs.sort((one, other) => one.time! - other.time!).slice(-(flags.limit ?? Infinity));
}

async function readEntries(
  path: string,
  flags: Flags,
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
