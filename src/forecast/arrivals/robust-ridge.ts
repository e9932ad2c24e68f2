import { CholeskyDecomposition, Matrix } from 'ml-matrix';
import { mean } from '../../core/statistics.js';

/** One example: `target` is to be `base` plus a weighted sum of `inputs`, give or take a multiple of `scale`. */
export interface Example {
  inputs: number[];
  base: number;
  target: number;
  scale: number;
}

const ITERATIONS = 3;
/** Errors below this share of the mean error are squared, and larger ones count by their size. */
const HUBER_THRESHOLD = 0.3;
/** In scales. It keeps a perfect fit from dividing by zero. */
const LEAST_MEAN_ERROR = 1e-3;
/** It keeps the matrix positive definite where inputs are equal and rounding dwarfs the penalty. */
const RELATIVE_PENALTY = 1e-9;

export function estimate({ inputs, base }: Example, weights: Float64Array): number {
  let total = base;
  for (let index = 0; index < weights.length; index++) total += weights[index]! * inputs[index]!;
  return total;
}

/**
 * Ridge regression with Huber's loss, by iteratively reweighted least squares. `penalty` is the precision of each
 * weight's prior. Errors below `leastError` are always squared.
 */
export function fitWeights(
  examples: Example[],
  size: number,
  penalty: number,
  leastError: number,
): Float64Array {
  const count = examples.length;
  let weights = new Float64Array(size);
  // One column for each input, and a last one for the targets.
  const columns = new Float64Array((size + 1) * count);
  const errors = new Float64Array(count);
  for (let iteration = 0; iteration < ITERATIONS && count > 0; iteration++) {
    for (let row = 0; row < count; row++)
      errors[row] =
        Math.abs(examples[row]!.target - estimate(examples[row]!, weights)) / examples[row]!.scale;
    const meanError = mean(errors) + LEAST_MEAN_ERROR;
    for (let row = 0; row < count; row++) {
      const { inputs, base, target, scale } = examples[row]!;
      const error = Math.max(errors[row]!, HUBER_THRESHOLD * meanError, leastError / scale);
      const importance = 1 / (Math.sqrt(error * meanError) * scale);
      for (let column = 0; column < size; column++)
        columns[column * count + row] = importance * inputs[column]!;
      columns[size * count + row] = importance * (target - base);
    }
    weights = solveRidge(columns, size, count, penalty);
  }
  return weights;
}

function solveRidge(
  columns: Float64Array,
  size: number,
  count: number,
  penalty: number,
): Float64Array<ArrayBuffer> {
  const [gram, moments] = [new Matrix(size, size), new Matrix(size, 1)];
  for (let one = 0; one < size; one++) {
    for (let other = 0; other < one; other++) {
      const product = dot(columns, one * count, other * count, count);
      gram.set(one, other, product).set(other, one, product);
    }
    gram.set(one, one, dot(columns, one * count, one * count, count) * (1 + RELATIVE_PENALTY) + penalty);
    moments.set(one, 0, dot(columns, one * count, size * count, count));
  }
  return Float64Array.from(new CholeskyDecomposition(gram).solve(moments).getColumn(0));
}

/** Two sums at once, since each addition has to wait for the one before. */
function dot(values: Float64Array, one: number, other: number, length: number): number {
  let even = length % 2 === 1 ? values[one + length - 1]! * values[other + length - 1]! : 0;
  let odd = 0;
  for (let index = 1; index < length; index += 2) {
    even += values[one + index - 1]! * values[other + index - 1]!;
    odd += values[one + index]! * values[other + index]!;
  }
  return even + odd;
}
