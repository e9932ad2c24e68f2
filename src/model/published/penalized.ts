/** A least-squares problem on standardised terms, as covariances: of the terms, with the target, and of the target. */
export interface LeastSquares {
  gram: number[][];
  cross: number[];
  variance: number;
}

const MOST_SWEEPS = 1000;

export function softThreshold(value: number, threshold: number): number {
  return value > threshold ? value - threshold : value < -threshold ? value + threshold : 0;
}

/**
 * Minimises ½ mean squared error + l1 ‖w‖₁ + ½ l2 ‖w‖² by cyclic coordinate descent from `start`, until the
 * duality gap is under `tolerance` times the target's variance, as scikit-learn does. O(terms²) for each sweep.
 */
export function elasticNet(
  problem: LeastSquares,
  l1: number,
  l2: number,
  tolerance: number,
  start: number[],
): number[] {
  const { gram, cross, variance } = problem;
  const weights = start.slice();
  // Each term's covariance with the residual.
  const pulls = cross.map((value, row) =>
    weights.reduce((left, weight, at) => left - gram[row]![at]! * weight, value),
  );
  // Tolerances far below the published one are asked for to get an exact answer, and take longer to reach.
  const sweeps = MOST_SWEEPS * (tolerance < 1e-5 ? 100 : 1);
  for (let sweep = 0; sweep < sweeps; sweep++) {
    for (let term = 0; term < weights.length; term++) {
      const row = gram[term]!;
      const old = weights[term]!;
      const weight = softThreshold(pulls[term]! + row[term]! * old, l1) / (row[term]! + l2);
      if (weight === old) continue;
      weights[term] = weight;
      for (let other = 0; other < pulls.length; other++) pulls[other]! -= row[other]! * (weight - old);
    }
    if (dualityGap(problem, weights, pulls, l1, l2) <= tolerance * variance) break;
  }
  return weights;
}

function dualityGap(
  { cross, variance }: LeastSquares,
  weights: number[],
  pulls: number[],
  l1: number,
  l2: number,
): number {
  let strongest = 0;
  let explained = 0;
  let unexplained = variance;
  let absolute = 0;
  let squared = 0;
  weights.forEach((weight, term) => {
    strongest = Math.max(strongest, Math.abs(pulls[term]! - l2 * weight));
    explained += weight * cross[term]!;
    unexplained -= weight * (cross[term]! + pulls[term]!);
    absolute += Math.abs(weight);
    squared += weight * weight;
  });
  const shrink = strongest > l1 ? l1 / strongest : 1;
  const both = (1 + shrink * shrink) / 2;
  return both * (unexplained + l2 * squared) + l1 * absolute - shrink * (variance - explained);
}

/** Minimises ½ mean squared error + ½ l2 ‖w‖² exactly, by Cholesky's decomposition. O(terms³). */
export async function ridge({ gram, cross }: LeastSquares, l2: number): Promise<number[]> {
  if (cross.length === 0) return [];
  const { CholeskyDecomposition, Matrix } = await import('ml-matrix');
  // The floor keeps the matrix positive definite when terms are collinear and the penalty is next to nothing.
  const system = new Matrix(gram).add(Matrix.eye(cross.length, cross.length, Math.max(l2, 1e-10)));
  return new CholeskyDecomposition(system).solve(Matrix.columnVector(cross)).getColumn(0);
}
