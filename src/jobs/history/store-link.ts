import { invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { defaultAddress, locate } from '../../store/address.js';
import { Spool } from '../../store/spool.js';
import { TupleStore } from '../../store/tuple-store.js';
import { TICK_SECONDS, within } from '../../store/wait.js';

type Work<T> = (store: TupleStore, signal: AbortSignal) => Promise<T>;

/** For one step, such as learning a long history, while the store does answer. */
const LONGEST_STEP_SECONDS = 5;
/** For a store that does not answer, over all the steps of a job. */
const PATIENCE_SECONDS = 1.5;
/** For this long, later jobs do not wait for it in full again. */
const TROUBLE_MS = 30_000;
/** Once patience is used up, and for work that a job can do without. */
const BRIEF_TICKS = 2;
const BRIEF_STEP_SECONDS = 0.25;

/** The way to a store that may be down now and up later, and how long a job waits for it. */
export class StoreLink {
  /** Absent for a store in memory, one that is only read, and an address that names none. */
  readonly spool?: Spool;
  readonly #address: string | undefined;
  readonly #owned: boolean;
  readonly #stepSeconds: number;
  readonly #patienceTicks: number;
  readonly #closed = new AbortController();
  #name = '';
  #store?: TupleStore;
  #opening?: Promise<TupleStore>;
  #openingObstacle?: ForerunError;
  #stalledTicks = 0;
  #recoveredAt = performance.now();

  /** @param waitSeconds - Replaces both the longest step and the patience. */
  constructor(store: TupleStore | string | undefined, waitSeconds?: number) {
    this.#owned = !(store instanceof TupleStore);
    this.#stepSeconds = waitSeconds ?? LONGEST_STEP_SECONDS;
    this.#patienceTicks = (waitSeconds ?? PATIENCE_SECONDS) / TICK_SECONDS;
    if (store instanceof TupleStore) this.#store = store;
    else if (store === undefined || typeof store === 'string') this.#address = store;
    else throw invalid('store', 'a TupleStore or an address', typeof store);
    try {
      const { name, identity } = this.#store?.location ?? locate((this.#address ??= defaultAddress()));
      this.#name = name;
      if (identity && !this.#store?.traffic.readOnly) this.spool = new Spool(identity);
    } catch {
      // Opening fails in the same way, and says why.
    }
  }

  /** The store, opened if need be. An open that fails is tried again by the next call. */
  async open(): Promise<TupleStore> {
    const { signal } = this.#closed;
    signal.throwIfAborted();
    if (this.#store) return this.#store;
    const onBusy = (error: ForerunError): void => void (this.#openingObstacle = error);
    const options = { timeoutSeconds: this.#stepSeconds, signal, onBusy };
    return (this.#opening ??= TupleStore.open(this.#address, options)
      .then((store) => (this.#store = store))
      .finally(() => (this.#opening = this.#openingObstacle = undefined)));
  }

  /** Reads for a job that is waiting. It is given up when the store has been silent for too long. */
  forJob<T>(work: Work<T>, outer?: AbortSignal): Promise<T> {
    // A process that only starts jobs never stores a run, and must regain its patience all the same.
    if (performance.now() - this.#recoveredAt > TROUBLE_MS) this.recovered();
    return this.#wait(work, 'reads', { seconds: this.#stepSeconds, outer });
  }

  /** As `forJob`, for work that a job can do without. */
  briefly<T>(work: Work<T>, outer?: AbortSignal): Promise<T> {
    const patient = this.#stalledTicks < this.#patienceTicks;
    const seconds = patient ? Math.min(BRIEF_STEP_SECONDS, this.#stepSeconds) : BRIEF_TICKS * TICK_SECONDS;
    return this.#wait(work, 'reads', { seconds, outer });
  }

  /** As `forJob`, for writes. `onStall` is called again and again while the store keeps them waiting. */
  write<T>(
    work: Work<T>,
    { seconds = Infinity, onStall }: { seconds?: number; onStall?: () => void },
  ): Promise<T> {
    if (this.#isStalled('writes')) onStall?.();
    return this.#wait(work, 'writes', { seconds, onStall });
  }

  /** A run has been stored, so the next job gets the full patience. */
  recovered(): void {
    this.#stalledTicks = 0;
    this.#recoveredAt = performance.now();
  }

  /** Closes the store if it was opened here. Writes that it keeps waiting are dropped. */
  async close(): Promise<void> {
    const store = this.#owned ? this.#store : undefined;
    if (store)
      await this.write(() => store.traffic.written(), { seconds: this.#stepSeconds }).catch(() => undefined);
    this.#closed.abort(new ForerunError('STORE_CLOSED', 'This Forerun is closed'));
    await this.#opening?.catch(() => undefined);
    if (this.#owned) await this.#store?.traffic.close({ now: true });
  }

  #wait<T>(
    work: Work<T>,
    on: 'reads' | 'writes',
    { seconds, onStall, outer }: { seconds: number; onStall?: () => void; outer?: AbortSignal },
  ): Promise<T> {
    let [ownTicks, seenTicks] = [0, this.#stalledTicks];
    const shouldEnd = (): boolean => {
      if (!this.#isStalled(on)) return false;
      onStall?.();
      // Of the waits that are stalled together, only the first to tick counts the tick.
      if (seenTicks === this.#stalledTicks) this.#stalledTicks++;
      seenTicks = this.#stalledTicks;
      return ++ownTicks >= BRIEF_TICKS && this.#stalledTicks > this.#patienceTicks;
    };
    const reason = (): Error =>
      this.#store?.traffic.obstacle ??
      this.#openingObstacle ??
      new ForerunError('STORE_BUSY', `The store ${this.#name} did not answer in time`);
    return within({ seconds, reason, shouldEnd, signal: outer }, async ({ signal }) =>
      work(await this.open(), signal),
    );
  }

  /** Half a tick is enough, since timers are not exact. */
  #isStalled(on: 'reads' | 'writes'): boolean {
    return (this.#store?.traffic.silentSeconds(on) ?? Infinity) >= TICK_SECONDS / 2;
  }
}
