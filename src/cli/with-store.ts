import type { Forerun } from '../launch/forerun.js';
import type { ForerunOptions } from '../launch/types.js';
import { TupleStore } from '../store/tuple-store.js';

type Work<T> = (store: TupleStore) => Promise<T>;

/** Opens the store of `--store` for the length of `work`. An empty address counts as unset. */
export async function withStore<T>(address: string | undefined, work: Work<T>): Promise<T> {
  return closeAfter(await TupleStore.open(address || undefined), work);
}

/** As `withStore`, for a command that only reads: no store is created or upgraded, and a missing one is empty. */
export async function readingStore<T>(address: string | undefined, work: Work<T>): Promise<T> {
  return closeAfter(await TupleStore.open(address || undefined, { readOnly: true }), work);
}

/** As `withForerun`, on a store that is opened as by `readingStore`. */
export async function readingForerun<T>(
  options: Omit<ForerunOptions, 'store'> & { store?: string },
  work: (forerun: Forerun, store: TupleStore) => Promise<T>,
): Promise<T> {
  const { withForerun } = await import('./job-options.js');
  return readingStore(options.store, (store) =>
    withForerun({ ...options, store }, (forerun) => work(forerun, store)),
  );
}

async function closeAfter<T>(store: TupleStore, work: Work<T>): Promise<T> {
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}
