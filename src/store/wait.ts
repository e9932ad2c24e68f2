// Every wait for a store is made of these two: a bound on an answer, and another try after a refusal.
import { checkSignal } from '../core/checks.js';
import { codeOf, type ForerunError } from '../core/errors.js';
import { sleep } from '../core/time.js';

export const TICK_SECONDS = 0.05;
const LONGEST_PAUSE_MS = 50;

export interface Bound {
  seconds: number;
  /** What the wait fails with when its time is up. */
  reason: () => Error;
  signal?: AbortSignal;
  /** Asked at each tick. True ends the wait as if its time were up. */
  shouldEnd?: () => boolean;
}

/**
 * Rejects when `work` has taken too long or the signal aborts, and aborts the work's own signal. Time is counted in
 * ticks of a timer, so that a job which blocks the event loop is not taken for a slow store.
 */
export async function within<T>(
  { seconds, reason, signal, shouldEnd }: Bound,
  work: (wait: { signal: AbortSignal }) => Promise<T>,
): Promise<T> {
  checkSignal(signal)?.throwIfAborted();
  const controller = new AbortController();
  let reject!: (error: unknown) => void;
  const giveUp = (error: unknown): void => (reject(error), controller.abort(error));
  const follow = (): void => giveUp(signal?.reason);
  let ticksLeft = Math.max(1, seconds / TICK_SECONDS);
  const timer = setInterval(() => {
    if (shouldEnd?.() || --ticksLeft < 0) giveUp(reason());
  }, 1000 * TICK_SECONDS);
  signal?.addEventListener('abort', follow);
  try {
    return await new Promise<T>((resolve, fail) => {
      reject = fail;
      work(controller).then(resolve, fail);
    });
  } finally {
    clearInterval(timer);
    signal?.removeEventListener('abort', follow);
  }
}

/**
 * Tries `attempt` until the store is not busy or `deadline`, on the clock of `performance.now`, has passed. The
 * back-off is exponential and random, so that processes which collided once do not collide again.
 */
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
      if (codeOf(error) !== 'STORE_BUSY') throw error;
      onBusy?.(error as ForerunError);
      if (performance.now() >= deadline) throw error;
    }
    await sleep((Math.random() * Math.min(2 ** failures, LONGEST_PAUSE_MS)) / 1000, signal);
  }
}
