import { calibratedScore, newCalibration } from '../../../core/calibrator.js';
import { clamp } from '../../../core/statistics.js';
import { fitRidge } from '../../ridge.js';
import type { Parameters } from '../algorithms/specs.js';
import { atMost, type Example, splitByTime, stratifiedSample, type TrainingContext } from '../examples.js';
import { type Column, columnsOf } from '../features/features.js';
import { type Booster, boosterOutput, type Levels, type Linear, linearOutput } from '../model.js';
import { logisticLoss, type Loss, quantileLoss } from './losses.js';
import { addTree, type Binned, binned, growTree, type Split } from './trees.js';

const QUANTILES = { low: 0.1, median: 0.5, high: 0.9 };
/** What a model's trees may split on, of the other resources. Of its own they see everything. */
const SHARED_KINDS: Column['kind'][] = ['value', 'odds', 'phaseAge'];

/** The linear part has only about a dozen weights, so more rows would not change them. */
const MOST_LINEAR_ROWS = 2000;
const RIDGE_PENALTY = 5;
/** Each tree sees this share of the rows and of the features: quicker, and less prone to learn noise. */
const ROW_SHARE = 0.4;
const FEATURE_SHARE = 0.3;
/** Up to this many rows, every tree sees them all. */
const FEW_ROWS = 500;

const TRAINING_SHARE = 0.7;
const LEAST_TRAINING_ROWS = 40;
/** The held-out rows may be untypical, so a penalty of this weight for each row pulls the scale towards 1. */
const PRIOR_WEIGHT = 0.05;
const SCALE = { least: 0.2, most: 1.5 };
const MOST_WIDENING = 2;

/**
 * Models of the log odds of a rise and, if asked for, of the levels. A model is overconfident on the rows that it was
 * trained on. So a second one is trained on the earlier rows, and its errors on the later ones correct the first.
 */
export async function trainBoosted(
  examples: Example[],
  parameters: Parameters,
  context: TrainingContext,
  withLevels: boolean,
): Promise<{ booster: Booster; levels?: Levels }> {
  const columns = columnsOf(context.layout);
  const columnsWhere = (test: (own: boolean, kind: Column['kind']) => boolean): number[] =>
    columns.flatMap(({ resource, kind, horizon }, index) => {
      const own = resource === context.resource;
      return (horizon === undefined || (own && horizon === context.horizon)) && test(own, kind) ? index : [];
    });
  const treeColumns = columnsWhere((own, kind) => own || SHARED_KINDS.includes(kind));
  const data = await binned(examples, parameters.trees! > 0 ? treeColumns : [], context.pause);

  /** The linear part combines the columns that each estimate the same thing by themselves. */
  const fit = async (rows: Example[], target: 'odds' | keyof typeof QUANTILES): Promise<Booster> => {
    const lossOf = (some: Example[]): Loss =>
      target === 'odds' ? logisticLoss(some) : quantileLoss(some, QUANTILES[target]);
    const estimates = columnsWhere(
      (own, kind) => own && (kind === target || (kind === 'median' && target !== 'odds')),
    );
    const few = atMost(MOST_LINEAR_ROWS, rows, context.random);
    const start = fitLinear(few, estimates, lossOf(few));
    await context.pause();
    return boost(rows, data, start, lossOf(rows), parameters, context);
  };
  const fitLevels = async (rows: Example[]): Promise<Levels> => ({
    low: await fit(rows, 'low'),
    median: await fit(rows, 'median'),
    high: await fit(rows, 'high'),
    widening: 1,
  });

  const booster = await fit(examples, 'odds');
  const levels = withLevels ? await fitLevels(examples) : undefined;
  const firstTested = Math.floor(TRAINING_SHARE * examples.length);
  const { train, test } = splitByTime(examples, context.horizon, firstTested);
  if (train.length >= LEAST_TRAINING_ROWS) {
    scaleBooster(booster, logOddsScale(test, await fit(train, 'odds')));
    if (levels) levels.widening = rangeScale(test, await fitLevels(train));
  }
  return { booster, levels };
}

function fitLinear(examples: Example[], columns: number[], { unit, steps, derive }: Loss): Linear {
  const inputs = columns.map((column) => new Float64Array(examples.map(({ features }) => features[column]!)));
  const constant = new Float64Array(examples.length).fill(unit);
  const [bias, ...weights] = fitRidge([constant, ...inputs], derive, RIDGE_PENALTY * unit, steps);
  return { bias: bias! * unit, columns, weights };
}

/** Stochastic gradient boosting (Friedman, 2002) from a linear model. `data` begins with the examples. */
async function boost(
  examples: Example[],
  data: Binned,
  start: Linear,
  loss: Loss,
  { trees, depth, learningRate }: Parameters,
  { random, pause }: TrainingContext,
): Promise<Booster> {
  const scores = new Float64Array(examples.map(({ features }) => linearOutput(start, features)));
  const features = Int32Array.from(data.columns.keys());
  const treeRows = Math.max(FEW_ROWS, Math.ceil(ROW_SHARE * scores.length));
  const splits: Split[] = [];
  const leaves: number[] = [];
  for (let count = 0; count < trees!; count++) {
    const rows = stratifiedSample(scores.length, treeRows, random);
    const some = random.shuffle(features).subarray(0, Math.ceil(FEATURE_SHARE * features.length));
    const tree = growTree(data, loss.derive(scores).slopes, rows, some, depth!);
    const outputs = tree.leaves.map((members) => learningRate! * loss.bestShift(members, scores));
    addTree(data, tree.splits, outputs, scores);
    splits.push(...tree.splits);
    leaves.push(...outputs);
    await pause();
  }
  return {
    ...start,
    depth: depth!,
    splits: Uint16Array.from(splits, ({ feature }) => data.columns[feature]!),
    thresholds: Float32Array.from(splits, ({ feature, bin }) => data.edges[feature]![bin]!),
    leaves: Float32Array.from(leaves),
  };
}

function scaleBooster(booster: Booster, factor: number): void {
  booster.bias *= factor;
  booster.weights = booster.weights.map((weight) => weight * factor);
  booster.leaves = booster.leaves.map((leaf) => leaf * factor);
}

/** The factor on the log odds that fits unseen rows best (temperature scaling). It never turns a rise into a fall. */
function logOddsScale(examples: Example[], booster: Booster): number {
  const logOdds = new Float64Array(examples.map(({ features }) => boosterOutput(booster, features)));
  const { derive, steps } = logisticLoss(examples);
  const [factor] = fitRidge([logOdds], derive, PRIOR_WEIGHT * examples.length, steps, 1);
  return clamp(factor!, SCALE.least, SCALE.most);
}

/** The factor on the range that would have covered 80 % of unseen rows, within bounds. */
function rangeScale(examples: Example[], { low, median, high }: Levels): number {
  // The calibrator expects the 90 % quantile at this score until it has seen others.
  const unit = calibratedScore(newCalibration(), QUANTILES.high);
  const scores = examples.flatMap(({ features, change }) => {
    const centre = boosterOutput(median, features);
    const reach =
      change > centre ? boosterOutput(high, features) - centre : centre - boosterOutput(low, features);
    const score = unit * Math.min(Math.abs(change - centre) / Math.max(0, reach) || 0, 2 * MOST_WIDENING);
    // One factor serves both sides, so each miss counts for both.
    return [score, -score];
  });
  return clamp(calibratedScore(newCalibration(scores), QUANTILES.high) / unit, 1, MOST_WIDENING);
}
