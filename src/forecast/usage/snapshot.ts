import {
  type Check,
  checkCount,
  checkFinite,
  checkFraction,
  checkInteger,
  checkPositive,
} from '../../core/checks.js';
import { RESOURCES } from '../../core/sample.js';
import { checkedBy, fields, list, nullable, oneOf, optional, restore, where } from '../../core/shapes.js';
import { ALGORITHMS, SPECS } from './algorithms/specs.js';
import { columnsOf, type Layout, LONGEST_MEMORY, publishedWidth } from './features/features.js';
import type { Booster, Direction, Fitted, HorizonModel, Tree } from './model.js';
import { setOf, type Settings, settingsOf } from './settings.js';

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

const period = where(checkCount, 'a period', (samples) => samples >= 2 && samples <= LONGEST_MEMORY);
const SHAPE = fields({
  typical: checkFinite,
  periods: where(list(period), 'two periods at most', ({ length }) => length <= 2),
  busyAbove: checkFinite,
  quietBelow: checkFinite,
});

function fittedShape({ lags, horizons }: Settings): Check<Fitted> {
  return (name, value) => {
    const { resources } = fields({ resources: setOf(oneOf(RESOURCES)) })(name, value);
    const { shapes } = fields({ shapes: list(SHAPE, resources.length) })(name, value);
    const cases = resources.flatMap((resource) => horizons.map((horizon) => `${resource} ${horizon}`));
    const models = where(
      list(modelShape({ lags, horizons, shapes, rich: true }), cases.length),
      'one for each resource and horizon',
      (all) => all.every(({ resource, horizon }, index) => `${resource} ${horizon}` === cases[index]),
    );
    return { resources, shapes, ...fields({ stepSeconds: checkPositive, models })(name, value) };
  };
}

const single = where(checkFinite, 'within single precision', (value) => Number.isFinite(Math.fround(value)));

function columnShape(width: number): Check<number> {
  return where(checkCount, `a column below ${width}`, (column) => column < width);
}

/** A stored model whose every index and length fits `layout`, so that it cannot forecast NaN. */
function modelShape(layout: Layout): Check<HorizonModel> {
  const booster = boosterShape(columnsOf(layout).length);
  const directions = directionShapes(publishedWidth(layout), booster);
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
  const columns = list(columnShape(width));
  const singles: Check<Float32Array> = (name, value) => Float32Array.from(list(single)(name, value));
  const booster = fields<Booster>({
    bias: checkFinite,
    columns,
    weights: list(checkFinite),
    depth: (name, value) => checkInteger(name, value, 1, SPECS.boosted.parameters.depth!.most),
    splits: (name, value) => Uint16Array.from(columns(name, value)),
    thresholds: singles,
    leaves: singles,
  });
  return where(booster, 'whole trees, and a weight for each column', (read) => {
    const trees = read.leaves.length / 2 ** read.depth;
    const isWhole = [read.splits, read.thresholds].every(
      ({ length }) => length === read.leaves.length - trees,
    );
    return isWhole && Number.isInteger(trees) && read.weights.length === read.columns.length;
  });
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
    const [column, threshold, left, right] = value as unknown[];
    return [
      columnShape(width)(name, column),
      checkFinite(name, threshold),
      child(name, left),
      child(name, right),
    ];
  };
}
