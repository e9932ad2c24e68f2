import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { invalid } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { afterTicks, TICK_MS, withTimeout } from '../core/time.js';
import { locate, type Location } from './address.js';
import { TupleStore } from './tuple-store.js';

type Work<T> = (store: TupleStore, signal: AbortSignal) => Promise<T>;

/** For one step, such as learning a long history, while the store does answer. */
const LONGEST_STEP_SECONDS = 5;
/** For work that a job can do without. */
const BRIEF_STEP_SECONDS = 0.25;
/** For a store that does not answer, over all the steps of a job. Once that is used up, each step gets two ticks. */
const PATIENCE_SECONDS = 1.5;
const LEAST_TICKS = 2;
/** For this long, later jobs do not wait for it in full again. */
const TROUBLE_MS = 30_000;

/** The way to a store that may be down now and up later, and how long a job waits for it. */
export class StoreLink {
  /** It may not be open yet. Each call on it tries that again. */
  readonly store: TupleStore;
  readonly #owned: boolean;
  readonly #stepSeconds: number;
  readonly #patienceTicks: number;
  readonly #closed = new AbortController();
  #stalledTicks = 0;
  #recoveredAt = performance.now();

  /** @param waitSeconds - Replaces both the longest step and the patience. */
  constructor(store: TupleStore | string | undefined, waitSeconds?: number) {
    this.#owned = !(store instanceof TupleStore);
    this.#stepSeconds = waitSeconds ?? LONGEST_STEP_SECONDS;
    this.#patienceTicks = (1000 * (waitSeconds ?? PATIENCE_SECONDS)) / TICK_MS;
    this.store =
      store instanceof TupleStore
        ? store
        : TupleStore.unopened(locationOf(store), { timeoutSeconds: this.#stepSeconds, readOnly: false });
    setMaxListeners(0, this.#closed.signal);
  }

  /** What to keep its runs under while it is down. Absent for a store that is only read. */
  get identity(): string | undefined {
    return this.store.session.settings.readOnly ? undefined : this.store.identity;
  }

  /** For a question, which has no job to protect and so waits as long as any call on the store. */
  async open(): Promise<TupleStore> {
    this.#closed.signal.throwIfAborted();
    await this.store.session.open();
    return this.store;
  }

  /** For a job that is waiting. It is given up when the store has been silent for too long. */
  forJob<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
    // A process that only starts jobs never stores a run, and must regain its patience all the same.
    if (performance.now() - this.#recoveredAt > TROUBLE_MS) this.recovered();
    return this.wait(work, { seconds: this.#stepSeconds, signal });
  }

  /** As `forJob`, for work that a job can do without. */
  briefly<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
    return this.wait(work, { seconds: Math.min(BRIEF_STEP_SECONDS, this.#stepSeconds), signal });
  }

  /** As `forJob`, with a bound of its own. `onStall` is called at each tick at which the store is silent. */
  async wait<T>(
    work: Work<T>,
    { seconds, signal, onStall }: { seconds: number; signal?: AbortSignal; onStall?: () => void },
  ): Promise<T> {
    this.#closed.signal.throwIfAborted();
    const { session, name } = this.store;
    let ownTicks = 0;
    let seenTicks = this.#stalledTicks;
    const shouldEnd = (): boolean => {
      // Half a tick is enough, since timers are not exact.
      if (session.silentMs < TICK_MS / 2) return false;
      onStall?.();
      // Of the waits that are stalled together, only the first to tick counts the tick.
      if (seenTicks === this.#stalledTicks) this.#stalledTicks++;
      seenTicks = this.#stalledTicks;
      return ++ownTicks >= LEAST_TICKS && this.#stalledTicks > this.#patienceTicks;
    };
    const reason = (): Error =>
      session.obstacle ?? new ForerunError('STORE_BUSY', `The store ${name} did not answer in time`);
    return withTimeout(afterTicks(seconds, shouldEnd), reason, (own) => work(this.store, own), signal);
  }

  /** For work that nobody waits for. Resolves to whether it succeeded: trouble shows when a run is stored. */
  inBackground(work: Work<unknown>): Promise<boolean> {
    return work(this.store, this.#closed.signal).then(
      () => true,
      () => false,
    );
  }

  /** Gives the writes so far, and those of the loop's next turn, a moment to end. A sound store needs about a millisecond. */
  async written(seconds = TICK_MS / 1000): Promise<void> {
    await setImmediate();
    await this.wait(({ session }) => session.written(), { seconds }).catch(() => undefined);
  }

  /** A run has been stored, so the next job gets the full patience. */
  recovered(): void {
    this.#stalledTicks = 0;
    this.#recoveredAt = performance.now();
  }

  /** Closes the store if it was opened here. Writes that it keeps waiting are dropped. */
  async close(): Promise<void> {
    await this.written(this.#owned ? this.#stepSeconds : undefined);
    this.#closed.abort(new ForerunError('STORE_CLOSED', 'This Forerun is closed'));
    if (this.#owned) await this.store.session.close({ now: true });
  }
}

/** A bad address stops no job, so it is refused only by each attempt to open it. */
function locationOf(address: string | undefined): Location {
  if (address !== undefined && typeof address !== 'string')
    throw invalid('store', 'a TupleStore or an address', typeof address);
  try {
    return locate(address);
  } catch (error) {
    return { name: '', open: () => Promise.reject(error as Error) };
  }
}
