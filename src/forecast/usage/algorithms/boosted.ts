import { boost } from '../boosting/boost.js';
import { type Booster, boosterOutput, scaleBooster } from '../boosting/booster.js';
import { logisticStart, quantileStart } from '../boosting/linear.js';
import { logisticLoss, quantileLoss, sigmoid } from '../boosting/losses.js';
import { calibratedScore, newCalibration } from '../../../core/calibrator.js';
import { clamp } from '../../../core/statistics.js';
import { CYCLE, LONG_WINDOW, RICH_WIDTH, SHORT_WINDOW, STATE, WINDOW, WINDOWS } from '../features/layout.js';
import type { Direction, Levels } from '../model.js';
import { type Dataset, labelsOf, splitByTime, type TrainingContext } from '../table.js';
import type { Parameters } from './specs.js';

const QUANTILES = { low: 0.1, median: 0.5, high: 0.9 } as const;

export async function train(
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Direction> {
  const booster = await directionBooster(dataset, parameters, context);
  const holdout = holdoutOf(dataset);
  if (!holdout) return { kind: 'boosted', booster };
  const scale = logOddsScale(holdout.test, await directionBooster(holdout.train, parameters, context));
  return { kind: 'boosted', booster: scaleBooster(booster, scale) };
}

export async function trainLevels(
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Levels> {
  const levels = await levelBoosters(dataset, parameters, context);
  const holdout = holdoutOf(dataset);
  if (!holdout) return levels;
  return {
    ...levels,
    widening: rangeScale(holdout.test, await levelBoosters(holdout.train, parameters, context)),
  };
}

async function directionBooster(
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Booster> {
  const start = await logisticStart(dataset, oddsColumns(dataset), context);
  return boost(dataset, treeColumns(dataset), start, logisticLoss(labelsOf(dataset)), parameters, context);
}

async function levelBoosters(
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Levels> {
  const targets = new Float64Array(dataset.rows.length).map(
    (_, index) => dataset.changes[dataset.rows[index]!]!,
  );
  const fit = async (name: keyof typeof QUANTILES): Promise<Booster> => {
    const start = await quantileStart(dataset, levelColumns(dataset, name), QUANTILES[name], context);
    return boost(
      dataset,
      treeColumns(dataset),
      start,
      quantileLoss(targets, QUANTILES[name]),
      parameters,
      context,
    );
  };
  return { low: await fit('low'), median: await fit('median'), high: await fit('high'), widening: 1 };
}

function range(start: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => start + index);
}

function windowColumns({ table, resource }: Dataset, column: number): number[] {
  return WINDOWS.map((_, window) => table.layout.window(resource, window) + column);
}

function cycleColumns({ table: { layout }, resource, horizon }: Dataset, columns: number[]): number[] {
  return layout.shapes[resource]!.periods.flatMap((_, period) =>
    columns.map((column) => layout.cycle(resource, horizon, period) + column),
  );
}

/** What trees may split on: everything about the resource itself, and a few features of each other resource. */
function treeColumns(dataset: Dataset): number[] {
  const { layout } = dataset.table;
  const ofResources = layout.shapes.flatMap((_, resource) =>
    resource === dataset.resource
      ? [...range(layout.value(resource), layout.lags + 1), ...range(layout.window(resource, 0), RICH_WIDTH)]
      : [
          ...range(layout.value(resource), 2),
          layout.window(resource, SHORT_WINDOW) + WINDOW.odds,
          layout.window(resource, LONG_WINDOW) + WINDOW.odds,
          layout.state(resource) + STATE.phaseAge,
        ],
  );
  return [...ofResources, ...cycleColumns(dataset, range(0, CYCLE.width))];
}

/** Columns that are each an estimate of the log odds of a rise. */
function oddsColumns(dataset: Dataset): number[] {
  return [
    ...windowColumns(dataset, WINDOW.odds),
    ...cycleColumns(dataset, [CYCLE.odds, CYCLE.nearOdds, CYCLE.changeOdds]),
  ];
}

/** Columns that are each an estimate of a quantile of the change. */
function levelColumns(dataset: Dataset, quantile: 'low' | 'median' | 'high'): number[] {
  const central = [
    ...windowColumns(dataset, WINDOW.median),
    ...cycleColumns(dataset, [CYCLE.median, CYCLE.latest, CYCLE.change]),
  ];
  return quantile === 'median' ? central : [...central, ...windowColumns(dataset, WINDOW[quantile])];
}

const TRAINING_SHARE = 0.7;
const LEAST_TRAINING_ROWS = 40;
/** The held-out rows may be untypical, so a penalty of this weight for each row pulls the scale towards 1. */
const PRIOR_WEIGHT = 0.05;
const SCALE = { least: 0.2, most: 1.5, tolerance: 0.01 };
const MOST_WIDENING = 2;

/**
 * A model is overconfident on the rows that it was trained on. So a second one is trained on the earlier rows, and
 * its errors on the later ones correct the first. Undefined when there are too few rows to hold some out.
 */
function holdoutOf(dataset: Dataset): { train: Dataset; test: Dataset } | undefined {
  const count = dataset.rows.length;
  const split = splitByTime(dataset, Math.floor(TRAINING_SHARE * count), count);
  return split.train.rows.length >= LEAST_TRAINING_ROWS ? split : undefined;
}

/** The factor on the log odds that fits unseen rows best (temperature scaling). It never turns a rise into a fall. */
function logOddsScale({ table, rows, changes }: Dataset, booster: Booster): number {
  const margins = new Float64Array(rows.length).map(
    (_, index) =>
      (changes[rows[index]!]! >= 0 ? 1 : -1) *
      boosterOutput(booster, table.values, rows[index]! * table.layout.width),
  );
  const prior = PRIOR_WEIGHT * rows.length;
  // The loss is convex, so bisection on its slope finds the minimum.
  let [low, high] = [SCALE.least, SCALE.most];
  while (high - low > SCALE.tolerance) {
    const factor = (low + high) / 2;
    const descent = margins.reduce(
      (total, margin) => total + margin * sigmoid(-factor * margin),
      prior * (1 - factor),
    );
    if (descent > 0) low = factor;
    else high = factor;
  }
  return (low + high) / 2;
}

/** The factor on the range that would have covered 80 % of unseen rows, within bounds. */
function rangeScale({ table, rows, changes }: Dataset, { low, median, high }: Levels): number {
  // The calibrator expects the 90 % quantile at this score until it has seen others.
  const unit = calibratedScore(newCalibration(), QUANTILES.high);
  const scores = [...rows].flatMap((row) => {
    const output = (booster: Booster): number =>
      boosterOutput(booster, table.values, row * table.layout.width);
    const centre = output(median);
    const miss = changes[row]! - centre;
    const reach = Math.max(0, miss > 0 ? output(high) - centre : centre - output(low));
    const score = unit * Math.min(Math.abs(miss) / reach || 0, 2 * MOST_WIDENING);
    // One factor serves both sides, so each miss counts for both.
    return [score, -score];
  });
  return clamp(calibratedScore(newCalibration(scores), QUANTILES.high) / unit, 1, MOST_WIDENING);
}
