import { clamp } from '../../core/statistics.js';
import { dot } from '../default/regression.js';
import { type Check, checkFinite, checkPositive } from '../../core/checks.js';
import { fields, list, nullable, where } from '../../core/shapes.js';
import { type Row, ROW } from './inputs.js';
import { type Moments, MOMENTS, withVectors } from './moments.js';
import { elasticNet, type LeastSquares, ridge } from './penalized.js';
import { expand, spreadOf, varies } from './polynomial.js';

/** Settings of a `SlidingWindowTrainer`. */
export interface SlidingWindowOptions {
  /** Runs between refits. Default 50. */
  batchSize?: number;
  /** How many of the latest batches each refit uses; `Infinity` for all. Default 5. */
  windowSize?: number;
  /** Default `lasso`. */
  penalty?: 'lasso' | 'ridge' | 'elastic-net';
  /** Of the polynomial, from 1 to 3. Default 2. */
  degree?: number;
  /**
   * The penalty's strength as in scikit-learn, on standardised terms and with times scaled so that the window's
   * typical run takes 100. One value therefore suits jobs of any length. Default 1.
   */
  alpha?: number;
  /** The share of the Elastic Net penalty that is L1. Default 0.5. */
  l1Ratio?: number;
  /** Coordinate descent stops at this duality gap, relative to the variance of the times. Default 0.001. */
  tolerance?: number;
}

export interface WindowModel {
  /** A finite window keeps its runs. */
  rows: Row[];
  /** An infinite one keeps only the moments of its terms, its times and their logs. */
  moments: Moments | null;
  /** The first run's time, in which the intercept and slopes are expressed. */
  unitSeconds: number;
  intercept: number;
  slopes: number[];
}

export const windowModel = (terms: number): Check<WindowModel> =>
  fields({
    rows: list(ROW),
    moments: nullable(where(MOMENTS, 'a mean for each term', ({ means }) => means.length === terms + 2)),
    unitSeconds: checkPositive,
    intercept: checkFinite,
    slopes: list(checkFinite, terms),
  });

/** The published alpha of 1 was chosen for jobs of about this many seconds. */
const PUBLISHED_SECONDS = 100;

export function estimate(model: WindowModel, terms: number[][], inputs: number[]): number {
  return (model.intercept + dot(model.slopes, expand(terms, inputs))) * model.unitSeconds;
}

export async function refit(
  model: WindowModel | null,
  batch: Row[],
  terms: number[][],
  options: Required<SlidingWindowOptions>,
): Promise<WindowModel> {
  const { batchSize, windowSize, penalty, alpha, tolerance } = options;
  const unitSeconds = model?.unitSeconds ?? batch[0]!.seconds;
  const endless = windowSize === Infinity;
  const rows = endless ? [] : [...(model?.rows ?? []), ...batch].slice(-batchSize * windowSize);
  const vectors = (endless ? batch : rows).map(({ inputs, seconds }) => {
    const time = clamp(seconds / unitSeconds, 1e-30, 1e30);
    return [...expand(terms, inputs), time, Math.log(time)];
  });
  const moments = withVectors(model?.moments ?? null, vectors);

  const { count, means } = moments;
  const timeScale = PUBLISHED_SECONDS / Math.exp(means[terms.length + 1]!);
  const { problem, varying, spreads } = standardise(moments, terms, timeScale);
  const l1Ratio = { lasso: 1, ridge: 0, 'elastic-net': options.l1Ratio }[penalty];
  // Starting from the last fit makes small batches cheap. A term that has all but stopped varying starts afresh.
  const start = varying.map((term) =>
    clamp((model?.slopes[term] ?? 0) * spreads[term]! * timeScale, -1e3, 1e3),
  );
  // scikit-learn's Ridge penalises the sum of squared errors, and its other models the mean.
  const weights =
    l1Ratio === 0
      ? await ridge(problem, penalty === 'ridge' ? alpha / count : alpha)
      : elasticNet(problem, alpha * l1Ratio, alpha * (1 - l1Ratio), tolerance, start);

  const slopes = terms.map(() => 0);
  varying.forEach((term, index) => (slopes[term] = weights[index]! / spreads[term]! / timeScale + 0));
  const intercept = means[terms.length]! - dot(slopes, means);
  return { rows, moments: endless ? moments : null, unitSeconds, intercept, slopes };
}

function standardise(
  { count, means, products }: Moments,
  terms: number[][],
  timeScale: number,
): { problem: LeastSquares; varying: number[]; spreads: number[] } {
  const time = means.length - 2;
  const product = (row: number, column: number): number => products[row * means.length + column]!;
  const spreads = means.slice(0, time).map((mean, term) => spreadOf(product(term, term), mean, count));
  const varying = [...terms.keys()].filter((term) => varies(terms, spreads, term));
  const problem = {
    gram: varying.map((row) =>
      varying.map((column) => product(row, column) / count / (spreads[row]! * spreads[column]!)),
    ),
    cross: varying.map((term) => (product(term, time) * timeScale) / count / spreads[term]!),
    variance: (product(time, time) * timeScale ** 2) / count,
  };
  return { problem, varying, spreads };
}
