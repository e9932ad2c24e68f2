import { selectInPlace } from '../../core/statistics.js';
import { LEAF_PENALTY, type TreeGrower } from './tree-grower.js';

/** What boosting minimises. Rows are indexes into the targets that the loss was made with. */
export interface Loss {
  /** The least curvature that a leaf may hold. */
  leastCurvature: number;
  /** Writes the slopes and curvatures of `rows` at `scores`. */
  differentiate(rows: Int32Array, scores: Float64Array, into: Derivatives): void;
  /** The best constant to add to the scores of `rows`, which were just differentiated. */
  step(rows: Int32Array, scores: Float64Array, derivatives: Derivatives): number;
}

export type Derivatives = Pick<TreeGrower, 'slopes' | 'curvatures'>;

export function sigmoid(logOdds: number): number {
  return 1 / (1 + Math.exp(-logOdds));
}

/** Log loss of labels 0 and 1, with Newton steps. */
export function logisticLoss(labels: Uint8Array): Loss {
  return {
    leastCurvature: 2,
    differentiate(rows, scores, { slopes, curvatures }) {
      for (let index = 0; index < rows.length; index++) {
        const row = rows[index]!;
        const probability = sigmoid(scores[row]!);
        slopes[row] = labels[row]! - probability;
        curvatures[row] = probability * (1 - probability);
      }
    },
    step(rows, _scores, { slopes, curvatures }) {
      let slope = 0;
      let curvature = LEAF_PENALTY;
      for (let index = 0; index < rows.length; index++) {
        slope += slopes[rows[index]!]!;
        curvature += curvatures[rows[index]!]!;
      }
      return slope / curvature;
    },
  };
}

/** Pinball loss of quantile `q`. It has no curvature, so trees split on signs and leaves take the residuals' quantile. */
export function quantileLoss(targets: Float64Array, q: number): Loss {
  const residuals = new Float64Array(targets.length);
  return {
    leastCurvature: 10,
    differentiate(rows, scores, { slopes, curvatures }) {
      for (let index = 0; index < rows.length; index++) {
        const row = rows[index]!;
        const residual = targets[row]! - scores[row]!;
        slopes[row] = q * +(residual > 0) - (1 - q) * +(residual < 0);
        curvatures[row] = 1;
      }
    },
    step(rows, scores) {
      if (rows.length === 0) return 0;
      for (let index = 0; index < rows.length; index++)
        residuals[index] = targets[rows[index]!]! - scores[rows[index]!]!;
      return selectInPlace(residuals, rows.length, Math.round(q * (rows.length - 1)));
    },
  };
}
