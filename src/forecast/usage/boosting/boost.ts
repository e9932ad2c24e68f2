import type { Random } from '../../../core/random.js';
import type { Parameters } from '../algorithms/specs.js';
import type { TrainingContext, Dataset } from '../table.js';
import { binned } from './bins.js';
import { type Booster, linearPart } from './booster.js';
import type { Linear } from './linear.js';
import type { Loss } from './losses.js';
import { BINS, TreeGrower } from './tree-grower.js';

/** Each tree sees this share of the rows and of the features: quicker, and less prone to learn noise. */
const ROW_SHARE = 0.5;
const FEATURE_SHARE = 0.35;
/** Up to this many rows, every tree sees them all. */
const FEW_ROWS = 500;
const LARGEST_FLOAT32 = 3e38;

/** Stochastic gradient boosting (Friedman, 2002) of `loss` on some `columns`, starting from a linear model. */
export async function boost(
  { table, rows }: Dataset,
  columns: number[],
  start: Linear,
  loss: Loss,
  { trees, depth, learningRate }: Parameters,
  { random, pause }: TrainingContext,
): Promise<Booster> {
  const { width } = table.layout;
  const { bins, edges } = await binned(table, pause);
  const grower = new TreeGrower(
    gather(bins, width, rows, columns),
    columns.length,
    depth!,
    loss.leastHessian,
  );
  const inner = (1 << depth!) - 1;
  const booster: Booster = {
    ...start,
    depth: depth!,
    splits: new Uint16Array(trees! * inner),
    thresholds: new Float32Array(trees! * inner),
    leaves: new Float32Array(trees! * (inner + 1)),
  };
  const scores = new Float64Array(rows.length).map((_, index) =>
    linearPart(start, table.values, rows[index]! * width),
  );
  const features = Int32Array.from(columns.keys());
  const buffer = new Int32Array(rows.length);
  for (let tree = 0; tree < trees!; tree++) {
    const sample = sampleRows(buffer, Math.max(ROW_SHARE, FEW_ROWS / rows.length), random);
    loss.differentiate(sample, scores, grower);
    grower.grow(sample, random.shuffle(features).subarray(0, Math.ceil(features.length * FEATURE_SHARE)));
    for (let node = 0; node < inner; node++) {
      const column = columns[grower.splitFeatures[node]!]!;
      booster.splits[tree * inner + node] = column;
      booster.thresholds[tree * inner + node] = Math.min(
        edges[column * BINS + grower.splitBins[node]!]!,
        LARGEST_FLOAT32,
      );
    }
    const leaves = booster.leaves.subarray(tree * (inner + 1), (tree + 1) * (inner + 1));
    for (let leaf = 0; leaf <= inner; leaf++) {
      const members = sample.subarray(grower.leafStarts[leaf], grower.leafStarts[leaf + 1]);
      leaves[leaf] = learningRate! * loss.step(members, scores, grower);
    }
    grower.addTo(scores, leaves);
    await pause(rows.length * columns.length);
  }
  return booster;
}

/** One model's part of the bins, packed so that it stays in the cache. */
function gather(bins: Uint8Array, width: number, rows: Int32Array, columns: number[]): Uint8Array {
  const packed = new Uint8Array(rows.length * columns.length);
  for (let index = 0, cell = 0; index < rows.length; index++) {
    const first = rows[index]! * width;
    for (let column = 0; column < columns.length; column++) packed[cell++] = bins[first + columns[column]!]!;
  }
  return packed;
}

function sampleRows(buffer: Int32Array, share: number, random: Random): Int32Array {
  let count = 0;
  for (let row = 0; row < buffer.length; row++) {
    buffer[count] = row;
    count += +(random.next() < share);
  }
  return buffer.subarray(0, count);
}
