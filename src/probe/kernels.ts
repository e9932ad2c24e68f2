// The two back ends that carry out a task: C in `native-probes/`, and its twin on worker threads.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { Worker } from 'node:worker_threads';
import { ForerunError, messageOf } from '../core/errors.js';
import { PROBE_KINDS } from '../core/run.js';
import { prebuildPath } from '../system/package-file.js';
import { type Order, probeThread } from './js-thread.js';
import type { Task, Timing } from './plan.js';

/** A back end, for the length of one reading. */
export interface Kernels {
  /** Settles only once no thread is at work, so that the task's file can be closed. */
  run(task: Task, signal: AbortSignal): Promise<Timing[]>;
  /** For systems without `O_DIRECT`. */
  bypassCache?: (fd: number) => void;
  close(): void;
}

interface Addon extends Pick<Kernels, 'bypassCache'> {
  /** Gives the timings, or an errno value. */
  run(task: Omit<Task, 'kind'> & { kind: number }, stop: Int32Array): Promise<Timing[] | number>;
}

/** What a worker's own heap and stack take, for the sums on memory. */
export const WORKER_BYTES = 12 * 2 ** 20;
const SETUP_TOO_SLOW = 'the array could not be allocated in time';

let native: Kernels | ForerunError | undefined;

/** The native back end, or the reason why there is none. */
export function nativeKernels(): Kernels | ForerunError {
  try {
    return (native ??= loadNative());
  } catch (cause) {
    const message = `The native probes are unavailable: ${messageOf(cause)}`;
    return (native = new ForerunError('UNSUPPORTED', message, { cause }));
  }
}

function loadNative(): Kernels {
  const path = prebuildPath('node');
  if (!existsSync(path)) throw new Error(`${path} is missing (not built for this system)`);
  const addon = { exports: {} as Addon };
  process.dlopen(addon, path);
  const run = stoppable(async (task, stop) => {
    const result = await addon.exports.run({ ...task, kind: PROBE_KINDS.indexOf(task.kind) }, stop);
    if (typeof result !== 'number') return result;
    const tooSlow = result === constants.errno.ETIMEDOUT && task.kind === 'memory';
    throw new Error(tooSlow ? SETUP_TOO_SLOW : `the system answered ${getSystemErrorName(-result)}`);
  });
  return { run, bypassCache: addon.exports.bypassCache, close: () => undefined };
}

/** The JS back end. Its workers end with the reading, so nothing is held between readings. */
export function jsKernels(): Kernels {
  const source = `(${probeThread.toString()})(require('worker_threads').parentPort, require('fs'), '${SETUP_TOO_SLOW}')`;
  let idle: Worker[] | undefined = [];
  const ask = async (order: Order): Promise<Timing> => {
    // The host program's flags and preloads would slow the start or break it.
    const worker = idle?.pop() ?? new Worker(source, { eval: true, execArgv: [], env: {} });
    worker.postMessage(order);
    const [timing] = (await once(worker, 'message')) as [Timing];
    if (idle) idle.push(worker);
    else void worker.terminate();
    return timing;
  };
  const run = stoppable(async (task, stop) => {
    const gate = new Int32Array(new SharedArrayBuffer(8)).fill(task.threads, 0, 1);
    const start = new Float64Array(new SharedArrayBuffer(8));
    const timings = Array.from({ length: task.threads }, (_, index) =>
      ask({ task, index, stop, gate, start }),
    );
    // One thread's failure stops the others.
    await Promise.all(timings.map((timing) => timing.catch(() => Atomics.store(stop, 0, 1))));
    return Promise.all(timings);
  });
  const close = (): void => {
    for (const worker of idle ?? []) void worker.terminate();
    idle = undefined;
  };
  return { run, close };
}

/** Gives `run` a flag that other threads can read, and that is raised when the signal aborts. */
function stoppable(run: (task: Task, stop: Int32Array) => Promise<Timing[]>): Kernels['run'] {
  return async (task, signal) => {
    signal.throwIfAborted();
    const stop = new Int32Array(new SharedArrayBuffer(4));
    // Each task has a signal of its own, so the listener need not be removed.
    signal.addEventListener('abort', () => Atomics.store(stop, 0, 1));
    return run(task, stop).finally(() => signal.throwIfAborted());
  };
}
