import type { ProbeKind } from '../core/run.js';
import { mean } from '../core/statistics.js';

export const PAGE_BYTES = 4096;

/** One kernel's work. An operation is a decrement, a read of one word, or a read of one page. */
export interface Task {
  kind: ProbeKind;
  threads: number;
  /** For each thread. */
  operations: number;
  /** Operations between two looks at the clock. */
  chunk: number;
  /** Each thread's part of the array or file, which it goes round as often as it takes. A multiple of the stride. */
  shareBytes: number;
  strideBytes: number;
  /** The work is cut short after this long. */
  limitSeconds: number;
  /** The task fails when its memory or file is not ready after this long. */
  setupSeconds: number;
  /** The file to read. */
  fd?: number;
}

/** What one thread got done since all of them started. */
export interface Timing {
  seconds: number;
  operations: number;
}

/** A back end, for the length of one reading. */
export interface Kernels {
  /** Settles only once no thread is at work, so that the task's file can be closed. */
  run(task: Task, signal: AbortSignal): Promise<Timing[]>;
  /** For systems without `O_DIRECT`. */
  bypassCache?(fd: number): void;
  close(): void;
}

export const SETUP_TOO_SLOW = 'the array could not be allocated in time';

/** The threads' mean time for the whole work, scaled up where they were cut short. */
export function secondsForAll(task: Task, timings: Timing[]): number {
  return mean(timings.map(({ seconds, operations }) => (seconds * task.operations) / operations));
}

/** Runs `work` with a flag that other threads can read, and that is raised when `signal` aborts. */
export async function withStopFlag<T>(
  signal: AbortSignal,
  work: (stop: Int32Array) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const stop = new Int32Array(new SharedArrayBuffer(4));
  const raise = (): void => void Atomics.store(stop, 0, 1);
  signal.addEventListener('abort', raise);
  try {
    return await work(stop);
  } finally {
    signal.removeEventListener('abort', raise);
    signal.throwIfAborted();
  }
}
