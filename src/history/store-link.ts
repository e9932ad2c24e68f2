import { invalid } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { TupleStore } from '../store/tuple-store.js';
import { withTimeout } from '../core/time.js';

/** After the store has failed, jobs wait only briefly for it for a while, so that each does not pay again. */
const TROUBLE_SECONDS = 30;
const BRIEF_SECONDS = 0.25;

type Work<T> = (store: TupleStore, signal: AbortSignal) => Promise<T>;

/** The way to a store that may be down now and up later, with every wait bounded. */
export class StoreLink {
  readonly #address: string | undefined;
  readonly #owned: boolean;
  readonly #waitSeconds: number;
  #store?: Promise<TupleStore>;
  #troubleUntil = -Infinity;
  #closed = false;

  constructor(store: TupleStore | string | undefined, waitSeconds: number) {
    this.#owned = !(store instanceof TupleStore);
    this.#waitSeconds = waitSeconds;
    if (store instanceof TupleStore) this.#store = Promise.resolve(store);
    else if (store === undefined || typeof store === 'string') this.#address = store;
    else throw invalid('store', 'a TupleStore or an address', store);
  }

  /** The store, opened if need be. An open that fails is tried again by the next call. */
  async open(): Promise<TupleStore> {
    if (this.#closed) throw new ForerunError('STORE_CLOSED', 'This Forerun is closed');
    this.#store ??= TupleStore.open(this.#address, { timeoutSeconds: this.#waitSeconds }).catch(
      (error: unknown) => {
        this.#store = undefined;
        throw error;
      },
    );
    return this.#store;
  }

  /** Does `work` on the store for a job that is waiting: it is given up when the wait is over. */
  async forJob<T>(work: Work<T>, outer?: AbortSignal): Promise<T> {
    return performance.now() < this.#troubleUntil ? this.briefly(work, outer) : this.patiently(work, outer);
  }

  /** As `forJob`, for work that a job can do without. */
  async briefly<T>(work: Work<T>, outer?: AbortSignal): Promise<T> {
    return this.#within(Math.min(BRIEF_SECONDS, this.#waitSeconds), work, outer);
  }

  /** As `forJob`, but with the full wait whatever happened before. */
  async patiently<T>(work: Work<T>, outer?: AbortSignal): Promise<T> {
    const start = performance.now();
    try {
      // A little longer than the store's own wait, whose error says more.
      return await this.#within(this.#waitSeconds + BRIEF_SECONDS, work, outer);
    } catch (error) {
      const now = performance.now();
      if (now - start >= 1000 * this.#waitSeconds) this.#troubleUntil = now + 1000 * TROUBLE_SECONDS;
      throw error;
    }
  }

  /** A write went through. */
  recovered(): void {
    this.#troubleUntil = -Infinity;
  }

  /** Closes the store if it was opened here. */
  async close(): Promise<void> {
    this.#closed = true;
    if (this.#owned) await (await this.#store?.catch(() => undefined))?.close();
  }

  #within<T>(seconds: number, work: Work<T>, outer?: AbortSignal): Promise<T> {
    let name = '';
    return withTimeout(
      seconds,
      () => new ForerunError('STORE_BUSY', `The store ${name}is locked or did not answer in time`),
      async (signal) => {
        const store = await this.open();
        name = `${store.name} `;
        return work(store, signal);
      },
      outer,
    );
  }
}
