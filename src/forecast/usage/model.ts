// Trained models as plain data, so that forecasting needs no training package.
import type { Resource } from '../../core/sample.js';
import type { Layout, Shape } from './features/features.js';
import type { Level } from './forecast.js';
import type { HorizonModelSummary } from './options.js';
import type { Settings } from './settings.js';

/** A weighted sum of some columns. */
export interface Linear {
  bias: number;
  columns: number[];
  weights: number[];
}

/**
 * A linear model plus complete trees of one depth. Tree after tree, `splits` and `thresholds` hold the inner
 * nodes in heap order and `leaves` the outputs. A row goes right when its value exceeds the threshold.
 */
export interface Booster extends Linear {
  depth: number;
  splits: Uint16Array;
  thresholds: Float32Array;
  leaves: Float32Array;
}

/** A leaf's output, or a split that sends a row left when its value is below the threshold. */
export type Tree = number | [column: number, threshold: number, left: Tree, right: Tree];

/** Turns the published features into standard scores. */
export interface Scaler {
  centres: number[];
  scales: number[];
}

export interface Gaussians {
  logPrior: number;
  means: number[];
  variances: number[];
}

/** The published classifiers that see standard scores. */
export type ScaledDirection = { scaler: Scaler } & (
  | { kind: 'gnb'; falls: Gaussians; rises: Gaussians }
  | { kind: 'mlpc'; units: { weights: number[]; bias: number; output: number }[]; bias: number }
  | { kind: 'svc'; gamma: number; vectors: { point: number[]; weight: number }[]; bias: number }
);

/** An answer to "will use rise?". */
export type Direction =
  | { kind: 'constant'; probability: number }
  | { kind: 'trend'; column: number }
  | { kind: 'boosted'; booster: Booster }
  | { kind: 'abc' | 'rfc'; trees: Tree[] }
  | ScaledDirection;

/** Models of the 10, 50 and 90 % quantiles of the change in use. */
export interface Levels extends Record<keyof Level, Booster> {
  /** What the distances from the median to the other two are multiplied by. */
  widening: number;
}

export interface HorizonModel extends HorizonModelSummary {
  direction: Direction;
  levels?: Levels;
}

/** Everything that a training yields. Never changed afterwards. */
export interface Fitted {
  stepSeconds: number;
  resources: Resource[];
  shapes: Shape[];
  /** By resource and then by horizon. */
  models: HorizonModel[];
}

export function layoutOf({ lags, horizons }: Settings, { shapes, models }: Fitted): Layout {
  return {
    lags,
    horizons,
    shapes,
    rich: models.some((each) => each.levels ?? each.direction.kind === 'boosted'),
  };
}

export function sigmoid(logOdds: number): number {
  return 1 / (1 + Math.exp(-logOdds));
}

export function probabilityOf(direction: Direction, row: Float64Array): number {
  switch (direction.kind) {
    case 'constant':
      return direction.probability;
    case 'trend':
      return row[direction.column]! > 0 ? 1 : 0;
    case 'boosted':
      return sigmoid(boosterOutput(direction.booster, row));
    case 'abc':
      return sigmoid(sumOver(direction.trees, (tree) => treeOutput(tree, row)));
    case 'rfc':
      return sumOver(direction.trees, (tree) => treeOutput(tree, row)) / direction.trees.length;
    default:
      return sigmoid(scaledLogOdds(direction, standardScores(direction.scaler, row)));
  }
}

export function linearOutput({ bias, columns, weights }: Linear, row: Float64Array): number {
  let total = bias;
  for (let index = 0; index < columns.length; index++) total += weights[index]! * row[columns[index]!]!;
  return total;
}

export function boosterOutput(booster: Booster, row: Float64Array): number {
  const { depth, splits, thresholds, leaves } = booster;
  const inner = (1 << depth) - 1;
  let total = linearOutput(booster, row);
  for (let root = 0, leaf = -inner; root < splits.length; root += inner, leaf += inner + 1) {
    let node = 0;
    // Arithmetic in place of a branch, which the processor could not predict.
    for (let level = 0; level < depth; level++)
      node = 2 * node + 1 + +(row[splits[root + node]!]! > thresholds[root + node]!);
    total += leaves[leaf + node]!;
  }
  return total;
}

export function treeOutput(tree: Tree, row: Float64Array): number {
  let node = tree;
  while (typeof node !== 'number') node = row[node[0]]! < node[1] ? node[2] : node[3];
  return node;
}

export function standardScores({ centres, scales }: Scaler, row: Float64Array): number[] {
  return centres.map((centre, column) => (row[column]! - centre) / scales[column]!);
}

/** An SVM gives a margin, not a probability. This slope maps a margin of 1 to about 80 %. */
const MARGIN_SLOPE = 1.5;

function scaledLogOdds(model: ScaledDirection, scores: number[]): number {
  if (model.kind === 'gnb') {
    // Summed as logarithms: the package multiplies densities, which underflow on an outlier.
    const logLikelihood = ({ logPrior, means, variances }: Gaussians): number =>
      logPrior -
      sumOver(variances, (each, at) => (scores[at]! - means[at]!) ** 2 / each + Math.log(each)) / 2;
    return logLikelihood(model.rises) - logLikelihood(model.falls);
  }
  if (model.kind === 'mlpc') {
    const input = (weights: number[]): number => sumOver(weights, (weight, at) => weight * scores[at]!);
    return (
      model.bias + sumOver(model.units, (unit) => unit.output * Math.max(0, unit.bias + input(unit.weights)))
    );
  }
  const kernel = (point: number[]): number =>
    Math.exp(-model.gamma * sumOver(point, (value, at) => (value - scores[at]!) ** 2));
  return MARGIN_SLOPE * (model.bias + sumOver(model.vectors, ({ point, weight }) => weight * kernel(point)));
}

function sumOver<Item>(items: Item[], term: (item: Item, index: number) => number): number {
  return items.reduce((total, item, index) => total + term(item, index), 0);
}
