import { Matrix, solve } from 'ml-matrix';
import { selectInPlace } from '../../core/statistics.js';
import { capRows, type Effort, labelsOf, type Problem } from '../table.js';
import type { Booster } from './booster.js';
import { sigmoid } from './losses.js';

export type Linear = Pick<Booster, 'bias' | 'columns' | 'weights'>;

/** A dozen weights are settled long before this many rows. */
const MOST_ROWS = 3000;

/** The slope and curvature of a row's loss at a score, written into `out`. */
type Derive = (index: number, score: number, out: { slope: number; curvature: number }) => void;

/** Ridge logistic regression of the rises on some columns, by Newton's method. */
export async function logisticStart(whole: Problem, columns: number[], effort: Effort): Promise<Linear> {
  const problem = capRows(whole, MOST_ROWS, effort.random);
  const labels = labelsOf(problem);
  const derive: Derive = (index, score, out) => {
    const probability = sigmoid(score);
    out.slope = labels[index]! - probability;
    out.curvature = probability * (1 - probability);
  };
  const [bias, ...weights] = await newton(
    designOf(problem, columns, 1),
    columns.length + 1,
    derive,
    5,
    5,
    effort,
  );
  return { bias: bias!, columns, weights };
}

/** Linear regression of quantile `q` of the change, by iteratively reweighted least squares (Hunter and Lange, 2000). */
export async function quantileStart(
  whole: Problem,
  columns: number[],
  q: number,
  effort: Effort,
): Promise<Linear> {
  const problem = capRows(whole, MOST_ROWS, effort.random);
  const { rows, changes } = problem;
  // The median, since one wild sample would set a mean.
  const sizes = new Float64Array(rows.length)
    .map((_, index) => Math.abs(changes[rows[index]!]!))
    .filter((size) => size > 0);
  const scale = sizes.length > 0 ? selectInPlace(sizes, sizes.length, sizes.length >> 1) : 0;
  if (!(scale > 1e-30)) return { bias: 0, columns: [], weights: [] };
  const derive: Derive = (index, score, out) => {
    const residual = changes[rows[index]!]! / scale - score;
    out.curvature = 0.5 / (Math.abs(residual) + 0.01);
    out.slope = residual * out.curvature + q - 0.5;
  };
  const [bias, ...weights] = await newton(
    designOf(problem, columns, scale),
    columns.length + 1,
    derive,
    15,
    5,
    effort,
  );
  return { bias: bias! * scale, columns, weights };
}

/** Row after row: a one, and then the columns over `scale`. */
function designOf({ table, rows }: Problem, columns: number[], scale: number): Float64Array {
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
  ridge: number,
  { pause }: Effort,
): Promise<number[]> {
  const weights = new Float64Array(size);
  for (let step = 0; step < steps; step++) {
    const gradient = weights.map((weight) => -ridge * weight);
    const lower = new Float64Array(size * size);
    accumulate(design, weights, derive, gradient, lower);
    const hessian = Matrix.eye(size, size, ridge).apply(function (this: Matrix, row, column) {
      const product = lower[Math.max(row, column) * size + Math.min(row, column)]!;
      // The relative term keeps identical columns solvable when they dwarf the ridge.
      this.set(row, column, this.get(row, column) + product * (row === column ? 1 + 1e-9 : 1));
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
