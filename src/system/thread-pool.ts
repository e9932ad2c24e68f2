import { availableParallelism } from 'node:os';

interface Task {
  estimatedSeconds: number;
  signal?: AbortSignal;
  runHere(): Promise<void>;
  runInWorker(): Promise<void>;
}

/** Below this, starting a thread and warming its compiler costs more than the training. */
const LONG_SECONDS = 0.25;

let running = 0;
const waiting = new Set<() => void>();

/** Keeps short trainings on the calling thread. Long ones take turns on workers, leaving one core free. */
export async function defaultPool(task: Task): Promise<void> {
  if (task.estimatedSeconds < LONG_SECONDS) return task.runHere();
  if (running < Math.max(1, availableParallelism() - 1)) running++;
  else await turn(task.signal);
  try {
    await task.runInWorker();
  } finally {
    const [next] = waiting;
    if (next) next();
    else running--;
  }
}

function turn(signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const start = (): void => {
      waiting.delete(start);
      signal?.removeEventListener('abort', abort);
      resolve();
    };
    const abort = (): void => {
      waiting.delete(start);
      reject(signal!.reason as Error);
    };
    waiting.add(start);
    signal?.addEventListener('abort', abort, { once: true });
  });
}
