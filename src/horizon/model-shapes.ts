import {
  count,
  fields,
  finite,
  list,
  nonNegative,
  oneOf,
  optional,
  positive,
  type Shape,
  where,
} from '../runtime/shape.js';
import { RESOURCES } from '../sample.js';
import type { Tree } from './algorithms/published-models.js';
import { ALGORITHMS, SPECS } from './algorithms/specs.js';
import type { Booster } from './boosting/booster.js';
import type { Layout } from './features/layout.js';
import type { Direction, HorizonModel } from './model.js';

const fraction = where(nonNegative, 'from 0 to 1', (value) => value <= 1);
const single = where(finite, 'within single precision', (value) => Number.isFinite(Math.fround(value)));

function columnShape(width: number): Shape<number> {
  return where(count, `a column below ${width}`, (column) => column < width);
}

/** A stored model whose every index and length fits `layout`, so that it cannot forecast NaN. */
export function modelShape(layout: Layout): Shape<HorizonModel> {
  const booster = boosterShape(layout.width);
  const directions = directionShapes(layout.publishedWidth, booster);
  return (value, path) => {
    const { algorithm } = fields({ algorithm: oneOf(ALGORITHMS) })(value, path);
    const kind = fields({ kind: oneOf(['constant', algorithm]) });
    const levels = fields({ low: booster, median: booster, high: booster, widening: positive });
    return fields<HorizonModel>({
      resource: oneOf(RESOURCES),
      horizon: count,
      algorithm: () => algorithm,
      parameters: fields(
        Object.fromEntries(Object.keys(SPECS[algorithm].parameters).map((name) => [name, finite])),
      ),
      macroF1: optional(fraction),
      rows: count,
      direction: (direction, at) => directions[kind(direction, at).kind](direction, at),
      levels: algorithm === 'boosted' ? optional(levels) : () => undefined,
    })(value, path);
  };
}

function boosterShape(width: number): Shape<Booster> {
  const column = columnShape(width);
  const stored = where(
    fields({
      bias: finite,
      columns: list(column),
      weights: list(finite),
      depth: where(count, 'from 1 to 8', (depth) => depth >= 1 && depth <= 8),
      splits: list(column),
      thresholds: list(single),
      leaves: list(single),
    }),
    'whole trees, and a weight for each column',
    ({ columns, weights, depth, splits, thresholds, leaves }) => {
      const trees = leaves.length / 2 ** depth;
      const nodes = leaves.length - trees;
      return (
        Number.isInteger(trees) &&
        splits.length === nodes &&
        thresholds.length === nodes &&
        weights.length === columns.length
      );
    },
  );
  return (value, path) => {
    const { splits, thresholds, leaves, bias, columns, weights, depth } = stored(value, path);
    return {
      bias,
      columns,
      weights,
      depth,
      splits: Uint16Array.from(splits),
      thresholds: Float32Array.from(thresholds),
      leaves: Float32Array.from(leaves),
    };
  };
}

function directionShapes(
  width: number,
  booster: Shape<Booster>,
): Record<Direction['kind'], Shape<Direction>> {
  const point = list(finite, width);
  const scaler = fields({ centres: point, scales: list(positive, width) });
  const gaussians = fields({ logPrior: finite, means: point, variances: list(positive, width) });
  const trees = (leaf: Shape<number>): Shape<Tree[]> =>
    where(list(treeShape(width, leaf, 0)), 'one tree or more', ({ length }) => length > 0);
  return {
    constant: fields({ kind: oneOf(['constant']), probability: fraction }),
    trend: fields({ kind: oneOf(['trend']), column: columnShape(width) }),
    boosted: fields({ kind: oneOf(['boosted']), booster }),
    gnb: fields({ kind: oneOf(['gnb']), scaler, falls: gaussians, rises: gaussians }),
    abc: fields({ kind: oneOf(['abc']), trees: trees(finite) }),
    rfc: fields({ kind: oneOf(['rfc']), trees: trees(fraction) }),
    mlpc: fields({
      kind: oneOf(['mlpc']),
      scaler,
      units: list(fields({ weights: point, bias: finite, output: finite })),
      bias: finite,
    }),
    svc: fields({
      kind: oneOf(['svc']),
      scaler,
      gamma: positive,
      vectors: list(fields({ point, weight: finite })),
      bias: finite,
    }),
  };
}

function treeShape(width: number, leaf: Shape<number>, depth: number): Shape<Tree> {
  return (value, path) => {
    if (!Array.isArray(value) || depth >= SPECS.rfc.parameters.depth!.most) return leaf(value, path);
    const child = treeShape(width, leaf, depth + 1);
    return [
      columnShape(width)(value[0], path),
      finite(value[1], path),
      child(value[2], path),
      child(value[3], path),
    ];
  };
}
