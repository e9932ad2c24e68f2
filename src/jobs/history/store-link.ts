import { checkSignal, invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { defaultAddress, locate } from '../../store/address.js';
import { Spool } from '../../store/spool.js';
import { TupleStore } from '../../store/tuple-store.js';

type Work<T> = (store: TupleStore, signal: AbortSignal) => Promise<T>;

interface Wait {
  on: 'reads' | 'writes';
  /** Ticks until it is given up, whatever it is waiting for. */
  ticksLeft: number;
  stalledTicks: number;
  onStall?: () => void;
  giveUp: (reason: unknown) => void;
}

/** Waits are counted in ticks of a timer, so that a job which blocks the event loop is not taken for a slow store. */
const TICK_SECONDS = 0.05;
/** For one step, such as learning a long history, while the store does answer. */
const LONGEST_STEP_SECONDS = 5;
/** For a store that does not answer, over all the steps of a job. */
const PATIENCE_SECONDS = 1.5;
/** For this long, later jobs do not wait for it in full again. */
const TROUBLE_MS = 30_000;
/** Once patience is used up, and for work that a job can do without. */
const BRIEF_TICKS = 2;
const BRIEF_STEP_SECONDS = 0.25;
const MOST_SPARES = 100;

/** The way to a store that may be down now and up later, with every wait bounded. */
export class StoreLink {
  /** Absent for a store in memory, one that is only read, and an address that names none. */
  readonly spool?: Spool;
  readonly #address: string | undefined;
  readonly #owned: boolean;
  readonly #stepSeconds: number;
  readonly #patienceTicks: number;
  readonly #waits = new Set<Wait>();
  readonly #closed = new AbortController();
  /** Making one costs as much as a read of the store, so those that were never aborted are used again. */
  readonly #spareControllers: AbortController[] = [];
  #name = '';
  #store?: TupleStore;
  #opening?: Promise<TupleStore>;
  #openingObstacle?: ForerunError;
  #stalledTicks = 0;
  #recoveredAt = performance.now();
  #ticker?: NodeJS.Timeout;

  /** @param waitSeconds - Replaces both the longest step and the patience. */
  constructor(store: TupleStore | string | undefined, waitSeconds?: number) {
    this.#owned = !(store instanceof TupleStore);
    this.#stepSeconds = waitSeconds ?? LONGEST_STEP_SECONDS;
    this.#patienceTicks = (waitSeconds ?? PATIENCE_SECONDS) / TICK_SECONDS;
    if (store instanceof TupleStore) this.#store = store;
    else if (store === undefined || typeof store === 'string') this.#address = store;
    else throw invalid('store', 'a TupleStore or an address', store);
    try {
      const { name, identity } = this.#store?.location ?? locate((this.#address ??= defaultAddress()));
      this.#name = name;
      if (identity && !this.#store?.readOnly) this.spool = new Spool(identity);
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
    return (this.#opening ??= TupleStore.open(this.#address, {
      timeoutSeconds: this.#stepSeconds,
      signal,
      onBusy,
    })
      .then((store) => (this.#store = store))
      .finally(() => (this.#opening = this.#openingObstacle = undefined)));
  }

  /** Reads for a job that is waiting. It is given up when the store has been silent for too long. */
  forJob<T>(work: Work<T>, outer?: AbortSignal): Promise<T> {
    // A process that only starts jobs never stores a run, and must regain its patience all the same.
    if (performance.now() - this.#recoveredAt > TROUBLE_MS) this.recovered();
    return this.#watched(work, 'reads', { outer });
  }

  /** As `forJob`, for work that a job can do without. */
  briefly<T>(work: Work<T>, outer?: AbortSignal): Promise<T> {
    const seconds =
      this.#stalledTicks < this.#patienceTicks ? BRIEF_STEP_SECONDS : BRIEF_TICKS * TICK_SECONDS;
    return this.#watched(work, 'reads', { seconds, outer });
  }

  /** As `forJob`, for writes. `onStall` is called again and again while the store keeps them waiting. */
  write<T>(work: Work<T>, options: { seconds?: number; onStall?: () => void }): Promise<T> {
    return this.#watched(work, 'writes', options);
  }

  /** A run has been stored, so the next job gets the full patience. */
  recovered(): void {
    this.#stalledTicks = 0;
    this.#recoveredAt = performance.now();
  }

  /** Closes the store if it was opened here. Writes that it keeps waiting are dropped. */
  async close(): Promise<void> {
    const store = this.#owned ? this.#store : undefined;
    if (store) await this.write(() => store.traffic.written(), {}).catch(() => undefined);
    this.#closed.abort(new ForerunError('STORE_CLOSED', 'This Forerun is closed'));
    await this.#opening?.catch(() => undefined);
    clearInterval(this.#ticker);
    if (this.#owned) await this.#store?.traffic.abandon();
  }

  async #watched<T>(
    work: Work<T>,
    on: Wait['on'],
    { seconds = Infinity, onStall, outer }: { seconds?: number; onStall?: () => void; outer?: AbortSignal },
  ): Promise<T> {
    checkSignal(outer)?.throwIfAborted();
    const controller = this.#spareControllers.pop() ?? new AbortController();
    const ticksLeft = Math.max(BRIEF_TICKS, Math.min(seconds, this.#stepSeconds) / TICK_SECONDS);
    let reject!: (reason: unknown) => void;
    const giveUp = (reason: unknown): void => (reject(reason), controller.abort(reason));
    const wait: Wait = { on, ticksLeft, stalledTicks: 0, onStall, giveUp };
    const follow = (): void => giveUp(outer?.reason);
    outer?.addEventListener('abort', follow);
    if (onStall && this.#isStalled(on)) onStall();
    this.#waits.add(wait);
    (this.#ticker ??= setInterval(() => this.#tick(), 1000 * TICK_SECONDS)).ref();
    try {
      const result = await new Promise<T>((resolve, fail) => {
        reject = fail;
        this.open()
          .then((store) => work(store, controller.signal))
          .then(resolve, fail);
      });
      if (!controller.signal.aborted && this.#spareControllers.length < MOST_SPARES)
        this.#spareControllers.push(controller);
      return result;
    } finally {
      outer?.removeEventListener('abort', follow);
      this.#waits.delete(wait);
      if (this.#waits.size === 0) this.#ticker?.unref();
    }
  }

  #tick(): void {
    let anyStalled = false;
    for (const wait of this.#waits) {
      if (this.#isStalled(wait.on)) {
        anyStalled = true;
        wait.stalledTicks++;
        wait.onStall?.();
      }
      const outOfPatience = this.#stalledTicks >= this.#patienceTicks && wait.stalledTicks >= BRIEF_TICKS;
      if (--wait.ticksLeft < 0 || outOfPatience) wait.giveUp(this.#cause());
    }
    if (anyStalled) this.#stalledTicks++;
    if (this.#waits.size > 0) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  /** Half a tick is enough, since timers are not exact. */
  #isStalled(on: Wait['on']): boolean {
    return (this.#store?.traffic.silence[on].seconds ?? Infinity) >= TICK_SECONDS / 2;
  }

  #cause(): ForerunError {
    const known = this.#store?.traffic.obstacle ?? this.#openingObstacle;
    return known ?? new ForerunError('STORE_BUSY', `The store ${this.#name} did not answer in time`);
  }
}
