import { dot, filled } from '../../core/statistics.js';

/** A normal belief about a few numbers. `covariance` holds its rows one after another. */
export interface Belief {
  mean: number[];
  covariance: number[];
}

/** A belief, and how much each of its numbers adds to an observation. */
export type Term = readonly [belief: Belief, loadings: readonly number[]];

export function independent(mean: readonly number[], deviations: readonly number[]): Belief {
  const covariance = new Array<number>(deviations.length ** 2).fill(0);
  deviations.forEach((deviation, row) => (covariance[row * (deviations.length + 1)] = deviation ** 2));
  return { mean: [...mean], covariance };
}

export function meanOf([{ mean }, loadings]: Term): number {
  return dot(mean, loadings);
}

export function varianceOf([{ covariance }, loadings]: Term): number {
  const count = loadings.length;
  let total = 0;
  for (let row = 0; row < count; row++) {
    if (loadings[row] === 0) continue;
    for (let column = 0; column < count; column++)
      total += loadings[row]! * covariance[row * count + column]! * loadings[column]!;
  }
  return Math.max(0, total);
}

/**
 * The Kalman update of one term of a sum, given the whole sum's `error` and its `variance`. Covariance between terms
 * is dropped (assumed-density filtering), so the cost does not grow with their number.
 */
export function update([{ mean, covariance }, loadings]: Term, error: number, variance: number): void {
  const count = mean.length;
  const shared = filled(count);
  for (let row = 0; row < count; row++) {
    const loading = loadings[row]!;
    if (loading === 0) continue;
    for (let column = 0; column < count; column++)
      shared[column]! += covariance[row * count + column]! * loading;
  }
  for (let row = 0; row < count; row++) {
    const gain = shared[row]! / variance;
    if (gain === 0) continue;
    mean[row]! += gain * error;
    for (let column = 0; column <= row; column++)
      covariance[column * count + row] = covariance[row * count + column]! -= gain * shared[column]!;
  }
}

/** The belief after a while, if each number keeps a share of itself and is otherwise drawn anew (Ornstein–Uhlenbeck). */
export function faded({ mean, covariance }: Belief, kept: number[], variances: number[]): Belief {
  const count = mean.length;
  const later = { mean: mean.slice(), covariance: covariance.slice() };
  for (let row = 0; row < count; row++) {
    later.mean[row]! *= kept[row]!;
    for (let column = 0; column < count; column++)
      later.covariance[row * count + column]! *= kept[row]! * kept[column]!;
    later.covariance[row * count + row]! += (1 - kept[row]! ** 2) * variances[row]!;
  }
  return later;
}
