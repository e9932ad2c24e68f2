import type { Prediction } from '../model/prediction.js';

/** How runs further down a queue differ from the next one, for which their prediction was made. */
export interface Drift {
  /** Their mean over the prediction's. */
  ratio: number;
  /** The standard deviation, in log time, of a further swing that all such runs on a host share. */
  doubt: number;
}

/** The distance from the 5 % to the 95 % quantile of a standard normal. */
const RANGE_SCORES = 3.29;

/**
 * For `count` like runs that start after `place` others. Present conditions fade exponentially, so the mean goes back
 * to the usual one, and the doubt grows to the usual swing, less the part that `correlation` accounts for already.
 */
export function driftOf(
  { swings, mean, low, high }: Prediction,
  place: number,
  count: number,
  correlation = 0,
): Drift {
  if (!swings) return { ratio: 1, doubt: 0 };
  const { runs, spread } = swings;
  const left = (Math.exp(-place / runs) * Math.expm1(-count / runs)) / (count * Math.expm1(-1 / runs));
  const shared = correlation * (Math.log(high / low) / RANGE_SCORES) ** 2;
  return {
    ratio: left + ((1 - left) * swings.mean) / mean,
    doubt: Math.sqrt(Math.max(0, 1 - left ** 2) * Math.max(0, spread ** 2 - shared)),
  };
}
