const MOST_DOUBLINGS = 6;

/** A wait that doubles with each failure in a row. */
export class Backoff {
  /** Epoch milliseconds. */
  until = -Infinity;
  #failures = 0;

  fail(now: number, firstSeconds: number): void {
    this.until = now + 1000 * firstSeconds * 2 ** Math.min(MOST_DOUBLINGS, this.#failures++);
  }

  reset(): void {
    this.until = -Infinity;
    this.#failures = 0;
  }
}
