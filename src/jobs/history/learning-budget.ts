import { clamp } from '../../core/statistics.js';

/** Of the time that passes. */
const SHARE = 0.1;
const FIRST_MS = 100;
const MOST_SAVED_MS = 500;
/** With less, reading the store is not worth it. */
const LEAST_MS = 5;
/** An import is one long update, which should not hold back the next. */
const LARGEST_CHARGE_MS = 50;

/**
 * A token bucket on the time spent learning other processes' runs while a job waits. Every process learns every
 * run, so without it the work would grow with the square of the number of busy writers.
 */
export class LearningBudget {
  readonly #overdraws: boolean;
  #ms = FIRST_MS;
  #filledAt = Date.now();
  #behind = false;

  /** @param options.overdraws - Whether a backlog of any size may be learnt once, when the budget is not short. */
  constructor({ overdraws }: { overdraws: boolean }) {
    this.#overdraws = overdraws;
  }

  /** For how many milliseconds runs may be learnt now. */
  allowance(): number {
    const now = Date.now();
    this.#ms = clamp(this.#ms + SHARE * Math.max(0, now - this.#filledAt), 0, MOST_SAVED_MS);
    this.#filledAt = now;
    if (this.#overdraws && !this.#behind && this.#ms >= LARGEST_CHARGE_MS) return Infinity;
    return this.#ms < LEAST_MS ? 0 : this.#ms;
  }

  charge(ms: number, { caughtUp }: { caughtUp: boolean }): void {
    this.#ms -= caughtUp && this.#overdraws ? Math.min(ms, LARGEST_CHARGE_MS) : ms;
    this.#behind = !caughtUp;
  }
}
