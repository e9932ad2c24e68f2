import { hostname } from 'node:os';
import { type ForerunError, messageOf } from '../core/errors.js';
import type { Forerun } from '../jobs/forerun.js';
import { storeLost } from '../jobs/running.js';
import { Spool } from '../jobs/spool.js';
import type { ForerunOptions } from '../jobs/types.js';
import { locate } from '../store/address.js';
import { TupleStore } from '../store/tuple-store.js';
import { noHistory, printError } from './output.js';

const DELIVERY = { timeoutSeconds: 1, readOnly: false };

type Work<T> = (store: TupleStore) => Promise<T>;
type ForerunWork<T> = (forerun: Forerun, store: TupleStore) => Promise<T>;
type Settings = Omit<ForerunOptions, 'store'> & { store?: string };

/** Hears that the address names no store, which is then read as empty. */
type OnMissing = (message: string) => void;

export const refuse: OnMissing = (message) => {
  throw noHistory(message);
};

/** This machine's name in the store. */
export function ownHost(): string {
  return process.env.FORERUN_HOST || hostname() || 'localhost';
}

/** Opens the store of `--store` for the length of `work`. */
export async function withStore<T>(address: string | undefined, work: Work<T>, readOnly = false): Promise<T> {
  const store = await TupleStore.open(address, { readOnly });
  try {
    if (store.found === 'current') await addStrayRuns(address, store);
    return await work(store);
  } finally {
    await store.close();
  }
}

/** As `withStore`, for a command that only reads: no store is created or upgraded. */
export function readingStore<T>(address: string | undefined, work: Work<T>, onMissing = refuse): Promise<T> {
  const read: Work<T> = (store) => {
    // The default store cannot be mistyped.
    if (address && store.found === 'none') onMissing(`There is no store at ${store.name}`);
    return work(store);
  };
  return withStore(address, read, true);
}

/** For commands that are about the store: a bad one is their error, where `Forerun.open` would only warn. */
export function withForerun<T>(settings: Settings, work: ForerunWork<T>): Promise<T> {
  return withStore(settings.store, onForerun(settings, work));
}

/** By default a missing store is only mentioned, since a job's first run may yet create it. */
export function readingForerun<T>(
  settings: Settings,
  work: ForerunWork<T>,
  onMissing = printError,
): Promise<T> {
  return readingStore(settings.store, onForerun(settings, work), onMissing);
}

function onForerun<T>({ host = ownHost(), ...settings }: Settings, work: ForerunWork<T>): Work<T> {
  return async (store) => {
    const { Forerun } = await import('../jobs/forerun.js');
    const forerun = await Forerun.open({ ...settings, store, host, onWarning });
    return work(forerun, store).finally(() => forerun.close());
  };
}

function onWarning({ message }: ForerunError): void {
  printError(`warning: ${message}`);
}

/** Runs that wait in the spool, and commands whose wrapper was killed, belong to the history that a command is about. */
async function addStrayRuns(address: string | undefined, store: TupleStore): Promise<void> {
  if (store.identity === undefined) return;
  const spool = new Spool(store.identity);
  // It is opened only if there is something to store.
  const writable = TupleStore.unopened(locate(address), DELIVERY);
  try {
    await spool.deliver(writable, onWarning);
    await storeLost(writable, { listedIn: store });
  } catch (error) {
    // A user who may not write does without them.
    if (spool.files().length > 0)
      printError(`warning: ${messageOf(error)}; some runs still wait in ${spool.folder}`);
  }
  await writable.close();
}
