// What the movers that live-migrate virtual machines have in common.
import pLimit, { type LimitFunction } from 'p-limit';
import { inTurn } from '../core/time.js';

/** The defaults by which OpenStack Nova gives up on a migration. */
const ALLOWANCE = { secondsPerGibibyte: 800, leastGibibytes: 2 };

/** How long a healthy migration that copies so much may take. */
export function migrationSecondsFor(gibibytes: number): number {
  return Math.ceil(ALLOWANCE.secondsPerGibibyte * Math.max(ALLOWANCE.leastGibibytes, gibibytes));
}

/** Lets only so many moves leave each host at once. The others wait, first come, first served. */
export class HostTurns {
  readonly #limits = new Map<string, LimitFunction>();

  constructor(private readonly most: number) {}

  /** `signal` ends the wait. Once `move` has started, the turn is kept until it settles. */
  async take<T>(host: string, signal: AbortSignal | undefined, move: () => Promise<T>): Promise<T> {
    const limit = this.#limits.get(host) ?? this.#limits.set(host, pLimit(this.most)).get(host)!;
    return inTurn(limit, signal, move);
  }
}
