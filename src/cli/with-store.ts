import { ForerunError, messageOf } from '../core/errors.js';
import type { Forerun } from '../jobs/forerun.js';
import { findLost, storeLost } from '../jobs/lost-runs.js';
import type { ForerunOptions } from '../jobs/types.js';
import { Spool } from '../store/spool.js';
import { TupleStore } from '../store/tuple-store.js';
import { EXIT, printError } from './output.js';

const DELIVERY_WAIT_SECONDS = 1;

type Work<T> = (store: TupleStore) => Promise<T>;

interface Reading {
  /** Hears that the address names no store, which is then read as empty. By default the command fails. */
  onMissing?: (message: string) => void;
}

function refuse(message: string): never {
  process.exitCode = EXIT.noHistory;
  throw new ForerunError('NOT_FOUND', message);
}

/** Opens the store of `--store` for the length of `work`. An empty address counts as unset. */
export async function withStore<T>(address: string | undefined, work: Work<T>): Promise<T> {
  return closeAfter(await TupleStore.open(address || undefined), async (store) => {
    await addStrayRuns(address, store);
    return work(store);
  });
}

/** As `withStore`, for a command that only reads: no store is created or upgraded. */
export async function readingStore<T>(
  address: string | undefined,
  work: Work<T>,
  { onMissing = refuse }: Reading = {},
): Promise<T> {
  return closeAfter(await TupleStore.open(address || undefined, { readOnly: true }), async (store) => {
    // The default store cannot be mistyped.
    if (address && store.found === 'none') onMissing(`There is no store at ${store.name}`);
    if (store.found === 'current') await addStrayRuns(address, store);
    return work(store);
  });
}

/** As `withForerun`, on a store that is opened as by `readingStore`. A job's first run may yet create it. */
export async function readingForerun<T>(
  options: Omit<ForerunOptions, 'store'> & { store?: string },
  work: (forerun: Forerun, store: TupleStore) => Promise<T>,
  reading: Reading = { onMissing: printError },
): Promise<T> {
  const { withForerun } = await import('./job-options.js');
  return readingStore(
    options.store,
    (store) => withForerun({ ...options, store }, (forerun) => work(forerun, store)),
    reading,
  );
}

/** Fails unless the store has this job or workload. It creates no store, whose address may be mistyped. */
export async function requireNamed(
  address: string | undefined,
  kind: 'job' | 'workload',
  name: string,
): Promise<void> {
  const list: Work<{ name: string }[]> = (store) => (kind === 'job' ? store.jobs() : store.workloads());
  if (!(await readingStore(address, list, { onMissing: printError })).some((entry) => entry.name === name))
    throw new ForerunError('NOT_FOUND', `There is no ${kind} named ${name}`);
}

/** Runs that wait in the spool, and commands whose wrapper was killed, belong to the history that a command is about. */
async function addStrayRuns(address: string | undefined, store: TupleStore): Promise<void> {
  const { identity } = store.location;
  if (identity === undefined) return;
  const spool = new Spool(identity);
  const spooled = spool.files().length > 0;
  if (!spooled && (await findLost(store).catch(() => [])).length === 0) return;
  try {
    const options = { timeoutSeconds: DELIVERY_WAIT_SECONDS };
    await closeAfter(await TupleStore.open(address || undefined, options), async (writable) => {
      await spool.deliver(writable, ({ message }) => printError(`warning: ${message}`));
      await storeLost(writable);
    });
  } catch (error) {
    // A user who may not write does without them.
    if (spooled) printError(`warning: ${messageOf(error)}; some runs still wait in ${spool.folder}`);
  }
}

async function closeAfter<T>(store: TupleStore, work: Work<T>): Promise<T> {
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}
