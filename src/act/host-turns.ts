import { untilAborted } from '../core/time.js';

/** Lets only so many moves leave each host at once. The others wait, first come, first served. */
export class HostTurns {
  readonly #most: number;
  /** For each host, what starts each move that is running or waiting. The first `#most` are running. */
  readonly #lines = new Map<string, (() => void)[]>();

  constructor(most: number) {
    this.#most = most;
  }

  /** `signal` ends the wait. Once `move` has started, the turn is kept until it settles. */
  async take<T>(host: string, signal: AbortSignal | undefined, move: () => Promise<T>): Promise<T> {
    const line = this.#lines.get(host) ?? [];
    this.#lines.set(host, line);
    let start!: () => void;
    const turn = new Promise<void>((resolve) => (start = resolve));
    if (line.push(start) <= this.#most) start();
    try {
      await untilAborted(turn, signal);
      return await move();
    } finally {
      line.splice(line.indexOf(start), 1);
      line[this.#most - 1]?.();
      if (line.length === 0) this.#lines.delete(host);
    }
  }
}
