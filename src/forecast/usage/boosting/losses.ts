import { median } from '../../../core/statistics.js';
import type { Derivatives } from '../../ridge.js';
import type { Example } from '../examples.js';
import { sigmoid } from '../model.js';
import { LEAF_PENALTY } from './trees.js';

/** What boosting minimises. Scores and rows go by the examples that it was made with. */
export interface Loss {
  /** The usual size of a score. */
  unit: number;
  /** How many steps a linear model needs to converge. */
  steps: number;
  derive: (scores: Float64Array) => Derivatives;
  /** The best constant to add to the scores of `rows`, which were just derived. */
  bestShift(rows: Int32Array, scores: Float64Array): number;
}

/** Log loss of the labels, with Newton steps. */
export function logisticLoss(examples: Example[]): Loss {
  const labels = new Uint8Array(examples.map(({ label }) => label));
  const [slopes, curvatures] = [new Float64Array(labels.length), new Float64Array(labels.length)];
  return {
    unit: 1,
    steps: 5,
    derive(scores) {
      for (let row = 0; row < scores.length; row++) {
        const probability = sigmoid(scores[row]!);
        slopes[row] = labels[row]! - probability;
        curvatures[row] = probability * (1 - probability);
      }
      return { slopes, curvatures };
    },
    bestShift(rows) {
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

/** Keeps the curvature of an example with no residual finite, as a share of the usual change. */
const RESIDUAL_FLOOR = 0.01;
/** A smaller change counts as none. */
const LEAST_CHANGE = 1e-30;

/** Pinball loss of quantile `q` of the change. Its curvature is that of a parabola that bounds it (Hunter and Lange, 2000). */
export function quantileLoss(examples: Example[], q: number): Loss {
  const targets = new Float64Array(examples.map(({ change }) => change));
  const [slopes, curvatures, residuals] = [targets.slice(), targets.slice(), targets.slice()];
  const sizes = targets.map(Math.abs).filter((size) => size > LEAST_CHANGE);
  // A median, since one outlier would dominate a mean.
  const unit = sizes.length > 0 ? median(sizes) : 1;
  return {
    unit,
    steps: sizes.length > 0 ? 15 : 0,
    derive(scores) {
      for (let row = 0; row < scores.length; row++) {
        const residual = targets[row]! - scores[row]!;
        curvatures[row] = 0.5 / (Math.abs(residual) + RESIDUAL_FLOOR * unit);
        slopes[row] = residual * curvatures[row]! + q - 0.5;
      }
      return { slopes, curvatures };
    },
    bestShift(rows, scores) {
      if (rows.length === 0) return 0;
      for (let index = 0; index < rows.length; index++)
        residuals[index] = targets[rows[index]!]! - scores[rows[index]!]!;
      return residuals.subarray(0, rows.length).sort()[Math.round(q * (rows.length - 1))]!;
    },
  };
}
