import { checkObject, invalid } from '../../core/checks.js';
import type { Tuple } from '../../core/run.js';
import {
  type SlidingWindowOptions,
  SlidingWindowTrainer,
} from '../../model/published/sliding-window-trainer.js';
import { type Replay, replay, type ReplayOptions } from './replay.js';
import type { ReplayScore } from './scores.js';

/** Options of {@link sweep}. */
export interface SweepOptions
  extends Omit<ReplayOptions, 'learners'>, Omit<SlidingWindowOptions, 'batchSize' | 'windowSize'> {
  /** Default 1, 10, 20, 30, 40 and 50, as published. */
  batchSizes?: readonly number[];
  /** Default 1, 5, 10 and `Infinity`, as published. */
  windowSizes?: readonly number[];
}

/** The score of one batch size with one window. */
export interface SweepCell extends ReplayScore {
  batchSize: number;
  windowSize: number;
}

/** What {@link sweep} found. */
export interface Sweep extends Omit<Replay, 'learners'> {
  /** By batch size, then by window. */
  cells: SweepCell[];
}

/** Replays a job's runs through a {@link SlidingWindowTrainer} for each batch size and window. */
export async function sweep(
  runs: Iterable<Tuple> | AsyncIterable<Tuple>,
  options: SweepOptions = {},
): Promise<Sweep> {
  const {
    batchSizes = [1, 10, 20, 30, 40, 50],
    windowSizes = [1, 5, 10, Infinity],
    warmup,
    signal,
    onProgress,
    ...settings
  } = checkObject('options', options);
  const grid = distinct('batchSizes', batchSizes).flatMap((batchSize) =>
    distinct('windowSizes', windowSizes).map((windowSize) => ({ batchSize, windowSize })),
  );
  const trainers = grid.map((cell): [string, SlidingWindowTrainer] => [
    `batch ${cell.batchSize}, window ${cell.windowSize === Infinity ? 'all' : cell.windowSize}`,
    new SlidingWindowTrainer({ ...settings, ...cell }),
  ]);
  const { learners, ...rest } = await replay(runs, {
    warmup,
    signal,
    onProgress,
    learners: Object.fromEntries(trainers),
  });
  return { ...rest, cells: learners.map((score, index) => ({ ...grid[index]!, ...score })) };
}

function distinct(name: string, sizes: readonly number[]): number[] {
  if (Array.isArray(sizes) && sizes.length > 0) return [...new Set<number>(sizes)];
  throw invalid(name, 'a list of at least one size', sizes);
}
