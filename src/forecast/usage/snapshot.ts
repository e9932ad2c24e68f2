import { type Check, checkCount, checkFinite, checkFraction, checkPositive } from '../../core/checks.js';
import { RESOURCES } from '../../core/sample.js';
import { checkedBy, fields, list, nullable, oneOf, optional, restore, where } from '../../core/shapes.js';
import type { Tree } from './algorithms/published-models.js';
import { ALGORITHMS, SPECS } from './algorithms/specs.js';
import type { Booster } from './boosting/booster.js';
import { Layout } from './features/layout.js';
import { LONGEST_MEMORY } from './features/rich-features.js';
import type { Direction, Fitted, HorizonModel } from './model.js';
import { type Settings, settingsOf } from './settings.js';

/** A whole state as plain JSON. Hand it to `fromJSON` of the class that made it. */
export interface HorizonSnapshot {
  format: string;
  version: number;
  /** The layout belongs to the format and version. */
  state: unknown;
}

const FORMAT = 'forerun-horizon-classifier';
/** Models name features by column, so any change to the features needs a new version. */
const VERSION = 1;
/** Enough to give a single-precision number back exactly. */
const FLOAT32_DIGITS = 9;

export function writeSnapshot(settings: Settings, fitted: Fitted | undefined): HorizonSnapshot {
  const text = JSON.stringify({ settings, fitted: fitted ?? null }, (_, value: unknown) =>
    ArrayBuffer.isView(value)
      ? Array.from(value as Float32Array, (each) => Number(each.toPrecision(FLOAT32_DIGITS)))
      : value,
  );
  return { format: FORMAT, version: VERSION, state: JSON.parse(text) };
}

export function readSnapshot(json: unknown): { settings: Settings; fitted: Fitted | null } {
  const state: Check<ReturnType<typeof readSnapshot>> = (name, value) => {
    const { settings } = fields({ settings: checkedBy(settingsOf) })(name, value);
    return { settings, ...fields({ fitted: nullable(fittedShape(settings)) })(name, value) };
  };
  return restore(json, FORMAT, VERSION, fields({ state })).state;
}

function fittedShape({ lags, horizons }: Settings): Check<Fitted> {
  const period = where(checkCount, 'a period', (samples) => samples >= 2 && samples <= LONGEST_MEMORY);
  const periods = where(list(period), 'two periods at most', ({ length }) => length <= 2);
  const different = where(
    list(oneOf(RESOURCES)),
    'different resources',
    (all) => all.length > 0 && new Set(all).size === all.length,
  );
  return (name, value) => {
    const { resources } = fields({ resources: different })(name, value);
    const { stepSeconds, shapes } = fields({
      stepSeconds: checkPositive,
      shapes: list(
        fields({ typical: checkFinite, periods, busyAbove: checkFinite, quietBelow: checkFinite }),
        resources.length,
      ),
    })(name, value);
    const inOrder = where(
      list(modelShape(new Layout(lags, horizons, shapes, true)), resources.length * horizons.length),
      'one for each resource and horizon',
      (all) =>
        all.every(
          (model, index) =>
            model.resource === resources[Math.floor(index / horizons.length)] &&
            model.horizon === horizons[index % horizons.length],
        ),
    );
    return { stepSeconds, resources, shapes, ...fields({ models: inOrder })(name, value) };
  };
}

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
