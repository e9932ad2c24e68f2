import { clamp } from '../core/statistics.js';

const RUNS_PER_SECOND = 100;
const BURST_RUNS = 400;
/** While the limit holds, the store is read only when this many may be learnt. */
const SMALLEST_READ = 25;
/** This many in one update cost nothing, so a few processes that take turns are never held back. */
const FREE_RUNS = 2;
/** An import is one large update, and must not use up the burst. */
const LARGEST_CHARGE = 50;

/**
 * A token bucket on how many of other processes' runs are learnt while a job waits. Every process learns every
 * run, so without it the work would grow with the square of the number of busy writers.
 */
export class LearningRateLimit {
  #tokens = BURST_RUNS;
  #filledAt = Date.now();

  /** How many runs may be learnt now. */
  allowance(): number {
    const now = Date.now();
    this.#tokens = Math.min(
      BURST_RUNS,
      this.#tokens + (Math.max(0, now - this.#filledAt) * RUNS_PER_SECOND) / 1000,
    );
    this.#filledAt = now;
    if (this.#tokens > BURST_RUNS / 2) return Infinity;
    return this.#tokens < SMALLEST_READ ? 0 : Math.floor(this.#tokens);
  }

  /** `allowed` is what `allowance` gave. */
  charge(othersRuns: number, allowed: number): void {
    this.#tokens -= clamp(othersRuns - FREE_RUNS, 0, allowed === Infinity ? LARGEST_CHARGE : allowed);
  }
}
