// What the movers that live-migrate virtual machines have in common.
import pLimit, { type LimitFunction } from 'p-limit';
import { ForerunError } from '../core/errors.js';
import { inTurn, withTimeout } from '../core/time.js';
import type { Move, MoveResult } from '../schedule/decision.js';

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

/** A migration that has been asked for. */
export interface Migration {
  /** Gives the host on which it ended, or rejects with why it did not. */
  follow: (signal: AbortSignal) => Promise<string>;
  /** Stops it and waits for that. Gives the new host if it was too late. */
  cancel: () => Promise<string | undefined>;
}

/** Follows a migration, and cancels it after `seconds` or an abort. If it has ended all the same, that counts. */
export async function seeThrough(
  move: Move,
  migration: Migration,
  seconds: number,
  signal?: AbortSignal,
): Promise<MoveResult> {
  const tooSlow = new ForerunError('TIMEOUT', `Migrating ${move.workload} took over ${seconds} s`);
  try {
    return { host: await withTimeout(seconds, () => tooSlow, migration.follow, signal) };
  } catch (error) {
    const host = error === tooSlow || signal?.aborted ? await migration.cancel() : undefined;
    if (host) return { host };
    throw error;
  }
}
