import { invalid } from '../../check.js';
import type { Prediction } from '../../runtime/prediction.js';

export function checkProbability(name: string, value: unknown): number {
  if (typeof value === 'number' && value > 0 && value < 1) return value;
  throw invalid(name, 'a number above 0 and below 1', value);
}

/** What stands in for a job that has no prediction: the known one with the middle mean. */
export function standIn(
  jobs: readonly { prediction?: Prediction; count?: number }[],
): Prediction | undefined {
  const known = jobs
    .flatMap(({ prediction, count = 1 }) => (prediction ? [{ prediction, count }] : []))
    .sort((one, other) => other.prediction.mean - one.prediction.mean);
  let left = known.reduce((total, { count }) => total + count, 0) / 2;
  return known.find(({ count }) => (left -= count) <= 0)?.prediction;
}
