import type { DurationRange } from '../core/distribution.js';
import { checkNonNegative } from '../core/checks.js';
import { clamp } from '../core/statistics.js';
import { checkPrediction, type Prediction } from './prediction.js';

/** What remains of a running job, given that it has not finished yet. No field is ever negative. */
export interface TimeLeft extends DurationRange {
  /** The typical time still to go. */
  seconds: number;
  /** The expected time still to go. */
  mean: number;
  /** The 5 % quantile of the time still to go. */
  low: number;
  /** The 95 % quantile of the time still to go. */
  high: number;
  /** The job has outlasted the predicted range. */
  overdue: boolean;
  /** The share of the work that is done, from 0 to 1. It falls back when a job turns out longer than thought. */
  progress: number;
}

const MEAN_STEPS = 64;

/**
 * The time left of a job that was given `prediction` and is still running after `elapsedSeconds`.
 *
 * @param fresh - A prediction for the whole job under the conditions now. It sets the pace of the work that remains.
 */
export function timeLeft(prediction: Prediction, elapsedSeconds: number, fresh?: Prediction): TimeLeft {
  checkPrediction('prediction', prediction);
  checkNonNegative('elapsedSeconds', elapsedSeconds);
  const pace = fresh === undefined ? 1 : checkPrediction('fresh', fresh).seconds / prediction.seconds;
  // A job that has outlived its limit shows that the limit is not enforced.
  const { limitSeconds } = prediction;
  const untilLimit = elapsedSeconds <= limitSeconds ? limitSeconds - elapsedSeconds : Infinity;
  const paced = (seconds: number): number => Math.min(pace * seconds, untilLimit);

  const remainder = remainderOf(prediction, elapsedSeconds);
  const left = (share: number): number => Math.min(untilLimit, remainder(share));

  // Integrating over the square root of the share takes the pole out of the tail.
  let mean = 0;
  for (let step = 0.5; step < MEAN_STEPS; step++)
    mean += (left((step / MEAN_STEPS) ** 2) * 2 * step) / MEAN_STEPS ** 2;
  const typical = left(1 - clamp(prediction.probabilityWithin(prediction.seconds), 0.05, 0.95));
  return {
    seconds: paced(typical),
    mean: paced(mean),
    low: paced(left(0.95)),
    high: paced(left(0.05)),
    overdue: elapsedSeconds > prediction.high,
    progress: elapsedSeconds === 0 ? 0 : elapsedSeconds / (elapsedSeconds + typical),
  };
}

/** Given that `spent` was not enough, how much more is exceeded with probability `share`. */
export function remainderOf(prediction: Prediction, spent: number): (share: number) => number {
  const logSurvival = spent === 0 ? 0 : -softplus(prediction.oddsAtSeconds(spent));
  return (share) => {
    const logShare = logSurvival + Math.log(share);
    const total = prediction.secondsAtOdds(Math.log(-Math.expm1(logShare)) - logShare);
    return Math.max(total - spent || 0, overrunLeft(spent - prediction.high, share));
  };
}

/**
 * Far past its range a job is no longer like the runs behind the prediction. All that is known then is that the
 * longer an overrun has lasted, the longer it tends to go on: a Pareto law of index 2.
 */
export function overrunLeft(overrun: number, share: number): number {
  return Math.max(0, overrun) * (share ** -0.5 - 1);
}

function softplus(value: number): number {
  return Math.max(value, 0) + Math.log1p(Math.exp(-Math.abs(value)));
}
