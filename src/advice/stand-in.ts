import type { Prediction } from '../model/prediction.js';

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
