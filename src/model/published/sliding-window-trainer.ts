import { type Check, checkFinite, checkFraction, checkPositive } from '../../core/checks.js';
import { orDefault, readOptions } from '../../core/options.js';
import { fields, integer, list, nullable, oneOf, where } from '../../core/shapes.js';
import { clamp, dot } from '../../core/statistics.js';
import { BatchLearner, type Method } from './batch-learner.js';
import { INPUTS, type Row, ROW } from './inputs.js';
import { elasticNet, type LeastSquares, ridge } from './penalized.js';
import { expand, type Moments, MOMENTS, spreadOf, termsOf, varies, withVectors } from './polynomial.js';

/** Settings of a {@link SlidingWindowTrainer}. */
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

const SETTINGS = {
  batchSize: orDefault(integer(1), 50),
  windowSize: orDefault((name, size) => (size === Infinity ? size : integer(1)(name, size)), 5),
  penalty: orDefault(oneOf(['lasso', 'ridge', 'elastic-net']), 'lasso'),
  degree: orDefault(integer(1, 3), 2),
  alpha: orDefault(checkPositive, 1),
  l1Ratio: orDefault(checkFraction, 0.5),
  tolerance: orDefault(checkPositive, 0.001),
};

const MODEL = fields({
  /** A finite window keeps its runs. */
  rows: list(ROW),
  /** An infinite one keeps only the moments of its terms, its times and their logs. */
  moments: nullable(MOMENTS),
  /** The first run's time, in which the intercept and slopes are expressed. */
  unitSeconds: checkPositive,
  intercept: checkFinite,
  slopes: list(checkFinite),
});
type Model = ReturnType<typeof MODEL>;

const FORMAT = 'forerun-sliding-window';
/** The published alpha of 1 was chosen for jobs of about this many seconds. */
const PUBLISHED_SECONDS = 100;

/**
 * Periodic retraining, after Moradi, Wang and Zhu: a penalised polynomial in the probe times, refitted after each
 * batch of runs on a window of the latest batches. With an infinite window the cost does not grow with the history.
 */
export class SlidingWindowTrainer extends BatchLearner {
  readonly #terms: number[][];

  constructor(options: SlidingWindowOptions = {}) {
    const settings = readOptions('SlidingWindowTrainer', options, SETTINGS);
    const terms = termsOf(settings.degree);
    const method: Method<Model> = {
      format: FORMAT,
      // JSON has no Infinity, so a snapshot spells it out.
      settings: { ...settings, ...(settings.windowSize === Infinity && { windowSize: 'all' }) },
      checkModel: modelOf(terms.length),
      fit: (model, batch) => refit(model, batch, terms, settings),
      estimate: (model, inputs) =>
        (model.intercept + dot(model.slopes, expand(terms, inputs))) * model.unitSeconds,
    };
    super(method);
    this.#terms = terms;
  }

  /** Restores what `toJSON` gave, settings included. */
  static fromJSON(json: unknown): SlidingWindowTrainer {
    const create = ({ windowSize, ...rest }: { windowSize: number | 'all' }): SlidingWindowTrainer =>
      new SlidingWindowTrainer({ ...rest, windowSize: windowSize === 'all' ? Infinity : windowSize });
    return BatchLearner.restored(json, FORMAT, create);
  }

  /**
   * The fitted polynomial in seconds, by term: `intercept`, `cpu`, `cpu*disk` and so on, each input in the unit
   * it was given in. Terms in an input that was never measured are left out. Undefined before the first batch.
   */
  get coefficients(): Record<string, number> | undefined {
    const { inputs } = this.state;
    const model = this.state.model as Model | null;
    if (model === null) return undefined;
    const coefficients: Record<string, number> = { intercept: model.intercept * model.unitSeconds };
    this.#terms.forEach((term, index) => {
      const columns = term.map((input) => inputs.columns[input]!);
      if (columns.some(({ seen }) => seen === 0)) return;
      const name = term.map((input) => INPUTS[input]).join('*');
      coefficients[name] = columns.reduce(
        (value, { unit }) => value / unit,
        model.slopes[index]! * model.unitSeconds,
      );
    });
    return coefficients;
  }
}

function modelOf(terms: number): Check<Model> {
  const fits = ({ means, products }: Moments): boolean =>
    means.length === terms + 2 && products.length === means.length ** 2;
  return where(
    MODEL,
    'a slope and moments for each term',
    ({ slopes, moments }) => slopes.length === terms && (!moments || fits(moments)),
  );
}

async function refit(
  model: Model | null,
  batch: Row[],
  terms: number[][],
  options: Required<SlidingWindowOptions>,
): Promise<Model> {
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
