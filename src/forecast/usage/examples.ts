import { ForerunError } from '../../core/errors.js';
import type { Random } from '../../core/random.js';
import { columnsOf, FeatureStream, type Layout } from './features/features.js';
import type { Stretch, TrainingData } from './history.js';
import type { SearchOptions } from './options.js';
import { LEAST_ROWS } from './settings.js';

/** Awaited between pieces of work, so that training can yield and abort. */
export type Pause = () => Promise<void> | undefined;

/** What the model of one resource and horizon is trained with. */
export interface TrainingContext {
  layout: Layout;
  /** An index into the layout's shapes. */
  resource: number;
  horizon: number;
  random: Random;
  pause: Pause;
}

/** The features at one sample, and what followed. Lists of them are in time order. */
export interface Example {
  /** Which sample it is, counted over all runs. */
  index: number;
  features: Float64Array;
  /** Use one horizon later, less use now. */
  change: number;
  /** The published target: 1 where use did not fall, or else 0. */
  label: number;
}

/** Examples to train on, and others to test the result on. */
export interface Fold {
  train: Example[];
  test: Example[];
}

/** At most `most` of the indexes below `count`, one at random from each equal slice. A fixed stride could alias with a cycle. */
export function stratifiedSample(count: number, most: number, random: Random): Int32Array {
  const chosen = new Int32Array(Math.min(count, most));
  for (let slice = 0; slice < chosen.length; slice++) {
    const start = Math.floor((slice * count) / chosen.length);
    chosen[slice] = start + random.below(Math.floor(((slice + 1) * count) / chosen.length) - start);
  }
  return chosen;
}

export function atMost(most: number, examples: Example[], random: Random): Example[] {
  if (examples.length <= most) return examples;
  return [...stratifiedSample(examples.length, most, random)].map((index) => examples[index]!);
}

const SAMPLES_PER_PAUSE = 2048;

/** The rows, not yet labelled, at the samples whose ascending `indexes` are given. */
export async function rowsOf(
  stretches: Stretch[],
  indexes: Int32Array,
  layout: Layout,
  pause: Pause,
): Promise<Example[]> {
  const rows: Example[] = [];
  // One buffer for all takes far less memory than one for each row.
  const width = columnsOf(layout).length;
  const table = new Float64Array(indexes.length * width);
  let index = 0;
  for (const stretch of stretches) {
    const stream = new FeatureStream(layout);
    for (let place = 0; place < stretch[0]!.length; place++, index++) {
      stretch.forEach((column, resource) => stream.add(resource, column[place]!));
      if (index % SAMPLES_PER_PAUSE === 0) await pause();
      if (indexes[rows.length] !== index) continue;
      const features = table.subarray(rows.length * width, (rows.length + 1) * width);
      features.set(stream.row());
      rows.push({ index, features, change: NaN, label: 0 });
    }
  }
  return rows;
}

/**
 * The rows at which a resource was measured, and again one horizon later in the same run. They are labelled in place,
 * for one model at a time, since copies of them took more memory than the features.
 */
export function labelRows(rows: Example[], data: TrainingData, resource: number, horizon: number): Example[] {
  const changes = new Float64Array(data.count);
  let index = 0;
  for (const { [resource]: column } of data.stretches)
    for (let place = 0; place < column!.length; place++, index++)
      changes[index] = (column![place + horizon] ?? NaN) - column![place]!;
  for (const row of rows) {
    row.change = changes[row.index]!;
    row.label = +(row.change >= 0);
  }
  return rows.filter(({ change }) => !Number.isNaN(change));
}

/** Tests on the examples from `start` to `end`. Trains on the earlier ones whose targets lie before the first of those. */
export function splitByTime(examples: Example[], horizon: number, start: number, end?: number): Fold {
  const known = (examples[start]?.index ?? 0) - horizon;
  return { train: examples.filter(({ index }) => index < known), test: examples.slice(start, end) };
}

export function foldsOf(
  examples: Example[],
  horizon: number,
  { folds, split }: Required<SearchOptions>,
  random: Random,
): Fold[] {
  const all =
    split === 'time' ? timeFolds(examples, folds, horizon) : stratifiedFolds(examples, folds, random);
  if (all.every(({ train, test }) => train.length >= LEAST_ROWS && test.length > 0)) return all;
  const needed =
    horizon + (split === 'time' ? (folds + 1) * (horizon + LEAST_ROWS + 1) : 2 * LEAST_ROWS + folds);
  throw new ForerunError(
    'NOT_ENOUGH_DATA',
    `${folds} folds at horizon ${horizon} need about ${needed} samples: give more, or use fewer folds or shorter horizons`,
  );
}

/** Cuts the examples into equal blocks. Each but the first is tested after training on the earlier ones. */
function timeFolds(examples: Example[], folds: number, horizon: number): Fold[] {
  const edge = (block: number): number => Math.floor((block * examples.length) / (folds + 1));
  return Array.from({ length: folds }, (_, fold) =>
    splitByTime(examples, horizon, edge(fold + 1), edge(fold + 2)),
  );
}

/** Each class is shuffled and dealt out, so that every fold has the same balance. */
function stratifiedFolds(examples: Example[], folds: number, random: Random): Fold[] {
  const dealt = [1, 0].flatMap((label) => random.shuffle(examples.filter((each) => each.label === label)));
  const foldOf = new Map(dealt.map((example, place) => [example, place % folds]));
  return Array.from({ length: folds }, (_, fold) => ({
    train: examples.filter((example) => foldOf.get(example) !== fold),
    test: examples.filter((example) => foldOf.get(example) === fold),
  }));
}
