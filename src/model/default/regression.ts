import { type Check, checkFinite } from '../../core/checks.js';
import { fields, list, where } from '../../core/shapes.js';

/** Recursive least squares in Kalman form: weights that drift, with their covariance row by row. */
export interface Regression {
  weights: number[];
  covariance: number[];
}

export const REGRESSION: Check<Regression> = where(
  fields({ weights: list(checkFinite), covariance: list(checkFinite) }),
  'weights with a square covariance',
  ({ weights, covariance }) => covariance.length === weights.length ** 2,
);

/** Forgets one weight, or adds one just past the end. */
export function resetWeight(regression: Regression, index: number, weight: number, variance: number): void {
  const old = regression.weights.length;
  regression.weights[index] = weight;
  const size = regression.weights.length;
  regression.covariance = Array.from({ length: size * size }, (_, cell) => {
    const row = Math.floor(cell / size);
    const column = cell % size;
    if (row !== index && column !== index) return regression.covariance[row * old + column]!;
    return row === column ? variance : 0;
  });
}

/** The variance of `dot(weights, inputs)`. */
export function varianceOf({ covariance }: Regression, inputs: readonly number[]): number {
  const size = inputs.length;
  let total = 0;
  for (let row = 0; row < size; row++) {
    if (inputs[row] === 0) continue;
    for (let column = 0; column < size; column++)
      total += inputs[row]! * covariance[row * size + column]! * inputs[column]!;
  }
  return Math.max(total, 0);
}

const gain = new Float64Array(64);

/**
 * One step, O(size²). `noise` is the variance of this observation. Forgetting adds a share `drift` of each weight's
 * ceiling to its variance, up to that ceiling, so an input that stays constant cannot wind the filter up.
 */
export function update(
  { weights, covariance }: Regression,
  inputs: ArrayLike<number>,
  error: number,
  noise: number,
  drift: number,
  ceilingOf: (index: number) => number,
): void {
  const size = weights.length;
  let spread = 0;
  for (let row = 0; row < size; row++) {
    let total = 0;
    for (let column = 0; column < size; column++) total += covariance[row * size + column]! * inputs[column]!;
    gain[row] = total;
    spread += total * inputs[row]!;
  }
  const share = 1 / (noise + Math.max(spread, 0));
  for (let row = 0; row < size; row++) {
    const step = gain[row]! * share;
    weights[row]! += step * error;
    for (let column = 0; column <= row; column++) {
      const value = covariance[row * size + column]! - step * gain[column]!;
      covariance[row * size + column] = covariance[column * size + row] = value;
    }
    const ceiling = ceilingOf(row);
    if (covariance[row * size + row]! < ceiling) covariance[row * size + row]! += drift * ceiling;
  }
}
