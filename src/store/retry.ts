import { codeOf } from '../core/errors.js';
import { sleep } from '../core/time.js';

const LONGEST_PAUSE_MS = 50;

/** Tries `attempt` until it gets past a lock or `deadline`, on the clock of `performance.now`, has passed. */
export async function whileBusy<T>(
  attempt: () => Promise<T>,
  deadline: number,
  signal?: AbortSignal,
): Promise<T> {
  for (let pauseMs = 2; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    signal?.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      if (codeOf(error) !== 'STORE_BUSY' || performance.now() >= deadline) throw error;
    }
    // Random, so that processes which collided once do not collide again.
    await sleep((Math.random() * pauseMs) / 1000, signal);
  }
}
