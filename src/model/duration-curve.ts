import type { Prediction } from './prediction.js';
import type { TimeLeft } from './time-left.js';
import { logOddsOf, SCORE_OF_95 } from '../core/distribution.js';
import { clamp, dot, quantileOfSorted, sum } from '../core/statistics.js';
import { interpolate } from './log-quantiles.js';

/** A duration as a function of a standard normal score, which is how durations are made to move together. */
export interface DurationCurve {
  mean: number;
  /** The seconds at each of `SCORES`. */
  seconds: number[];
  /** What makes the curve's own mean equal to `mean`. */
  toMean: number;
}

const WIDEST_SCORE = 3.5;
const POINTS_PER_SCORE = 6;
const LEAST_LOG_WIDTH = 2;
const SCORES = Array.from(
  { length: 2 * WIDEST_SCORE * POINTS_PER_SCORE + 1 },
  (_, index) => index / POINTS_PER_SCORE - WIDEST_SCORE,
);
const DENSITIES = SCORES.map((score) => Math.exp((-score * score) / 2));

export function curveOfPrediction(prediction: Prediction): DurationCurve {
  return curveOf(prediction.mean, (score) => prediction.secondsAtOdds(logOddsOf(score)));
}

export function curveOfTimeLeft({ seconds, mean, low, high }: TimeLeft): DurationCurve {
  return curveOf(mean, (score) =>
    Math.max(0, seconds + (score / SCORE_OF_95) * (score < 0 ? seconds - low : high - seconds)),
  );
}

export function curveOf(mean: number, at: (score: number) => number): DurationCurve {
  const seconds = SCORES.map(at);
  const ownMean = dot(seconds, DENSITIES) / sum(DENSITIES);
  return { mean, seconds, toMean: ownMean > 0 ? mean / ownMean : 1 };
}

export function secondsAt({ seconds }: DurationCurve, score: number): number {
  return quantileOfSorted(seconds, clamp(0.5 + score / (2 * WIDEST_SCORE), 0, 1));
}

/** Past a curve's ends, the score goes on growing with log time at its mean rate. */
function scorePerLog({ seconds }: DurationCurve): number {
  return (2 * WIDEST_SCORE) / Math.max(Math.log(seconds.at(-1)! / seconds[0]!), LEAST_LOG_WIDTH);
}

/** As {@link secondsAt}, but it goes on past the curve's ends. */
export function secondsBeyond(curve: DurationCurve, score: number): number {
  const excess = score - clamp(score, -WIDEST_SCORE, WIDEST_SCORE);
  return secondsAt(curve, score) * Math.exp(excess / scorePerLog(curve));
}

/** The inverse of {@link secondsBeyond}. */
export function scoreAt(curve: DurationCurve, value: number): number {
  const inside = clamp(value, curve.seconds[0]!, curve.seconds.at(-1)!);
  return interpolate(curve.seconds, SCORES, inside, 0) + scorePerLog(curve) * Math.log(value / inside);
}

/** The mean when the score is normal round `centre`, by three-point Gauss–Hermite quadrature. */
export function meanAround(curve: DurationCurve, centre: number, deviation: number): number {
  const reach = Math.sqrt(3) * deviation;
  return (
    (secondsAt(curve, centre - reach) + 4 * secondsAt(curve, centre) + secondsAt(curve, centre + reach)) / 6
  );
}
