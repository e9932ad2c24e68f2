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
  let worker: Worker;
  try {
    // The caller's flags, such as --input-type or a loader, are not meant for this file.
    worker = new Worker(packageFile('dist/horizon-worker.js'), { workerData: job, execArgv: [] });
  } catch (error) {
    return { unavailable: messageOf(error) };
  }
  let started = false;
  try {
    for await (const message of messagesOf(worker, signal)) {
      if (message.type === 'fitted') return message;
      if (message.type === 'progress') onProgress(message.progress);
      else if (message.type === 'started') started = true;
      else if (started) throw new ForerunError(message.code, message.message);
      else return { unavailable: message.message };
    }
    throw new ForerunError('TRAINING_FAILED', 'the training thread ended without a result');
  } finally {
    await worker.terminate();
  }
}

/** A thread's messages until it exits, with a crash as a last message. */
async function* messagesOf(worker: Worker, signal: AbortSignal | undefined): AsyncGenerator<WorkerMessage> {
  try {
    for await (const [message] of on(worker, 'message', { signal, close: ['exit'] }))
      yield message as WorkerMessage;
  } catch (error) {
    signal?.throwIfAborted();
    yield { type: 'failed', code: 'TRAINING_FAILED', message: messageOf(error) };
  }
}
