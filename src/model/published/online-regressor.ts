import { checkCount, checkFinite, checkNonNegative, checkPositive } from '../../core/checks.js';
import { orDefault, readOptions } from '../../core/options.js';
import { Random } from '../../core/random.js';
import { fields, integer, list, oneOf, where } from '../../core/shapes.js';
import { clamp, dot } from '../../core/statistics.js';
import { BatchLearner, type Method } from './batch-learner.js';
import type { Row } from './inputs.js';
import { softThreshold } from './penalized.js';
import { expand, spreadOf, termsOf, varies } from './polynomial.js';

/** Settings of an {@link OnlineRegressor}. */
export interface OnlineRegressorOptions {
  /** Runs between updates. Default 50. */
  batchSize?: number;
  /** `l2` is the published `sgdReg`, and `l1` is `sgdRegLasso`. Default `l2`. */
  penalty?: 'l2' | 'l1';
  /** Of the polynomial, from 1 to 3. Default 2. */
  degree?: number;
  /** The penalty's strength, on standardised terms and with times as multiples of the typical run. Default 0.01. */
  alpha?: number;
  /** The first step size. It falls with the fourth root of the runs learnt, to a fifth. Default 0.01. */
  learningRate?: number;
  /** Passes over each batch. Default 5. */
  epochs?: number;
  /** Of the order within each pass. Default 1. */
  seed?: number;
}

const SETTINGS = {
  batchSize: orDefault(integer(1), 50),
  penalty: orDefault(oneOf(['l2', 'l1']), 'l2'),
  degree: orDefault(integer(1, 3), 2),
  alpha: orDefault(checkNonNegative, 0.01),
  learningRate: orDefault(checkPositive, 0.01),
  epochs: orDefault(integer(1), 5),
  seed: orDefault(integer(0), 1),
};

const MODEL = fields({
  count: checkCount,
  /** Of each term over all runs: the mean, and the sum of squared deviations. */
  means: list(checkFinite),
  squares: list(checkNonNegative),
  /** Running mean of log seconds. The weights predict multiples of its exponential. */
  logTypical: checkFinite,
  intercept: checkFinite,
  weights: list(checkFinite),
  random: checkCount,
});
type Model = ReturnType<typeof MODEL>;

const FORMAT = 'forerun-online-regressor';

/**
 * Online regression, after Moradi, Wang and Zhu: a polynomial in the probe times, updated by stochastic gradient
 * descent from each new batch alone. It has no prediction before its first batch.
 */
export class OnlineRegressor extends BatchLearner {
  constructor(options: OnlineRegressorOptions = {}) {
    const settings = readOptions('OnlineRegressor', options, SETTINGS);
    const terms = termsOf(settings.degree);
    const method: Method<Model> = {
      format: FORMAT,
      settings,
      checkModel: where(MODEL, 'a weight for each term', ({ means, squares, weights }) =>
        [means, squares, weights].every(({ length }) => length === terms.length),
      ),
      fit: (model, batch) => descend(model, batch, terms, settings),
      estimate: (model, inputs) =>
        (model.intercept + dot(model.weights, standardised(model, terms, expand(terms, inputs)))) *
        Math.exp(model.logTypical),
    };
    super(method);
  }

  /** Restores what `toJSON` gave, settings included. */
  static fromJSON(json: unknown): OnlineRegressor {
    return BatchLearner.restored(json, FORMAT, (settings) => new OnlineRegressor(settings));
  }
}

function standardised({ count, means, squares }: Model, terms: number[][], values: number[]): number[] {
  const spreads = means.map((mean, term) => spreadOf(squares[term]!, mean, count));
  return values.map((value, term) =>
    varies(terms, spreads, term) ? clamp((value - means[term]!) / spreads[term]!, -10, 10) : 0,
  );
}

function descend(
  old: Model | null,
  batch: Row[],
  terms: number[][],
  options: Required<OnlineRegressorOptions>,
): Model {
  const { penalty, alpha, learningRate, epochs, seed } = options;
  const zeros = (): number[] => terms.map(() => 0);
  const model = old
    ? structuredClone(old)
    : {
        count: 0,
        means: zeros(),
        squares: zeros(),
        logTypical: 0,
        intercept: 1,
        weights: zeros(),
        random: seed,
      };
  const { means, squares, weights } = model;
  const expanded = batch.map(({ inputs, seconds }) => {
    const values = expand(terms, inputs);
    const share = 1 / ++model.count;
    values.forEach((value, term) => {
      const step = value - means[term]!;
      means[term]! += step * share;
      squares[term]! += step * step * (1 - share);
    });
    model.logTypical += (Math.log(seconds) - model.logTypical) * Math.max(share, 0.005);
    return values;
  });
  const examples = batch.map(({ seconds }, index) => ({
    values: standardised(model, terms, expanded[index]!),
    target: Math.min(Math.exp(Math.log(seconds) - model.logTypical), 100),
  }));

  const random = new Random(model.random);
  const rate = learningRate * Math.max(model.count ** -0.25, 0.2);
  for (let epoch = 0; epoch < epochs; epoch++) {
    for (const { values, target } of random.shuffle(examples)) {
      // The implicit step lands short of the target however large the rate or the input, so it cannot diverge.
      const step = (target - model.intercept - dot(weights, values)) / (1 / rate + 1 + dot(values, values));
      model.intercept += step;
      for (let term = 0; term < weights.length; term++) {
        const moved = weights[term]! + step * values[term]!;
        weights[term] = penalty === 'l1' ? softThreshold(moved, rate * alpha) : moved / (1 + rate * alpha);
      }
    }
  }
  model.random = random.state;
  return model;
}
