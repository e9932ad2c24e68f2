/**
 * A linear model plus complete trees of one depth. Tree after tree, `splits` and `thresholds` hold the inner
 * nodes in heap order and `leaves` the outputs. A row goes right when its value exceeds the threshold.
 */
export interface Booster {
  bias: number;
  columns: number[];
  weights: number[];
  depth: number;
  splits: Uint16Array;
  thresholds: Float32Array;
  leaves: Float32Array;
}

export function linearPart(
  { bias, columns, weights }: Pick<Booster, 'bias' | 'columns' | 'weights'>,
  row: Float64Array,
  offset: number,
): number {
  let total = bias;
  for (let index = 0; index < columns.length; index++)
    total += weights[index]! * row[offset + columns[index]!]!;
  return total;
}

export function boosterOutput(booster: Booster, row: Float64Array, offset: number): number {
  const { depth, splits, thresholds, leaves } = booster;
  const inner = (1 << depth) - 1;
  let total = linearPart(booster, row, offset);
  for (let root = 0, leaf = -inner; root < splits.length; root += inner, leaf += inner + 1) {
    let node = 0;
    // Arithmetic in place of a branch, which the processor could not predict.
    for (let level = 0; level < depth; level++)
      node = 2 * node + 1 + +(row[offset + splits[root + node]!]! > thresholds[root + node]!);
    total += leaves[leaf + node]!;
  }
  return total;
}

export function scaleBooster(booster: Booster, factor: number): Booster {
  const { bias, weights, leaves } = booster;
  return {
    ...booster,
    bias: bias * factor,
    weights: weights.map((weight) => weight * factor),
    leaves: leaves.map((leaf) => leaf * factor),
  };
}
