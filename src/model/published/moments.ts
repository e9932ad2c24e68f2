import { type Check, checkCount, checkFinite } from '../../core/checks.js';
import { fields, list, where } from '../../core/shapes.js';

/** Sufficient statistics for least squares: means, and sums of products of deviations, row by row. */
export interface Moments {
  count: number;
  means: number[];
  products: number[];
}

export const MOMENTS: Check<Moments> = where(
  fields({ count: checkCount, means: list(checkFinite), products: list(checkFinite) }),
  'means with a square matrix',
  ({ means, products }) => products.length === means.length ** 2,
);

/** Welford's update, which stays accurate where raw sums of squares would cancel. O(size²) for each vector. */
export function withVectors(moments: Moments | null, vectors: readonly number[][]): Moments {
  const size = vectors[0]!.length;
  const means = moments?.means.slice() ?? new Array<number>(size).fill(0);
  const products = moments?.products.slice() ?? new Array<number>(size * size).fill(0);
  let count = moments?.count ?? 0;
  for (const vector of vectors) {
    const steps = vector.map((value, index) => value - means[index]!);
    const share = 1 - 1 / ++count;
    for (let row = 0; row < size; row++) {
      means[row]! += steps[row]! / count;
      if (steps[row] === 0) continue;
      for (let column = 0; column < size; column++)
        products[row * size + column]! += steps[row]! * steps[column]! * share;
    }
  }
  return { count, means, products };
}
