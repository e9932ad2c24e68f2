import type { Fitted } from './model.js';
import type { FitProgress, TrainingPool } from './options.js';
import type { TrainingJob } from './plan.js';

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
