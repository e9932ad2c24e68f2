import { TupleStore } from '../store/tuple-store.js';

/** Opens the store of `--store` for the length of `work`. An empty address counts as unset. */
export async function withStore<T>(
  address: string | undefined,
  work: (store: TupleStore) => Promise<T>,
): Promise<T> {
  const store = await TupleStore.open(address || undefined);
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}
