import { clamp, selectInPlace } from '../../../core/statistics.js';
import { type Booster, boosterOutput } from '../boosting/booster.js';
import { sigmoid } from '../boosting/losses.js';
import type { Levels } from '../model.js';
import { type Dataset, splitByTime } from '../table.js';

const TRAINING_SHARE = 0.7;
const LEAST_TRAINING_ROWS = 40;
const COVERAGE = 0.8;
/** The held-out rows may be untypical, so a penalty of this weight for each row pulls the scale towards 1. */
const PRIOR_WEIGHT = 0.05;
const SCALE = { least: 0.2, most: 1.5, tolerance: 0.01 };
const MOST_WIDENING = 2;

/**
 * A model is overconfident on the rows that it was trained on. So a second one is trained on the earlier rows, and
 * its errors on the later ones correct the first. Undefined when there are too few rows to hold some out.
 */
export function holdoutOf(dataset: Dataset): { train: Dataset; test: Dataset } | undefined {
  const count = dataset.rows.length;
  const split = splitByTime(dataset, Math.floor(TRAINING_SHARE * count), count);
  return split.train.rows.length >= LEAST_TRAINING_ROWS ? split : undefined;
}

/** The factor on the log odds that fits unseen rows best (temperature scaling). It never turns a rise into a fall. */
export function logOddsScale({ table, rows, changes }: Dataset, booster: Booster): number {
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

/** The factor on the range that would have covered 80 % of unseen rows (split conformal prediction), within bounds. */
export function rangeScale({ table, rows, changes }: Dataset, { low, median, high }: Levels): number {
  const needed = new Float64Array(rows.length).map((_, index) => {
    const row = rows[index]!;
    const output = (booster: Booster): number =>
      boosterOutput(booster, table.values, row * table.layout.width);
    const centre = output(median);
    const miss = changes[row]! - centre;
    return miss === 0
      ? 0
      : Math.abs(miss) / Math.max(0, miss > 0 ? output(high) - centre : centre - output(low));
  });
  return clamp(selectInPlace(needed, needed.length, Math.floor(COVERAGE * rows.length)), 1, MOST_WIDENING);
}
