import { checkSignal } from './checks.js';

/** `setTimeout` fires at once for anything longer, about 25 days. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Calls `action` after any number of seconds, unless the function it returns is called first. */
export function after(seconds: number, action: () => void): () => void {
  let timer: NodeJS.Timeout;
  const wait = (ms: number): void => {
    const next = ms > LONGEST_TIMER_MS ? (): void => wait(ms - LONGEST_TIMER_MS) : action;
    timer = setTimeout(next, Math.min(ms, LONGEST_TIMER_MS));
  };
  wait(seconds * 1000);
  return () => clearTimeout(timer);
}

/** Calls its action when a time is up, unless the function it returns is called first. */
export type Alarm = (action: () => void) => () => void;

export const TICK_MS = 50;

/**
 * Counts time in ticks of a timer, so that a blocked event loop is not taken for a slow answer. At each tick,
 * `shouldEnd` may end the time early.
 */
export function afterTicks(seconds: number, shouldEnd?: () => boolean): Alarm {
  return (action) => {
    let ticksLeft = Math.max(1, (1000 * seconds) / TICK_MS);
    const timer = setInterval(() => (shouldEnd?.() || --ticksLeft < 0) && action(), TICK_MS);
    return () => clearInterval(timer);
  };
}

/** Settles as `promise` does, or rejects with the signal's reason as soon as it is aborted. */
export async function untilAborted<T>(promise: Promise<T>, given: AbortSignal | undefined): Promise<T> {
  const signal = checkSignal(given);
  if (!signal) return promise;
  let onAbort = (): void => undefined;
  const aborted = new Promise<never>((_, reject) => {
    onAbort = () => reject(signal.reason as Error);
    if (signal.aborted) onAbort();
  });
  signal.addEventListener('abort', onAbort);
  try {
    return await Promise.race([aborted, promise]);
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}

/** Waits, or rejects with the signal's reason. */
export async function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  let cancel = (): void => undefined;
  try {
    await untilAborted(new Promise<void>((resolve) => (cancel = after(seconds, resolve))), signal);
  } finally {
    cancel();
  }
}

/**
 * Runs `work` with a signal that aborts when `outer` does or, with `reason()`, at `limit` (seconds). It then rejects at
 * once, whether or not `work` heeds the signal.
 */
export async function withTimeout<T>(
  limit: number | Alarm | undefined,
  reason: () => Error,
  work: (signal: AbortSignal) => Promise<T>,
  outer?: AbortSignal,
): Promise<T> {
  checkSignal(outer)?.throwIfAborted();
  const controller = new AbortController();
  // Not `AbortSignal.any`, which in Node 20 holds on to memory for as long as `outer` lives.
  const follow = (): void => controller.abort(outer?.reason);
  outer?.addEventListener('abort', follow);
  const timeOut = (): void => controller.abort(reason());
  const cancel = typeof limit === 'number' ? after(limit, timeOut) : limit?.(timeOut);
  try {
    return await untilAborted(work(controller.signal), controller.signal);
  } finally {
    cancel?.();
    outer?.removeEventListener('abort', follow);
  }
}

/** Runs `work` when a p-limit queue gives it a turn. `signal` ends the wait; work that has begun is waited for. */
export function inTurn<T>(
  limit: (task: () => Promise<T>) => Promise<T>,
  signal: AbortSignal | undefined,
  work: () => Promise<T>,
): Promise<T> {
  let working: Promise<T> | undefined;
  const turn = limit(() => {
    signal?.throwIfAborted();
    working = work();
    return working;
  });
  return untilAborted(turn, signal).catch((error: Error) => working ?? Promise.reject(error));
}
