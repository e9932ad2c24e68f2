import { ForerunError } from '../core/errors.js';
import { formatDuration } from '../core/format.js';
import type { Outcome } from '../core/run.js';
import { withTimeout } from '../core/time.js';
import type { RunOptions } from './types.js';

export type Ending<T> = { outcome: 'ok'; value: T } | { outcome: Exclude<Outcome, 'ok'>; error: unknown };

/** Calls a job's function and tells how it ended. One that ignores its signal is not waited for. */
export async function callJob<T>(
  job: string,
  work: (signal: AbortSignal) => T | Promise<T>,
  { timeoutSeconds, signal: outer }: RunOptions,
): Promise<Ending<Awaited<T>>> {
  let timedOut = false;
  let own: { error: unknown } | undefined;
  const onTimeout = (): Error => {
    timedOut = true;
    return new ForerunError('TIMEOUT', `${job} timed out after ${formatDuration(timeoutSeconds!)}`);
  };
  const call = async (signal: AbortSignal): Promise<Awaited<T>> => {
    try {
      return await work(signal);
    } catch (error) {
      own = { error };
      throw error;
    }
  };
  try {
    return { outcome: 'ok', value: await withTimeout(timeoutSeconds, onTimeout, call, outer) };
  } catch (error) {
    const outcome = timedOut ? 'timeout' : outer?.aborted ? 'killed' : 'failed';
    // A job that heeds the signal gets a moment to throw its own error.
    if (!own) await new Promise(setImmediate);
    return { outcome, error: own ? own.error : error };
  }
}
