import { selectInPlace } from '../../../core/statistics.js';
import { LEAF_PENALTY, type TreeGrower } from './tree-grower.js';

/** What boosting minimises. Rows are indexes into the targets that the loss was made with. */
export interface Loss {
  /** The least sum of Hessians that a leaf may hold. */
  leastHessian: number;
  /** Writes the negative gradients and the Hessians of `rows` at `scores`. */
  differentiate(rows: Int32Array, scores: Float64Array, into: Derivatives): void;
  /** The best constant to add to the scores of `rows`, which were just differentiated. */
  step(rows: Int32Array, scores: Float64Array, derivatives: Derivatives): number;
}

export type Derivatives = Pick<TreeGrower, 'gradients' | 'hessians'>;

/** A row adds 0.25 at most, so a leaf has eight rows or more. */
const LEAST_LOGISTIC_HESSIAN = 2;
const LEAST_QUANTILE_ROWS = 10;

export function sigmoid(logOdds: number): number {
  return 1 / (1 + Math.exp(-logOdds));
}

/** Log loss of labels 0 and 1, with Newton steps. */
export function logisticLoss(labels: Uint8Array): Loss {
  return {
    leastHessian: LEAST_LOGISTIC_HESSIAN,
    differentiate(rows, scores, { gradients, hessians }) {
      for (let index = 0; index < rows.length; index++) {
        const row = rows[index]!;
        const probability = sigmoid(scores[row]!);
        gradients[row] = labels[row]! - probability;
        hessians[row] = probability * (1 - probability);
      }
    },
    step(rows, _scores, { gradients, hessians }) {
      let gradient = 0;
      let hessian = LEAF_PENALTY;
      for (let index = 0; index < rows.length; index++) {
        gradient += gradients[rows[index]!]!;
        hessian += hessians[rows[index]!]!;
      }
      return gradient / hessian;
    },
  };
}

/** Pinball loss of quantile `q`. Its second derivative is zero, so trees split on signs and leaves take the residuals' quantile. */
export function quantileLoss(targets: Float64Array, q: number): Loss {
  const residuals = new Float64Array(targets.length);
  return {
    leastHessian: LEAST_QUANTILE_ROWS,
    differentiate(rows, scores, { gradients, hessians }) {
      for (let index = 0; index < rows.length; index++) {
        const row = rows[index]!;
        const residual = targets[row]! - scores[row]!;
        gradients[row] = q * +(residual > 0) - (1 - q) * +(residual < 0);
        hessians[row] = 1;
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
