import { setImmediate } from 'node:timers/promises';
import { ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import type { Fitted } from './model.js';
import type { FitOptions, FitProgress, HorizonOptions, TrainingPool } from './options.js';
import { sizeOf, type TrainingJob } from './plan.js';
import type { Pause } from './table.js';

/** The program's worker threads. This folder starts none itself. */
export interface Threads {
  /** For classifiers that were given no pool. */
  pool: TrainingPool;
  /** Trains on a new thread, which has ended by the time this settles, or says why none could start. */
  train(
    job: TrainingJob,
    onProgress: (progress: FitProgress) => void,
    signal: AbortSignal | undefined,
  ): Promise<{ fitted: Fitted } | { unavailable: string }>;
}

export let threads: Threads = {
  pool: (task) => task.runHere(),
  train: async () => ({ unavailable: 'none was provided' }),
};

/** Called by the library's and the command line's entry points. */
export function provideThreads(provided: Threads): void {
  threads = provided;
}

/** A few milliseconds of work. */
const OPERATIONS_PER_TURN = 2e6;

/** Hands a job to the pool, and returns what it trained. */
export async function fitOnPool(
  job: TrainingJob,
  { pool = threads.pool, onWarning }: HorizonOptions,
  { signal, onProgress }: FitOptions,
): Promise<Fitted> {
  let fitted: Fitted | undefined;
  const report = (progress: FitProgress): void => onProgress?.(progress);
  const runHere = async (): Promise<void> => {
    const { train } = await import('./training.js');
    fitted = await train(job, yielding(signal), report);
  };
  const runInWorker = async (): Promise<void> => {
    const outcome = await threads.train(job, report, signal);
    if ('fitted' in outcome) {
      fitted = outcome.fitted;
    } else {
      new Notices(onWarning).warn(
        `No worker thread could start (${outcome.unavailable})`,
        'training runs on the calling thread',
        'UNSUPPORTED',
      );
      await runHere();
    }
  };
  signal?.throwIfAborted();
  await pool({ estimatedSeconds: sizeOf(job).seconds, signal, runHere, runInWorker });
  signal?.throwIfAborted();
  if (fitted) return fitted;
  throw new ForerunError('TRAINING_FAILED', 'the pool returned without awaiting runHere or runInWorker');
}

function yielding(signal: AbortSignal | undefined): Pause {
  let sinceTurn = 0;
  return (operations) => {
    signal?.throwIfAborted();
    sinceTurn += operations;
    if (sinceTurn < OPERATIONS_PER_TURN) return undefined;
    sinceTurn = 0;
    return setImmediate();
  };
}
