import { codeOf, type ForerunError } from '../core/errors.js';
import { sleep } from '../core/time.js';

const LONGEST_PAUSE_MS = 50;

/** Exponential back-off. It is random, so that processes which collided once do not collide again. */
export function pause(failures: number, signal?: AbortSignal): Promise<void> {
  return sleep((Math.random() * Math.min(2 ** failures, LONGEST_PAUSE_MS)) / 1000, signal);
}

/** Tries `attempt` until it gets past a lock or `deadline`, on the clock of `performance.now`, has passed. */
export async function whileBusy<T>(
  attempt: () => Promise<T>,
  deadline: number,
  signal?: AbortSignal,
  onBusy?: (error: ForerunError) => void,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    signal?.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      if (codeOf(error) !== 'STORE_BUSY' || performance.now() >= deadline) throw error;
      onBusy?.(error as ForerunError);
    }
    await pause(failures, signal);
  }
}
