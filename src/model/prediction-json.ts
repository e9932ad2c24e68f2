import type { DurationRange } from '../core/distribution.js';
import { checkCount, checkNonNegative, checkPositive } from '../core/checks.js';
import { fields, list, optional, where } from '../core/shapes.js';

/** How a job's runs swing as neighbours come and go. It tells of runs that start well after the next one. */
export interface Swings {
  /** The mean seconds that they come back to. */
  mean: number;
  /** The standard deviation of the swings, in log time. */
  spread: number;
  /** About how many runs a swing has still to go. */
  runs: number;
}

/** The JSON form of a {@link Prediction}. */
export interface PredictionJSON extends DurationRange {
  format: 'forerun-prediction';
  version: 1;
  seconds: number;
  mean: number;
  low: number;
  high: number;
  runs: number;
  /** The 1, 10, 25, 50, 75, 90 and 99 % quantiles in seconds. */
  quantiles: number[];
  /** Absent where runs are not known to swing round a level. */
  swings?: Swings;
  /** The time limit, which no quantile exceeds. */
  limitSeconds?: number;
  /** As {@link Prediction.borrowed}. */
  borrowed?: { jobs: number; runs: number };
}

export const SWINGS = fields<Swings>({ mean: checkPositive, spread: checkNonNegative, runs: checkPositive });

export const PREDICTION_JSON = where(
  fields({
    seconds: checkPositive,
    mean: checkPositive,
    low: checkPositive,
    high: checkPositive,
    runs: checkCount,
    quantiles: list(checkPositive, 7),
    swings: optional(SWINGS),
    limitSeconds: optional(checkPositive),
    borrowed: optional(fields({ jobs: checkCount, runs: checkCount })),
  }),
  'quantiles in rising order',
  (json) =>
    json.low <= json.seconds &&
    json.seconds <= json.high &&
    json.quantiles.at(-1)! <= (json.limitSeconds ?? Infinity) &&
    knotsOf(json).every((knot, index, knots) => index === 0 || knot >= knots[index - 1]!),
);

/** All nine quantiles of a stored prediction, in rising order. */
export function knotsOf(json: Pick<PredictionJSON, 'low' | 'high' | 'quantiles'>): number[] {
  const { low, high, quantiles: q } = json;
  return [q[0]!, low, q[1]!, q[2]!, q[3]!, q[4]!, q[5]!, high, q[6]!];
}
