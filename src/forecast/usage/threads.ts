import { setImmediate } from 'node:timers/promises';
import { ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { SPECS } from './algorithms/specs.js';
import type { Fitted } from './model.js';
import type { FitOptions, FitProgress, HorizonOptions, TrainingPool } from './options.js';
import { planFor, rowCap } from './settings.js';
import type { TrainingJob } from './training.js';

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

const FEATURE_SECONDS_PER_ROW = 5e-6;

/** Hands a job to the pool, and returns what it trained. */
export async function fitOnPool(
  job: TrainingJob,
  { pool = threads.pool, onWarning }: HorizonOptions,
  { signal, onProgress = () => {} }: FitOptions,
): Promise<Fitted> {
  let fitted: Fitted | undefined;
  const runHere = async (): Promise<void> => {
    const { train } = await import('./training.js');
    const pause = (): Promise<void> => setImmediate().then(() => signal?.throwIfAborted());
    fitted = await train(job, pause, onProgress);
  };
  const runInWorker = async (): Promise<void> => {
    const outcome = await threads.train(job, onProgress, signal);
    if ('unavailable' in outcome) {
      const cause = `No worker thread could start (${outcome.unavailable})`;
      new Notices(onWarning).warn(cause, 'training runs on the calling thread', 'UNSUPPORTED');
      return runHere();
    }
    fitted = outcome.fitted;
  };
  signal?.throwIfAborted();
  await pool({ estimatedSeconds: secondsFor(job), signal, runHere, runInWorker });
  signal?.throwIfAborted();
  if (fitted) return fitted;
  throw new ForerunError('TRAINING_FAILED', 'the pool returned without awaiting runHere or runInWorker');
}

/** Roughly how long a job takes. */
function secondsFor({ settings, data }: TrainingJob): number {
  let seconds = data.count * FEATURE_SECONDS_PER_ROW;
  for (const { candidates, validation } of data.resources.map((resource) => planFor(settings, resource))) {
    const fits = settings.horizons.length * (validation ? validation.folds + 1 : 1);
    for (const { algorithm } of candidates)
      seconds += fits * SPECS[algorithm].seconds(Math.min(data.count, rowCap(settings, algorithm)));
  }
  return seconds;
}
