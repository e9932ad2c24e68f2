const MOST_DOUBLINGS = 6;

interface SavedBackoff {
  until: number | undefined;
  failures: number;
}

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

  toJSON(): SavedBackoff {
    return { until: this.#failures > 0 ? this.until : undefined, failures: this.#failures };
  }

  restore({ until = -Infinity, failures }: SavedBackoff): void {
    this.until = until;
    this.#failures = failures;
  }
}
