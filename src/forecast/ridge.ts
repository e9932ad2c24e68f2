import { CholeskyDecomposition, Matrix } from 'ml-matrix';

/** For each example, how steeply its loss falls as its output rises, and the loss's second derivative. */
export interface Derivatives {
  slopes: Float64Array;
  curvatures: Float64Array;
}

/** It keeps the matrix positive definite where inputs are equal and rounding dwarfs the penalty. */
const RELATIVE_PENALTY = 1e-9;

/**
 * The weights of a linear model that minimise a loss plus ½ `penalty` ‖w − `prior`‖², by `steps` of iteratively
 * reweighted least squares from zero. `inputs` has a column for each weight. A step is O(examples × weights²).
 */
export function fitRidge(
  inputs: Float64Array[],
  derive: (outputs: Float64Array) => Derivatives,
  penalty: number,
  steps: number,
  prior = 0,
): number[] {
  const size = inputs.length;
  const outputs = new Float64Array(inputs[0]!.length);
  const weighted = new Float64Array(outputs.length);
  const weights = inputs.map(() => 0);
  for (let step = 0; step < steps; step++) {
    const { slopes, curvatures } = derive(outputs);
    const hessian = new Matrix(size, size);
    for (const [one, input] of inputs.entries()) {
      for (let row = 0; row < input.length; row++) weighted[row] = curvatures[row]! * input[row]!;
      for (let other = 0; other <= one; other++) {
        const product = sumOfProducts(weighted, inputs[other]!);
        hessian.set(one, other, product).set(other, one, product);
      }
      hessian.set(one, one, hessian.get(one, one) * (1 + RELATIVE_PENALTY) + penalty);
    }
    const gradient = inputs.map(
      (input, index) => sumOfProducts(slopes, input) - penalty * (weights[index]! - prior),
    );
    const changes = new CholeskyDecomposition(hessian).solve(Matrix.columnVector(gradient)).getColumn(0);
    for (const [index, input] of inputs.entries()) {
      const change = changes[index]!;
      weights[index]! += change;
      for (let row = 0; row < input.length; row++) outputs[row]! += change * input[row]!;
    }
  }
  return weights;
}

/** The fit's hot loop. It keeps two sums, since each addition has to wait for the one before. */
function sumOfProducts(one: Float64Array, other: Float64Array): number {
  let even = one.length % 2 === 1 ? one.at(-1)! * other.at(-1)! : 0;
  let odd = 0;
  for (let index = 1; index < one.length; index += 2) {
    even += one[index - 1]! * other[index - 1]!;
    odd += one[index]! * other[index]!;
  }
  return even + odd;
}
