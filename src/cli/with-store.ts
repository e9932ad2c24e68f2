import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { messageOf } from '../core/errors.js';
import type { Forerun } from '../jobs/forerun.js';
import { findLost, storeLost } from '../jobs/lost-runs.js';
import type { ForerunOptions } from '../jobs/types.js';
import { defaultAddress, locate } from '../store/address.js';
import { Spool } from '../store/spool.js';
import { TupleStore } from '../store/tuple-store.js';
import { printError } from './output.js';

const DELIVERY_WAIT_SECONDS = 1;

type Work<T> = (store: TupleStore) => Promise<T>;

/** Opens the store of `--store` for the length of `work`. An empty address counts as unset. */
export async function withStore<T>(address: string | undefined, work: Work<T>): Promise<T> {
  await deliverSpool(address);
  return closeAfter(await TupleStore.open(address || undefined), work);
}

/** As `withStore`, for a command that only reads: no store is created or upgraded, and a missing one is empty. */
export async function readingStore<T>(address: string | undefined, work: Work<T>): Promise<T> {
  await deliverSpool(address);
  return closeAfter(await TupleStore.open(address || undefined, { readOnly: true }), async (store) => {
    // Commands whose wrapper was killed belong to the history too. A user who may not write does without them.
    if ((await findLost(store).catch(() => [])).length > 0)
      await TupleStore.open(address || undefined, { timeoutSeconds: DELIVERY_WAIT_SECONDS })
        .then((writable) => closeAfter(writable, storeLost))
        .catch(() => undefined);
    return work(store);
  });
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

/** Runs that wait in the spool belong to the history that a command is about. If the store refuses, they stay. */
async function deliverSpool(address: string | undefined): Promise<void> {
  const { identity, name } = locate(address || defaultAddress());
  const spool = identity === undefined ? undefined : new Spool(identity);
  // A file that is gone is not made again for their sake.
  if (!spool?.files().length || (isAbsolute(name) && !existsSync(name))) return;
  const onDamage = ({ message }: Error): void => printError(`warning: ${message}`);
  await TupleStore.open(address || undefined, { timeoutSeconds: DELIVERY_WAIT_SECONDS })
    .then((store) => closeAfter(store, () => spool.deliver(store, onDamage)))
    .catch((error: unknown) =>
      printError(`warning: ${messageOf(error)}; some runs still wait in ${spool.folder}`),
    );
}

async function closeAfter<T>(store: TupleStore, work: Work<T>): Promise<T> {
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}
