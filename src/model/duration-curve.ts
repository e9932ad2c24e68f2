import type { Prediction } from './prediction.js';
import type { TimeLeft } from './time-left.js';
import { logOddsOf, SCORE_OF_95 } from '../core/distribution.js';
import { clamp, sum } from '../core/statistics.js';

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

export function curveOfScores(at: (score: number) => number): DurationCurve {
  const curve = curveOf(1, at);
  return { ...curve, mean: 1 / curve.toMean, toMean: 1 };
}

export function curveOfPrediction(prediction: Prediction): DurationCurve {
  return curveOf(prediction.mean, (score) => prediction.secondsAtOdds(logOddsOf(score)));
}

export function curveOfTimeLeft({ seconds, mean, low, high }: TimeLeft): DurationCurve {
  return curveOf(mean, (score) =>
    Math.max(0, seconds + (score / SCORE_OF_95) * (score < 0 ? seconds - low : high - seconds)),
  );
}

function curveOf(mean: number, at: (score: number) => number): DurationCurve {
  const seconds = SCORES.map(at);
  const ownMean = sum(seconds.map((value, index) => value * DENSITIES[index]!)) / sum(DENSITIES);
  return { mean, seconds, toMean: ownMean > 0 ? mean / ownMean : 1 };
}

export function secondsAt({ seconds }: DurationCurve, score: number): number {
  const place = (score + WIDEST_SCORE) * POINTS_PER_SCORE;
  if (place <= 0) return seconds[0]!;
  if (place >= seconds.length - 1) return seconds[seconds.length - 1]!;
  const below = Math.floor(place);
  return seconds[below]! + (place - below) * (seconds[below + 1]! - seconds[below]!);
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
  const { seconds } = curve;
  const above = seconds.findIndex((each) => each > value);
  const [least, most, perLog] = [seconds[0]!, seconds.at(-1)!, scorePerLog(curve)];
  if (above < 0) return WIDEST_SCORE + perLog * Math.log(value / most);
  if (above === 0) return -WIDEST_SCORE + perLog * Math.log(value / least);
  return (
    SCORES[above]! - (seconds[above]! - value) / (seconds[above]! - seconds[above - 1]!) / POINTS_PER_SCORE
  );
}

/** The mean when the score is normal round `centre`, by three-point Gauss–Hermite quadrature. */
export function meanAround(curve: DurationCurve, centre: number, deviation: number): number {
  const reach = Math.sqrt(3) * deviation;
  return (
    (secondsAt(curve, centre - reach) + 4 * secondsAt(curve, centre) + secondsAt(curve, centre + reach)) / 6
  );
}
