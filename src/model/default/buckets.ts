// Order statistics of a window's runs by equal-width buckets. They take linear time unless most values share a
// bucket, and allocate nothing. Each function handles at most `WINDOW_LENGTH` finite values.
import { WINDOW_LENGTH } from './run-window.js';
import { weightedMedianInPlace } from './select.js';

const BUCKETS = 128;

const scratch = {
  bucketOf: new Int32Array(WINDOW_LENGTH),
  starts: new Int32Array(BUCKETS + 1),
  totals: new Float64Array(BUCKETS),
  kept: new Float64Array(WINDOW_LENGTH),
  keptWeights: new Float64Array(WINDOW_LENGTH),
};

function assignBuckets(values: Float64Array, length: number): Int32Array {
  const { bucketOf } = scratch;
  let least = Infinity;
  let most = -Infinity;
  for (let index = 0; index < length; index++) {
    if (values[index]! < least) least = values[index]!;
    if (values[index]! > most) most = values[index]!;
  }
  const scale = (BUCKETS - 1) / (most - least + 1e-9);
  for (let index = 0; index < length; index++) bucketOf[index] = (values[index]! - least) * scale;
  return bucketOf;
}

/** Bucket sort, finished by insertion. Returns `values`. */
export function sortInPlace(values: Float64Array): Float64Array {
  const { starts, kept } = scratch;
  const { length } = values;
  const bucketOf = assignBuckets(values, length);
  starts.fill(0);
  for (let index = 0; index < length; index++) starts[bucketOf[index]! + 1]!++;
  for (let bucket = 1; bucket < BUCKETS; bucket++) starts[bucket]! += starts[bucket - 1]!;
  for (let index = 0; index < length; index++) kept[starts[bucketOf[index]!]!++] = values[index]!;
  for (let index = 0; index < length; index++) {
    const value = kept[index]!;
    let place = index;
    for (; place > 0 && values[place - 1]! > value; place--) values[place] = values[place - 1]!;
    values[place] = value;
  }
  return values;
}

/** The weighted median of the first `length` values, by each of two sets of positive weights. */
export function weightedMedians(
  values: Float64Array,
  first: Float64Array,
  second: Float64Array,
  length: number,
): [number, number] {
  assignBuckets(values, length);
  return [medianOfBuckets(values, first, length), medianOfBuckets(values, second, length)];
}

function medianOfBuckets(values: Float64Array, weights: Float64Array, length: number): number {
  const { bucketOf, totals, kept, keptWeights } = scratch;
  totals.fill(0);
  let total = 0;
  for (let index = 0; index < length; index++) {
    totals[bucketOf[index]!]! += weights[index]!;
    total += weights[index]!;
  }
  let needed = total / 2;
  let bucket = 0;
  while (totals[bucket]! < needed) needed -= totals[bucket++]!;
  let count = 0;
  for (let index = 0; index < length; index++) {
    if (bucketOf[index] !== bucket) continue;
    kept[count] = values[index]!;
    keptWeights[count++] = weights[index]!;
  }
  return weightedMedianInPlace(kept, keptWeights, count, needed);
}
