import { Matrix, solve } from 'ml-matrix';
import { selectInPlace } from '../../../core/statistics.js';
import { capRows, type TrainingContext, labelsOf, type Dataset } from '../table.js';
import type { Booster } from './booster.js';
import { sigmoid } from './losses.js';

export type Linear = Pick<Booster, 'bias' | 'columns' | 'weights'>;

/** There are only about a dozen weights, so more rows would not change them. */
const MOST_ROWS = 3000;
const RIDGE_PENALTY = 5;
const LOGISTIC_STEPS = 5;
const QUANTILE_STEPS = 15;
/** Keeps the weight of a row with no residual finite, as a share of the typical change. */
const RESIDUAL_FLOOR = 0.01;
/** Below this, use is taken never to change. */
const LEAST_SCALE = 1e-30;
/** Added to the diagonal as a share of it, so that identical columns stay solvable when they dwarf the penalty. */
const RELATIVE_PENALTY = 1e-9;

/** The slope and curvature of a row's loss at a score, written into `out`. */
type Derive = (index: number, score: number, out: { slope: number; curvature: number }) => void;

/** Ridge logistic regression of the rises on some columns, by Newton's method. */
export async function logisticStart(
  whole: Dataset,
  columns: number[],
  context: TrainingContext,
): Promise<Linear> {
  const dataset = capRows(whole, MOST_ROWS, context.random);
  const labels = labelsOf(dataset);
  const derive: Derive = (index, score, out) => {
    const probability = sigmoid(score);
    out.slope = labels[index]! - probability;
    out.curvature = probability * (1 - probability);
  };
  const [bias, ...weights] = await newton(
    designOf(dataset, columns, 1),
    columns.length + 1,
    derive,
    LOGISTIC_STEPS,
    context,
  );
  return { bias: bias!, columns, weights };
}

/** Linear regression of quantile `q` of the change, by iteratively reweighted least squares (Hunter and Lange, 2000). */
export async function quantileStart(
  whole: Dataset,
  columns: number[],
  q: number,
  context: TrainingContext,
): Promise<Linear> {
  const dataset = capRows(whole, MOST_ROWS, context.random);
  const { rows, changes } = dataset;
  // The scale is the median size of a change, since one outlier would dominate a mean.
  const sizes = new Float64Array(rows.length)
    .map((_, index) => Math.abs(changes[rows[index]!]!))
    .filter((size) => size > 0);
  const scale = sizes.length > 0 ? selectInPlace(sizes, sizes.length, sizes.length >> 1) : 0;
  if (!(scale > LEAST_SCALE)) return { bias: 0, columns: [], weights: [] };
  const derive: Derive = (index, score, out) => {
    const residual = changes[rows[index]!]! / scale - score;
    out.curvature = 0.5 / (Math.abs(residual) + RESIDUAL_FLOOR);
    out.slope = residual * out.curvature + q - 0.5;
  };
  const [bias, ...weights] = await newton(
    designOf(dataset, columns, scale),
    columns.length + 1,
    derive,
    QUANTILE_STEPS,
    context,
  );
  return { bias: bias! * scale, columns, weights };
}

/** Row after row: a one, and then the columns over `scale`. */
function designOf({ table, rows }: Dataset, columns: number[], scale: number): Float64Array {
  const design = new Float64Array(rows.length * (columns.length + 1));
  for (let index = 0, cell = 0; index < rows.length; index++) {
    design[cell++] = 1;
    for (const column of columns)
      design[cell++] = table.values[rows[index]! * table.layout.width + column]! / scale;
  }
  return design;
}

async function newton(
  design: Float64Array,
  size: number,
  derive: Derive,
  steps: number,
  { pause }: TrainingContext,
): Promise<number[]> {
  const weights = new Float64Array(size);
  for (let step = 0; step < steps; step++) {
    const gradient = weights.map((weight) => -RIDGE_PENALTY * weight);
    const lower = new Float64Array(size * size);
    accumulate(design, weights, derive, gradient, lower);
    const hessian = Matrix.eye(size, size, RIDGE_PENALTY).apply(function (this: Matrix, row, column) {
      const product = lower[Math.max(row, column) * size + Math.min(row, column)]!;
      this.set(row, column, this.get(row, column) + product * (row === column ? 1 + RELATIVE_PENALTY : 1));
    });
    const change = solve(hessian, Matrix.columnVector([...gradient]));
    for (let index = 0; index < size; index++) weights[index]! += change.get(index, 0);
    await pause(design.length * size);
  }
  return [...weights];
}

function accumulate(
  design: Float64Array,
  weights: Float64Array,
  derive: Derive,
  gradient: Float64Array,
  lower: Float64Array,
): void {
  const size = weights.length;
  const out = { slope: 0.5, curvature: 0.5 };
  for (let index = 0, first = 0; first < design.length; index++, first += size) {
    let score = 0;
    for (let term = 0; term < size; term++) score += weights[term]! * design[first + term]!;
    derive(index, score, out);
    for (let term = 0; term < size; term++) {
      const value = design[first + term]!;
      gradient[term]! += out.slope * value;
      const weighted = out.curvature * value;
      for (let other = 0; other <= term; other++)
        lower[term * size + other]! += weighted * design[first + other]!;
    }
  }
}
