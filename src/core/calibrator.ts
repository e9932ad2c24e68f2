// Adaptive conformal prediction (Gibbs and Candès, 2021). A forecaster scores each outcome against what it had said:
// the error, divided by the mean size of error that it expected. The quantiles of recent scores then give its next
// range, as `estimate + expectedError * calibratedScore(calibration, q)`.
import { type Check, checkFinite } from './checks.js';
import { logit } from './distribution.js';
import { fields, list, where } from './shapes.js';
import { clamp, quantileOfSorted } from './statistics.js';

/** A forecaster's recent scores. It is plain JSON. */
export interface Calibration {
  /** Oldest first, and in rising order. */
  recent: number[];
  sorted: number[];
  /** The log of a factor on every quantile, which is steered so that one score in ten falls outside the 90 % range. */
  stretch: number;
}

export const CALIBRATION: Check<Calibration> = where(
  fields({ recent: list(checkFinite), sorted: list(checkFinite), stretch: checkFinite }),
  'two lists of one length',
  ({ recent, sorted }) => recent.length === sorted.length,
);

/** The log odds of a logistic distribution per unit of its mean absolute value. */
export const LOG_ODDS_PER_SCORE = 2 * Math.LN2;

const WINDOW = 200;
/** Until there are scores, they are taken to be logistic with a mean size of 1. That belief counts as this many. */
const PRIOR_SCORES = 8;
const OUTSIDE_SHARE = 0.1;
const STRETCH_RATE = 0.05;
const MOST_STRETCH = 0.5;
const LARGEST_SCORE = 50;

/** `scores` are any number that were measured in one go, as on held-out data (split conformal prediction). */
export function newCalibration(scores: Iterable<number> = []): Calibration {
  const recent = [...scores];
  return { recent, sorted: [...Float64Array.from(recent).sort()], stretch: 0 };
}

/** Adds the score of a forecast that was made before its outcome was known. The latest 200 are kept. */
export function addScore(calibration: Calibration, score: number): void {
  const { recent, sorted } = calibration;
  const outside =
    score < Math.min(0, calibratedScore(calibration, OUTSIDE_SHARE / 2)) ||
    score > Math.max(0, calibratedScore(calibration, 1 - OUTSIDE_SHARE / 2));
  const stretch = calibration.stretch + STRETCH_RATE * (Number(outside) - OUTSIDE_SHARE);
  calibration.stretch = clamp(stretch, -MOST_STRETCH, MOST_STRETCH);

  // Four decimals keep snapshots short. Adding 0 turns −0 into 0, as JSON does.
  const kept = Math.round(clamp(score, -LARGEST_SCORE, LARGEST_SCORE) * 1e4) / 1e4 + 0;
  recent.push(kept);
  // The new score takes the place of the oldest, and moves from there to where it belongs.
  let place = recent.length > WINDOW ? Math.max(0, sorted.indexOf(recent.shift()!)) : sorted.length;
  for (; place > 0 && sorted[place - 1]! > kept; place--) sorted[place] = sorted[place - 1]!;
  for (; place < sorted.length - 1 && sorted[place + 1]! < kept; place++) sorted[place] = sorted[place + 1]!;
  sorted[place] = kept;
}

/**
 * The score that the next one stays below with probability `q`, which lies strictly between 0 and 1. The next falls
 * below the k-th of n with probability k / (n + 1), and beyond the extremes the tails are exponential. O(1).
 */
export function calibratedScore({ sorted, stretch }: Calibration, q: number): number {
  const prior = logit(q) / LOG_ODDS_PER_SCORE;
  const known = sorted.length;
  if (known === 0) return prior;
  const edge = 1 / (known + 1);
  const inside = clamp(q, edge, 1 - edge);
  const place = clamp((inside * (known + 1) - 1) / Math.max(known - 1, 1), 0, 1);
  const beyond = inside === q ? 0 : prior - logit(inside) / LOG_ODDS_PER_SCORE;
  const trust = known / (known + PRIOR_SCORES * Math.max(0, 1 - known / WINDOW));
  return Math.exp(stretch) * (prior + trust * (quantileOfSorted(sorted, place) + beyond - prior));
}
