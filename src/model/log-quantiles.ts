// Arithmetic on distributions of log time, each given by its quantiles at the probabilities that a Prediction keeps.
import { type Calibration, calibratedScore, LOG_ODDS_PER_SCORE } from '../core/calibrator.js';
import { type WeightedDistribution, weightedQuantiles } from '../core/distribution.js';
import { clamp, mean } from '../core/statistics.js';
import { LEVELS, LOGITS, MIDDLE, Prediction, type Swings } from './prediction.js';
import { secondsOf } from './quantile-curve.js';

export type LogQuantiles = readonly number[];

const LOW = LEVELS.indexOf(0.05);
const HIGH = LEVELS.indexOf(0.95);
const LAST = LEVELS.length - 1;

/** Standard deviations per unit of log odds, in the logistic law that is nearest to the normal one. */
const DEVIATIONS_PER_LOGIT = 0.6;
/** Timers and schedulers jitter, so no range shrinks to a point. */
const LEAST_DEVIATION = 0.001;
/** No doubt spreads a distribution further than this. */
const MOST_DEVIATION = 4;
/** A run further out than these log odds says no more of the range. */
const FURTHEST_LOG_ODDS = 10;
const STEEPEST_TAIL = 0.25;
const CENTRAL_LEVELS = [0.4, 0.5, 0.6];
/** Before any error is known, the 90 % range is about a third to three times the estimate. */
export const FIRST_ERROR = 0.45;
/** In the running mean error, one counts as at most this many times the mean. */
export const GROSS_ERROR = 4;
const ERROR_RATE = 0.03;

/** The running mean of the absolute errors in log time, once the `count`-th has been of this `size`. */
export function meanErrorAfter(error: number, count: number, size: number): number {
  const rate = Math.max(ERROR_RATE, 2 / (count + 4));
  return error + rate * (clamp(size, LEAST_DEVIATION, GROSS_ERROR * error) - error);
}

export function logQuantilesOf(prediction: Prediction): LogQuantiles {
  return LOGITS.map((odds) => Math.log(prediction.secondsAtOdds(odds)));
}

export function logQuantilesAmong({ values, weights }: WeightedDistribution): LogQuantiles {
  const logs = weightedQuantiles(values, weights, LEVELS);
  logs[MIDDLE] = centreOf(values, weights);
  return logs;
}

/** The median as the mean of three central quantiles, which is steadier than the middle one alone. */
export function centreOf(values: readonly number[], weights: readonly number[]): number {
  return mean(weightedQuantiles(values, weights, CENTRAL_LEVELS));
}

/** Moved by `shift`, and with an independent error of standard deviation `deviation` added. */
export function widened(logs: LogQuantiles, deviation: number, shift = 0): LogQuantiles {
  const middle = logs[MIDDLE]!;
  const perLogit = DEVIATIONS_PER_LOGIT * clamp(deviation, LEAST_DEVIATION, MOST_DEVIATION);
  return logs.map((log, index) => {
    const reach = Math.sqrt((log - middle) ** 2 + (perLogit * LOGITS[index]!) ** 2);
    return middle + shift + Math.sign(index - MIDDLE) * reach;
  });
}

/** The piecewise linear function through rising `xs` and their `ys`. Beyond the ends it goes on at `slope`. */
export function interpolate(xs: readonly number[], ys: readonly number[], x: number, slope: number): number {
  const from = xs.findLastIndex((each) => each <= x);
  const anchor = Math.max(from, 0);
  const isInside = from >= 0 && from < xs.length - 1;
  const rise = isInside ? (ys[from + 1]! - ys[from]!) / (xs[from + 1]! - xs[from]!) : slope;
  return ys[anchor]! + (rise * (x - xs[anchor]!) || 0);
}

/**
 * Log time per unit of log odds beyond the outermost quantiles. It follows the middle of the distribution, since the last
 * piece may be flat, or span the gap to a rare second mode.
 */
function tailSlope(logs: LogQuantiles): number {
  return Math.min(
    (logs[MIDDLE + 1]! - logs[MIDDLE - 1]!) / (LOGITS[MIDDLE + 1]! - LOGITS[MIDDLE - 1]!),
    STEEPEST_TAIL,
  );
}

/** Where a run fell in a distribution, as a score for the calibrator: its log odds, scaled to a mean size of 1. */
export function scoreIn(logs: LogQuantiles, log: number): number {
  const logOdds = interpolate(logs, LOGITS, log, 1 / tailSlope(logs));
  return clamp(logOdds, -FURTHEST_LOG_ODDS, FURTHEST_LOG_ODDS) / LOG_ODDS_PER_SCORE;
}

/** Each quantile moves to where runs have really fallen in such distributions (Kuleshov et al., 2018). The median stays. */
export function calibrated(logs: LogQuantiles, calibration: Calibration): number[] {
  return LEVELS.map((level, index) => {
    const wanted = index === MIDDLE ? 0 : LOG_ODDS_PER_SCORE * calibratedScore(calibration, level);
    // A quantile keeps to its side, and goes at most half way to the median.
    const logOdds =
      index < MIDDLE ? Math.min(wanted, LOGITS[index]! / 2) : Math.max(wanted, LOGITS[index]! / 2);
    return interpolate(LOGITS, logs, logOdds, tailSlope(logs));
  });
}

/** `typical` and `mean` are logs too. Both are held within the distribution. */
export function predictionOf(
  logs: LogQuantiles,
  runs: number,
  { typical = logs[MIDDLE]!, mean, swings }: { typical?: number; mean?: number; swings?: Swings } = {},
): Prediction {
  let least = 0;
  // Rounding could leave equal quantiles out of order.
  const knots = logs.map((log) => (least = Math.max(least, secondsOf(log))));
  const seconds = clamp(secondsOf(typical), knots[LOW]!, knots[HIGH]!);
  const expected = mean === undefined ? undefined : clamp(secondsOf(mean), knots[0]!, knots[LAST]!);
  return Prediction.fromKnots(knots, runs, seconds, swings, expected);
}

/** As {@link widened}, for a whole prediction: its typical time, mean and swings move along. */
export function shifted(prediction: Prediction, shift: number, deviation: number): Prediction {
  const { seconds, mean, swings, runs } = prediction;
  return predictionOf(widened(logQuantilesOf(prediction), deviation, shift), runs, {
    typical: Math.log(seconds) + shift,
    mean: Math.log(mean) + shift + deviation ** 2 / 2,
    swings: swings && { ...swings, mean: secondsOf(Math.log(swings.mean) + shift) },
  });
}
