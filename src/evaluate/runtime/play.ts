// The one replay of a job's history. It drives the state that a live job has, so its figures are those of `forerun jobs`.
import { setImmediate } from 'node:timers/promises';
import { checkConditions } from '../../core/run.js';
import { JobState } from '../../jobs/history/job-state.js';
import type { Learner } from '../../model/learner.js';
import type { Prediction } from '../../model/prediction.js';
import type { Shift } from '../../model/shift.js';
import type { StoredRun } from '../../store/types.js';

export interface PlayOptions {
  signal?: AbortSignal | undefined;
  /** Hears of each run before it is learnt. One that was stored with a prediction is not predicted again. */
  onRun(index: number, predicted: Prediction | undefined): void;
  onShift?(index: number, shift: Shift): void;
  onProgress?(share: number): void;
}

const SLICE_MS = 20;

/** The part of a job's state that predicts and scores. `alone` keeps the default model from standing in for `chosen`. */
export function predictingState(chosen: Learner | undefined, { alone = false } = {}): JobState {
  return new JobState(undefined, undefined, chosen, chosen && alone ? 'chosen' : 'predictions');
}

/** Predicts each run and then learns it. Resolves to the seconds that this took, without its pauses. */
export async function play(
  state: JobState,
  runs: readonly StoredRun[],
  options: PlayOptions,
): Promise<number> {
  let busyMs = 0;
  for (let index = 0; index < runs.length;) {
    options.signal?.throwIfAborted();
    const began = performance.now();
    do {
      const run = runs[index]!;
      const isScored = run.outcome === 'ok' || run.outcome === 'timeout';
      // A learner is shown only what was known at the start, so it cannot peek at the answer.
      const predicted = isScored && !run.predicted ? state.predict(checkConditions(run)) : undefined;
      options.onRun(index, predicted);
      const shift = await state.learn(run, index, { predicted: run.predicted ?? predicted });
      if (shift) options.onShift?.(index, shift);
    } while (++index < runs.length && performance.now() - began < SLICE_MS);
    busyMs += performance.now() - began;
    options.onProgress?.(index / runs.length);
    await setImmediate();
  }
  return busyMs / 1000;
}
