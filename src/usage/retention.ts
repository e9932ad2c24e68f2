import { checkNonNegative, checkTime } from '../core/checks.js';
import { fields } from '../core/shapes.js';
import { TupleStore } from '../store/tuple-store.js';

/** A gap between samples is a jump where it is longer than both this and twice the usual one. */
const LEAST_JUMP_MS = 60_000;
/** Ended workloads are looked for ten times in a period of retention, and at least this often. */
const SWEEP_MS = 3_600_000;

const CLOCK = fields({ time: checkTime, doubtedMs: checkNonNegative, recordedMs: checkNonNegative });

/**
 * The clock by which samples expire. It follows the samples' own times, but not across a jump, which may be a wrong
 * clock as well as a pause. A jump is believed once a whole period of retention has been recorded after it, since all
 * that came before is then old enough either way. The store keeps it between runs.
 */
export class RetentionClock {
  /** `doubtedMs` is how far it stands behind for a jump, and `recordedMs` how much has been recorded since. */
  #state: ReturnType<typeof CLOCK> | undefined;
  #last: { time: number; gapMs: number } | undefined;
  #sweptAt = -Infinity;

  constructor(
    private readonly store: Pick<TupleStore, 'appendSamples'>,
    private readonly retentionSeconds: number,
  ) {}

  /** Takes the times of further steps off the list, and gives the instant as of which samples have expired. */
  async advance(times: number[]): Promise<number | undefined> {
    if (!this.#state && this.store instanceof TupleStore) {
      const saved = await this.store.records.read('recording', '');
      this.#state = saved && CLOCK('the clock of retention', JSON.parse(saved.text));
    }
    for (const now of times.splice(0)) {
      const state = (this.#state ??= { time: now, doubtedMs: 0, recordedMs: 0 });
      const gapMs = Math.max(0, now - (this.#last?.time ?? state.time));
      const usualMs = Math.max(LEAST_JUMP_MS, 2 * (this.#last?.gapMs ?? 0));
      const countedMs = gapMs > usualMs ? 0 : gapMs;
      this.#last = { time: now, gapMs: Math.min(gapMs, usualMs) };
      state.recordedMs += countedMs;
      const isBelieved = state.recordedMs >= 1000 * this.retentionSeconds;
      state.time = Math.min(now, state.time + countedMs + (isBelieved ? state.doubtedMs : 0));
      const behindMs = now - state.time;
      const startsAnew = isBelieved || state.doubtedMs === 0;
      state.doubtedMs = startsAnew ? behindMs : Math.min(state.doubtedMs, behindMs);
      if (startsAnew) state.recordedMs = 0;
    }
    return this.#state?.time;
  }

  /**
   * If it is time to, or for the last time, saves the clock and removes what has expired of every workload. A
   * collector's times stay ahead after a wrong clock is put right, so it never goes past `now`.
   */
  async sweep(now: number, isLast: boolean): Promise<void> {
    const { store } = this;
    const state = this.#state;
    if (!state || !(store instanceof TupleStore)) return;
    if (!isLast && Math.abs(state.time - this.#sweptAt) < Math.min(SWEEP_MS, 100 * this.retentionSeconds))
      return;
    await store.records.put('recording', '', JSON.stringify(state));
    await store.removeExpired(Math.min(state.time, now));
    this.#sweptAt = state.time;
  }
}
