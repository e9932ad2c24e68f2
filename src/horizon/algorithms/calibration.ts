import { clamp, selectInPlace } from '../../core/statistics.js';
import { type Booster, boosterOutput } from '../boosting/booster.js';
import { sigmoid } from '../boosting/losses.js';
import type { Levels } from '../model.js';
import { type Problem, splitByTime } from '../table.js';

const REHEARSAL_SHARE = 0.7;
const LEAST_REHEARSAL_ROWS = 40;
const COVERAGE = 0.8;
/** One stretch of rows can be unlike the rest, so its say is limited. */
const PRIOR_WEIGHT = 0.05;
const MOST_WIDENING = 2;

/**
 * A model is too sure of itself on the rows it learnt from. So a second one is trained on the earlier rows, and
 * its errors on the later ones correct the first. Undefined when there are too few rows to spare.
 */
export function rehearsalOf(problem: Problem): { train: Problem; test: Problem } | undefined {
  const count = problem.rows.length;
  const split = splitByTime(problem, Math.floor(REHEARSAL_SHARE * count), count);
  return split.train.rows.length >= LEAST_REHEARSAL_ROWS ? split : undefined;
}

/** The factor on the log odds that fits unseen rows best (temperature scaling), drawn towards 1. No answer changes side. */
export function confidenceOn({ table, rows, changes }: Problem, booster: Booster): number {
  const margins = new Float64Array(rows.length).map(
    (_, index) =>
      (changes[rows[index]!]! >= 0 ? 1 : -1) *
      boosterOutput(booster, table.values, rows[index]! * table.layout.width),
  );
  const prior = PRIOR_WEIGHT * rows.length;
  // The loss is convex, so its slope crosses zero once.
  let [low, high] = [0.2, 1.5];
  while (high - low > 0.01) {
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
export function wideningOn({ table, rows, changes }: Problem, { low, median, high }: Levels): number {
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
