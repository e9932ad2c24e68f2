// Arithmetic on distributions, each given by its log seconds at the probabilities that a Prediction keeps.
import { clamp, mean } from '../../../core/statistics.js';
import { LEVELS, LOGITS, MIDDLE, Prediction } from '../../prediction.js';
import type { Neighbour } from './neighbours.js';

export type LogQuantiles = readonly number[];

export const LOW = LEVELS.indexOf(0.05);
export const HIGH = LEVELS.indexOf(0.95);

/** Standard deviations per unit of log odds, in the logistic law that is nearest to the normal one. */
const DEVIATIONS_PER_LOGIT = 0.6;
/** Keeps every time a positive, finite number. */
const LARGEST_LOG = 690;
/** The median of neighbours is the mean of these quantiles, so that it does not jump between two clusters. */
const CENTRAL_LEVELS = [0.4, 0.5, 0.6];

export function secondsOf(logSeconds: number): number {
  return Math.exp(clamp(logSeconds, -LARGEST_LOG, LARGEST_LOG));
}

export function logQuantilesOf(prediction: Prediction): LogQuantiles {
  return LOGITS.map((odds) => Math.log(prediction.secondsAtOdds(odds)));
}

/** Weighted quantiles, interpolated between the middles of the weights. `neighbours` has the quickest first. */
export function logQuantilesAmong(neighbours: readonly Neighbour[]): LogQuantiles {
  // The weight below the middle of neighbour `next`. The levels are asked for in rising order.
  let [next, middle] = [0, neighbours[0]!.weight / 2];
  const stepTo = (index: number): number => (neighbours[index - 1]!.weight + neighbours[index]!.weight) / 2;
  const at = (level: number): number => {
    while (middle < level && next < neighbours.length - 1) middle += stepTo(++next);
    const { logSeconds } = neighbours[next]!;
    if (next === 0 || middle < level) return logSeconds;
    return logSeconds - ((middle - level) / stepTo(next)) * (logSeconds - neighbours[next - 1]!.logSeconds);
  };
  return LEVELS.map((level, index) => (index === MIDDLE ? mean(CENTRAL_LEVELS.map(at)) : at(level)));
}

/** Moved by `shift`, and with an independent error of standard deviation `deviation` added. */
export function widened(logs: LogQuantiles, deviation: number, shift = 0): LogQuantiles {
  const middle = logs[MIDDLE]!;
  return logs.map((log, index) => {
    const added = DEVIATIONS_PER_LOGIT * LOGITS[index]! * deviation;
    return middle + shift + Math.sign(index - MIDDLE) * Math.hypot(log - middle, added);
  });
}

/** The quantile average (Vincent's), with `share` of the way from `from` to `to`. */
export function between(from: LogQuantiles, to: LogQuantiles, share: number): LogQuantiles {
  return from.map((log, index) => log + share * (to[index]! - log));
}

function knotsOf(logs: LogQuantiles): number[] {
  let least = 0;
  // Rounding could leave equal quantiles out of order.
  return logs.map((log) => (least = Math.max(least, secondsOf(log))));
}

/** `typical` is how far the typical time lies from the median, in log time. */
export function predictionOf(logs: LogQuantiles, runs: number, typical = 0): Prediction {
  const knots = knotsOf(logs);
  const seconds = clamp(secondsOf(logs[MIDDLE]! + typical), knots[LOW]!, knots[HIGH]!);
  return Prediction.fromKnots(knots, runs, seconds);
}

/** As {@link widened}, for a whole prediction: its typical time, mean and swings move along. */
export function shifted(
  prediction: Prediction,
  shift: number,
  deviation: number,
  runs = prediction.runs,
): Prediction {
  if (shift === 0 && deviation === 0 && runs === prediction.runs) return prediction;
  const knots = knotsOf(widened(logQuantilesOf(prediction), deviation, shift));
  const moved = (seconds: number, extra = 0): number => secondsOf(Math.log(seconds) + shift + extra);
  const swings = prediction.swings && { ...prediction.swings, mean: moved(prediction.swings.mean) };
  const seconds = clamp(moved(prediction.seconds), knots[LOW]!, knots[HIGH]!);
  const expected = Math.min(moved(prediction.mean, deviation ** 2 / 2), knots.at(-1)!);
  return Prediction.fromKnots(knots, runs, seconds, swings, expected);
}
