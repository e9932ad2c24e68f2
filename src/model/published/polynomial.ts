// The polynomial that the published regressions fit, and its statistics.
import { checkCount, checkFinite } from '../../core/checks.js';
import { fields, list } from '../../core/shapes.js';
import { INPUTS } from './inputs.js';

/** Each term of a polynomial in `INPUTS` as the indices of its factors, without the constant, in scikit-learn's order. */
export function termsOf(degree: number): number[][] {
  const terms: number[][] = [];
  let last: number[][] = [[]];
  for (let power = 1; power <= degree; power++) {
    last = last.flatMap((term) =>
      INPUTS.flatMap((_, index) => (index >= (term.at(-1) ?? 0) ? [[...term, index]] : [])),
    );
    terms.push(...last);
  }
  return terms;
}

export function expand(terms: readonly number[][], inputs: readonly number[]): number[] {
  return terms.map((term) => {
    let product = 1;
    for (const index of term) product *= inputs[index]!;
    return product;
  });
}

/** A term whose spread is under this share of its mean is constant but for rounding. */
const CONSTANT = 1e-9;

/** The standard deviation from a sum of squared deviations, or 0 for a constant term. */
export function spreadOf(squares: number, mean: number, count: number): number {
  const spread = Math.sqrt(squares / count);
  return spread > CONSTANT * Math.abs(mean) ? spread : 0;
}

/** Whether a term is worth a weight. The first terms are the inputs; a product with a constant one only repeats a lower term. */
export function varies(terms: readonly number[][], spreads: readonly number[], term: number): boolean {
  return spreads[term]! > 0 && terms[term]!.every((input) => spreads[input]! > 0);
}

/** Sufficient statistics for least squares: means, and sums of products of deviations, row by row. */
export const MOMENTS = fields({ count: checkCount, means: list(checkFinite), products: list(checkFinite) });
export type Moments = ReturnType<typeof MOMENTS>;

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
