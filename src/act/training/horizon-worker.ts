import { parentPort, workerData } from 'node:worker_threads';
import { ForerunError, messageOf } from '../../core/errors.js';
import { train, type TrainingJob } from '../../forecast/usage/training.js';
import type { WorkerMessage } from './threads.js';

function post(message: WorkerMessage): void {
  parentPort!.postMessage(message);
}

post({ type: 'started' });
train(
  workerData as TrainingJob,
  () => undefined,
  (progress) => post({ type: 'progress', progress }),
).then(
  (fitted) => post({ type: 'fitted', fitted }),
  (error: unknown) => {
    const code = error instanceof ForerunError ? error.code : 'TRAINING_FAILED';
    post({ type: 'failed', code, message: messageOf(error) });
  },
);
