import { on } from 'node:events';
import { availableParallelism } from 'node:os';
import type { Worker } from 'node:worker_threads';
import { type ErrorCode, ForerunError, messageOf } from '../../core/errors.js';
import { inTurn } from '../../core/time.js';
import type { Fitted } from '../../forecast/usage/model.js';
import type { FitProgress } from '../../forecast/usage/options.js';
import type { TrainingJob } from '../../forecast/usage/training.js';
import type { Threads } from '../../forecast/usage/threads.js';
import { packageFile } from '../../system/package-file.js';
import pLimit from 'p-limit';

export type WorkerMessage =
  | { type: 'started' }
  | { type: 'progress'; progress: FitProgress }
  | { type: 'fitted'; fitted: Fitted }
  | { type: 'failed'; code: ErrorCode; message: string };

/** Below this, starting a thread and warming its compiler costs more than the training. */
const LONG_SECONDS = 0.25;
const onSpareCores = pLimit(Math.max(1, availableParallelism() - 1));

/** Short trainings stay on the calling thread. Long ones take turns on workers, leaving one core free. */
export const workerThreads: Threads = {
  pool: (task) =>
    task.estimatedSeconds < LONG_SECONDS
      ? task.runHere()
      : inTurn(onSpareCores, task.signal, () => task.runInWorker()),
  train: trainInWorker,
};

async function trainInWorker(
  job: TrainingJob,
  onProgress: (progress: FitProgress) => void,
  signal: AbortSignal | undefined,
): Promise<{ fitted: Fitted } | { unavailable: string }> {
  const { Worker } = await import('node:worker_threads');
  signal?.throwIfAborted();
  let worker: Worker | undefined;
  let started = false;
  let crash: unknown;
  try {
    // The caller's flags, such as --input-type or a loader, are not meant for this file.
    worker = new Worker(packageFile('dist/horizon-worker.js'), { workerData: job, execArgv: [] });
    worker.once('error', (error) => (crash = error));
    const messages = on(worker, 'message', { signal, close: ['exit'] }) as AsyncIterable<[WorkerMessage]>;
    for await (const [message] of messages) {
      started = true;
      if (message.type === 'fitted') return message;
      if (message.type === 'failed') throw new ForerunError(message.code, message.message);
      if (message.type === 'progress') onProgress(message.progress);
    }
    throw new ForerunError('TRAINING_FAILED', 'the training thread ended without a result');
  } catch (cause) {
    signal?.throwIfAborted();
    if (!started) return { unavailable: messageOf(cause) };
    throw cause === crash ? new ForerunError('TRAINING_FAILED', messageOf(cause), { cause }) : cause;
  } finally {
    await worker?.terminate();
  }
}
