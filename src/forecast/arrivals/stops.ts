import { CountHistory } from './count-history.js';

/** A silence is a stop if each of this many stretches of its length before it had jobs, and this many on average. */
const STRETCHES = 8;
const FEWEST_MISSED = 7;
/** A flow too thin for a silence of this many steps to be remarkable is never taken to have stopped. */
const LONGEST_PROOF = 32;

/**
 * The times at which a steady flow stopped dead, as in an outage, and which no period accounts for. They say nothing
 * of how much arrives while it runs, so `flow` has them as not observed. It all follows from the history.
 */
export class Stops {
  readonly flow: CountHistory;
  /** For each step or block of a stop, by the step after it: where the stop began. */
  readonly #starts = new Map<number, number>();

  constructor(
    private readonly history: CountHistory,
    private readonly periods: number[],
  ) {
    const { blockSteps, recentFrom } = history;
    const { first, blocks, steps } = history.toJSON();
    this.flow = new CountHistory(blockSteps, {
      first,
      blocks: blocks.map((total, index) =>
        this.#mark(first + index * blockSteps, blockSteps) ? null : total,
      ),
      steps: steps.map((count, index) => (this.#mark(recentFrom + index, 1) ? null : count)),
    });
  }

  /** Follows the history, whose last step has just been set. */
  follow(count: number): void {
    const step = this.history.end - 1;
    this.#starts.delete(step + 1);
    this.flow.set(step, this.#mark(step, 1) ? null : count);
  }

  /** For how many steps the flow has been stopped at `origin`. */
  ageAt(origin: number): number {
    return origin - (this.#starts.get(origin) ?? origin);
  }

  /** Whether the `width` steps from `step` on are part of a stop. Those before them have been marked. */
  #mark(step: number, width: number): boolean {
    const { history } = this;
    const end = step + width;
    if (history.mean(step, end) !== 0) return false;
    const start = this.#starts.get(step) ?? (this.#breaksFlow(end, width) ? step : undefined);
    if (start === undefined) return false;
    const before = (lag: number): number => history.mean(step - Math.round(lag), end - Math.round(lag));
    if (this.periods.some((period) => before(period) === 0 && !(before(2 * period) > 0))) return false;
    this.#starts.set(end, start);
    return true;
  }

  #breaksFlow(end: number, width: number): boolean {
    const { history } = this;
    for (let length = width; length <= LONGEST_PROOF * width; length *= 2) {
      if (history.total(end - length, end) > 0) return false;
      let busyFrom = end - length;
      const from = busyFrom - STRETCHES * length;
      while (busyFrom > from && history.total(busyFrom - length, busyFrom) > 0) busyFrom -= length;
      if (busyFrom === from && history.total(from, end) >= FEWEST_MISSED * STRETCHES) return true;
    }
    return false;
  }
}
