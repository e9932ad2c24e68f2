import { type Check, checkCount, checkFinite, checkFraction, checkPositive } from '../../core/checks.js';
import { fields, list, oneOf, optional, where } from '../../core/shapes.js';
import { RESOURCES } from '../../core/sample.js';
import type { Tree } from './algorithms/published-models.js';
import { ALGORITHMS, SPECS } from './algorithms/specs.js';
import type { Booster } from './boosting/booster.js';
import type { Layout } from './features/layout.js';
import type { Direction, HorizonModel } from './model.js';

const DEEPEST_BOOSTED = SPECS.boosted.parameters.depth!.most;
const single = where(checkFinite, 'within single precision', (value) => Number.isFinite(Math.fround(value)));

function columnShape(width: number): Check<number> {
  return where(checkCount, `a column below ${width}`, (column) => column < width);
}

/** A stored model whose every index and length fits `layout`, so that it cannot forecast NaN. */
export function modelShape(layout: Layout): Check<HorizonModel> {
  const booster = boosterShape(layout.width);
  const directions = directionShapes(layout.publishedWidth, booster);
  return (name, value) => {
    const { algorithm } = fields({ algorithm: oneOf(ALGORITHMS) })(name, value);
    const kind = fields({ kind: oneOf(['constant', algorithm]) });
    const levels = fields({ low: booster, median: booster, high: booster, widening: checkPositive });
    return fields<HorizonModel>({
      resource: oneOf(RESOURCES),
      horizon: checkCount,
      algorithm: () => algorithm,
      parameters: fields(
        Object.fromEntries(Object.keys(SPECS[algorithm].parameters).map((name) => [name, checkFinite])),
      ),
      macroF1: optional(checkFraction),
      rows: checkCount,
      direction: (direction, at) => directions[kind(direction, at).kind](direction, at),
      levels: algorithm === 'boosted' ? optional(levels) : () => undefined,
    })(name, value);
  };
}

function boosterShape(width: number): Check<Booster> {
  const column = columnShape(width);
  const stored = where(
    fields({
      bias: checkFinite,
      columns: list(column),
      weights: list(checkFinite),
      depth: where(
        checkCount,
        `from 1 to ${DEEPEST_BOOSTED}`,
        (depth) => depth >= 1 && depth <= DEEPEST_BOOSTED,
      ),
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
  return (name, value) => {
    const { splits, thresholds, leaves, bias, columns, weights, depth } = stored(name, value);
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
  booster: Check<Booster>,
): Record<Direction['kind'], Check<Direction>> {
  const point = list(checkFinite, width);
  const scaler = fields({ centres: point, scales: list(checkPositive, width) });
  const gaussians = fields({ logPrior: checkFinite, means: point, variances: list(checkPositive, width) });
  const trees = (leaf: Check<number>): Check<Tree[]> =>
    where(list(treeShape(width, leaf, 0)), 'one tree or more', ({ length }) => length > 0);
  return {
    constant: fields({ kind: oneOf(['constant']), probability: checkFraction }),
    trend: fields({ kind: oneOf(['trend']), column: columnShape(width) }),
    boosted: fields({ kind: oneOf(['boosted']), booster }),
    gnb: fields({ kind: oneOf(['gnb']), scaler, falls: gaussians, rises: gaussians }),
    abc: fields({ kind: oneOf(['abc']), trees: trees(checkFinite) }),
    rfc: fields({ kind: oneOf(['rfc']), trees: trees(checkFraction) }),
    mlpc: fields({
      kind: oneOf(['mlpc']),
      scaler,
      units: list(fields({ weights: point, bias: checkFinite, output: checkFinite })),
      bias: checkFinite,
    }),
    svc: fields({
      kind: oneOf(['svc']),
      scaler,
      gamma: checkPositive,
      vectors: list(fields({ point, weight: checkFinite })),
      bias: checkFinite,
    }),
  };
}

function treeShape(width: number, leaf: Check<number>, depth: number): Check<Tree> {
  return (name, value) => {
    if (!Array.isArray(value) || depth >= SPECS.rfc.parameters.depth!.most) return leaf(name, value);
    const child = treeShape(width, leaf, depth + 1);
    return [
      columnShape(width)(name, value[0]),
      checkFinite(name, value[1]),
      child(name, value[2]),
      child(name, value[3]),
    ];
  };
}
