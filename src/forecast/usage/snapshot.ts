import { type Check, checkCount, checkFinite, checkFraction, checkPositive } from '../../core/checks.js';
import { RESOURCES } from '../../core/sample.js';
import {
  fields,
  integer,
  list,
  nullable,
  oneOf,
  optional,
  record,
  restore,
  where,
} from '../../core/shapes.js';
import { ALGORITHMS, SPECS } from './algorithms/specs.js';
import { columnsOf, type Layout, LONGEST_MEMORY, publishedWidth } from './features/features.js';
import type { Booster, Direction, Fitted, HorizonModel, Tree } from './model.js';
import { setOf, type Settings, SETTINGS } from './settings.js';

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
    const { settings } = fields({ settings: fields<Settings>(SETTINGS) })(name, value);
    return { settings, ...fields({ fitted: nullable(fittedShape(settings)) })(name, value) };
  };
  return restore(json, FORMAT, VERSION, fields({ state })).state;
}

const SHAPE = fields({
  typical: checkFinite,
  periods: where(list(integer(1, LONGEST_MEMORY)), 'two periods at most', ({ length }) => length <= 2),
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

export const SUMMARY = {
  resource: oneOf(RESOURCES),
  horizon: checkCount,
  algorithm: oneOf(ALGORITHMS),
  parameters: record(checkFinite),
  rows: checkCount,
  macroF1: optional(checkFraction),
};

/** A stored model whose every index and length fits `layout`, so that it cannot forecast NaN. */
function modelShape(layout: Layout): Check<HorizonModel> {
  const booster = boosterShape(columnsOf(layout).length);
  const directions = directionShapes(publishedWidth(layout), booster);
  const kind = fields({ kind: oneOf(['constant', ...ALGORITHMS]) });
  return fields<HorizonModel>({
    ...SUMMARY,
    direction: (name, value) => directions[kind(name, value).kind](name, value),
    levels: optional(fields({ low: booster, median: booster, high: booster, widening: checkPositive })),
  });
}

function boosterShape(width: number): Check<Booster> {
  const columns = list(integer(0, width - 1));
  const singles: Check<Float32Array> = (name, value) => Float32Array.from(list(single)(name, value));
  const booster = fields<Booster>({
    bias: checkFinite,
    columns,
    weights: list(checkFinite),
    depth: integer(1, SPECS.boosted.parameters.depth!.most),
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
    trend: fields({ kind: oneOf(['trend']), column: integer(0, width - 1) }),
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
    const [column, threshold, ...children] = value as unknown[];
    const child = (side: number): Tree => treeShape(width, leaf, depth + 1)(name, children[side]);
    return [integer(0, width - 1)(name, column), checkFinite(name, threshold), child(0), child(1)];
  };
}
