// The one replay of a job's history. Each run is predicted at its start and learnt at its end, as it would have been live.
import { setImmediate } from 'node:timers/promises';
import { Heap } from '../../advice/heap.js';
import { checkConditions, type Conditions, succeeded, type Tuple } from '../../core/run.js';
import type { RuntimeModel } from '../../model/default/runtime-model.js';
import type { Learner } from '../../model/learner.js';
import { checkPrediction, type Prediction } from '../../model/prediction.js';
import { isScored, MOST_SCORES, Scorecard } from '../../model/scorecard.js';
import type { Shift } from '../../model/shift.js';
import type { StoredRun } from '../../store/types.js';

/** The default `model` stands in while the `chosen` learner has no prediction. */
export interface Learners {
  model?: RuntimeModel;
  chosen?: Learner;
}

export interface PlayOptions {
  signal?: AbortSignal;
  /** Hears of each run as it starts. One that was stored with a prediction is not predicted again. */
  onStart?(index: number, predicted: Prediction | undefined): void;
  /** Hears of each run once it is learnt, and of the shift that it confirms. */
  onEnd?(index: number, shift: Shift | undefined): void;
  onProgress?(share: number): void;
}

const SLICE_MS = 20;
/** A longer run is a fault in the record, as it is to an import, so its end is unknown. */
const LONGEST_SECONDS = 365 * 86_400;

/** The earliest that a run may have ended, since a start in whole seconds may have been rounded up. */
export function endOf({ time, seconds }: Tuple): number {
  if (time === undefined || seconds > LONGEST_SECONDS) return -Infinity;
  return time + 1000 * seconds - (time % 1000 === 0 ? 1000 : 1);
}

/** Whether something had ended when a run started. A run without a time is taken to follow those before it. */
export function isBefore(end: number, { time = Infinity }: Tuple): boolean {
  return end < time;
}

/** The starts and ends of runs that are in the order of their starts, as they happened. */
export function* eventsOf(runs: readonly Tuple[]): Iterable<{ index: number; isEnd: boolean }> {
  const ends = Float64Array.from(runs, endOf);
  const running = new Heap(ends);
  for (const [index, run] of runs.entries()) {
    while (running.size > 0 && isBefore(ends[running.top!]!, run))
      yield { index: running.pop(), isEnd: true };
    yield { index, isEnd: false };
    running.push(index);
  }
  while (running.size > 0) yield { index: running.pop(), isEnd: true };
}

/** A learner of the user's may not heed the limit. */
export function predictBy(chosen: Learner | undefined, conditions: Conditions): Prediction | undefined {
  const prediction = chosen?.predict(conditions) ?? undefined;
  if (!prediction || conditions.limitSeconds === undefined) return prediction;
  return checkPrediction("The learner's prediction", prediction).cappedAt(conditions.limitSeconds);
}

/** `runs` are in the order of their starts. Resolves to their scores, and the seconds that this took without its pauses. */
export async function play(
  { model, chosen }: Learners,
  runs: readonly StoredRun[],
  options: PlayOptions,
): Promise<{ scorecard: Scorecard; busySeconds: number }> {
  const scorecard = new Scorecard();
  let lastSeconds: number | undefined;
  let started = 0;
  let busyMs = 0;
  let sliceStart = performance.now();
  async function pause(): Promise<void> {
    busyMs += performance.now() - sliceStart;
    options.onProgress?.(started / runs.length);
    await setImmediate();
    sliceStart = performance.now();
  }
  for (const { index, isEnd } of eventsOf(runs)) {
    if (performance.now() - sliceStart > SLICE_MS) await pause();
    options.signal?.throwIfAborted();
    const run = runs[index]!;
    if (isEnd) {
      const shift = model?.add(run);
      if (succeeded(run)) {
        lastSeconds = run.seconds;
        await chosen?.learn(run);
      }
      options.onEnd?.(index, shift);
    } else {
      // A learner is shown only what was known at the start, so it cannot peek at the answer.
      const known = isScored(run) && !run.predicted ? checkConditions(run) : undefined;
      const predicted = known && (predictBy(chosen, known) ?? model?.predict(known));
      scorecard.add(run, run.predicted ?? predicted, lastSeconds);
      options.onStart?.(index, predicted);
      started++;
    }
  }
  await pause();
  return { scorecard, busySeconds: busyMs / 1000 };
}

export const WHOLLY_REPLAYED = 1000;
/** How many of the newest runs are replayed: the first of these that is enough, or else the last. */
const WINDOWS = [250, WHOLLY_REPLAYED, 4000, 16_000];
/** So many runs are to have ended before the first that is scored starts. The model has forgotten most earlier ones. */
const WARMUP_RUNS = 500;

/**
 * The scores of the latest runs of a job whose runs overlap. They come from a replay of the end of its history, so that
 * their cost does not grow with it.
 *
 * @param newest - Gives so many of the newest runs, in the order of their starts.
 * @param newLearners - Not called if the runs were stored with their predictions.
 */
export async function scoreLatest(
  newest: (limit: number) => StoredRun[] | Promise<StoredRun[]>,
  newLearners: () => Promise<Learners>,
  signal?: AbortSignal,
): Promise<Scorecard> {
  for (let window = 0; ; window++) {
    const runs = await newest(WINDOWS[window]!);
    const scored = runs.filter(isScored).slice(-MOST_SCORES);
    const arePredicted = scored.every((run) => run.predicted);
    const earlier = runs.slice(0, runs.indexOf(scored[0]!));
    const ended = earlier.filter((run) => succeeded(run) && isBefore(endOf(run), scored[0]!));
    const isEnough = ended.length >= (arePredicted ? 1 : WARMUP_RUNS);
    if (isEnough || runs.length < WINDOWS[window]! || window === WINDOWS.length - 1)
      return (await play(arePredicted ? {} : await newLearners(), runs, { signal })).scorecard;
  }
}
