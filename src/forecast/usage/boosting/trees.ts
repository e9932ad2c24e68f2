import { filled } from '../../../core/statistics.js';
import type { Example, Pause } from '../examples.js';

/** Bins to a feature; a power of two. */
export const BINS = 32;
/** The L2 penalty on a leaf's value, which shrinks leaves with few rows. */
export const LEAF_PENALTY = 5;
export const LEAST_LEAF_ROWS = 10;
/** A smaller gain is rounding error. */
const LEAST_GAIN = 1e-9;
/** Edges are quantiles of this many rows at most. */
const EDGE_ROWS = 509;
const ROWS_PER_PAUSE = 4096;
/** Stands for an edge that nothing exceeds. It can be stored, unlike Infinity. */
const LARGEST_FLOAT32 = 3e38;

/** Some columns of some rows, with each value replaced by the number of its column's edges that it exceeds. */
export interface Binned {
  columns: number[];
  width: number;
  /** Row after row, `width` wide. */
  bins: Uint8Array;
  /** `BINS` for each column, ascending. */
  edges: Float32Array[];
}

export async function binned(rows: Example[], columns: number[], pause: Pause): Promise<Binned> {
  const edges = columns.map((column) => edgesOf(rows, column));
  const bins = new Uint8Array(rows.length * columns.length);
  for (let row = 0, cell = 0; row < rows.length; row++) {
    const { features } = rows[row]!;
    for (let feature = 0; feature < columns.length; feature++) {
      const value = features[columns[feature]!]!;
      const bounds = edges[feature]!;
      let bin = 0;
      for (let step = BINS >> 1; step > 0; step >>= 1) bin += step * +(value > bounds[bin + step - 1]!);
      bins[cell++] = bin;
    }
    if (row % ROWS_PER_PAUSE === 0) await pause();
  }
  return { columns, width: columns.length, bins, edges };
}

/** Each bin takes an equal share of the different values, so a value that fills most rows costs only one bin. */
function edgesOf(rows: Example[], column: number): Float32Array {
  const sample = new Float64Array(Math.min(rows.length, EDGE_ROWS));
  for (let index = 0; index < sample.length; index++)
    sample[index] = rows[Math.floor((index * rows.length) / sample.length)]!.features[column]!;
  const values = sample.sort().filter((value, index) => value !== sample[index - 1]);
  return new Float32Array(BINS).map((_, bin) => {
    const end = Math.ceil((bin + 1) * Math.max(1, values.length / BINS));
    return end < values.length ? (values[end - 1]! + values[end]!) / 2 : LARGEST_FLOAT32;
  });
}

/** A row goes right when its bin of `feature`, an index into the binned columns, exceeds `bin`. */
export interface Split {
  feature: number;
  bin: number;
}

/**
 * Grows a complete regression tree of `targets` on some rows and features, from histograms. It gives the splits in
 * heap order, and the rows of each leaf. O(rows × features × depth).
 */
export function growTree(
  data: Binned,
  targets: Float64Array,
  sample: Int32Array,
  features: Int32Array,
  depth: number,
): { splits: Split[]; leaves: Int32Array[] } {
  const inner = 2 ** depth - 1;
  const splits: Split[] = [];
  const nodes = [sample];
  const histograms = [histogramOf(data, targets, sample, features)];
  for (let node = 0; node < inner; node++) {
    const histogram = histograms[node]!;
    splits.push(bestSplit(histogram, features));
    const [left, right] = partition(data, nodes[node]!, splits[node]!);
    nodes.push(left, right);
    if (nodes.length > inner) continue;
    // Only the smaller child is counted. The other's histogram is the parent's less that one.
    const leftIsSmaller = left.length <= right.length;
    const smaller = histogramOf(data, targets, leftIsSmaller ? left : right, features);
    for (let cell = 0; cell < histogram.length; cell++) histogram[cell]! -= smaller[cell]!;
    histograms.push(...(leftIsSmaller ? [smaller, histogram] : [histogram, smaller]));
  }
  return { splits, leaves: nodes.slice(inner) };
}

/** Adds the outputs of a tree's leaves to the scores of all the rows. */
export function addTree(
  { bins, width }: Binned,
  splits: Split[],
  outputs: number[],
  scores: Float64Array,
): void {
  for (let row = 0; row < scores.length; row++) {
    let node = 0;
    while (node < splits.length) {
      const { feature, bin } = splits[node]!;
      node = 2 * node + 1 + +(bins[row * width + feature]! > bin);
    }
    scores[row]! += outputs[node - splits.length]!;
  }
}

/** For each feature and bin, the sum of the targets and then their count. */
function histogramOf(
  { bins, width }: Binned,
  targets: Float64Array,
  rows: Int32Array,
  features: Int32Array,
): number[] {
  const histogram = filled(features.length * BINS * 2);
  for (let index = 0; index < rows.length; index++) {
    const target = targets[rows[index]!]!;
    const first = rows[index]! * width;
    for (let feature = 0; feature < features.length; feature++) {
      const cell = (feature * BINS + bins[first + features[feature]!]!) << 1;
      histogram[cell]! += target;
      histogram[cell + 1]!++;
    }
  }
  return histogram;
}

/** With no split worth making, every row goes left. */
function bestSplit(histogram: number[], features: Int32Array): Split {
  let total = 0;
  let count = 0;
  for (let cell = 0; cell < BINS * 2; cell += 2) {
    total += histogram[cell]!;
    count += histogram[cell + 1]!;
  }
  const best = { feature: 0, bin: BINS - 1 };
  let bestGain = total ** 2 / (count + LEAF_PENALTY) + LEAST_GAIN;
  for (let feature = 0; feature < features.length && count >= 2 * LEAST_LEAF_ROWS; feature++) {
    let left = 0;
    let leftCount = 0;
    for (let bin = 0, cell = feature * BINS * 2; bin < BINS - 1; bin++, cell += 2) {
      left += histogram[cell]!;
      leftCount += histogram[cell + 1]!;
      if (leftCount < LEAST_LEAF_ROWS) continue;
      if (count - leftCount < LEAST_LEAF_ROWS) break;
      const right = total - left;
      const gain =
        (left * left) / (leftCount + LEAF_PENALTY) + (right * right) / (count - leftCount + LEAF_PENALTY);
      if (gain <= bestGain) continue;
      bestGain = gain;
      best.feature = features[feature]!;
      best.bin = bin;
    }
  }
  return best;
}

/** Reorders `rows` in place. It has no branch, which the processor could not predict. */
function partition(
  { bins, width }: Binned,
  rows: Int32Array,
  { feature, bin }: Split,
): [Int32Array, Int32Array] {
  let lefts = 0;
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index]!;
    rows[index] = rows[lefts]!;
    rows[lefts] = row;
    lefts += +(bins[row * width + feature]! <= bin);
  }
  return [rows.subarray(0, lefts), rows.subarray(lefts)];
}
