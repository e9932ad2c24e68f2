import {
  type Check,
  checkCount,
  checkFinite,
  checkInteger,
  checkNonNegative,
  checkOneOf,
  checkPositive,
} from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { Random } from '../../core/random.js';
import type { Conditions, Tuple } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import { dot } from '../default/regression.js';
import type { Learner, LearnerSnapshot } from '../learner.js';
import type { Prediction } from '../prediction.js';
import { fields, list, checkedBy } from '../../core/shapes.js';
import { BatchLoop, restoreLoop } from './batch-loop.js';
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

type Settings = Required<OnlineRegressorOptions>;

interface Model {
  count: number;
  /** Of each term over all runs: the mean, and the sum of squared deviations. */
  means: number[];
  squares: number[];
  /** Running mean of log seconds. The weights predict multiples of its exponential. */
  logTypical: number;
  intercept: number;
  weights: number[];
  random: number;
}

const FORMAT = 'forerun-online-regressor';

function modelShape({ degree }: Settings): Check<Model> {
  const { length } = termsOf(degree);
  return fields({
    count: checkCount,
    means: list(checkFinite, length),
    squares: list(checkNonNegative, length),
    logTypical: checkFinite,
    intercept: checkFinite,
    weights: list(checkFinite, length),
    random: checkCount,
  });
}

function settingsOf(options: OnlineRegressorOptions): Settings {
  checkOptions('OnlineRegressor', options, [
    'batchSize',
    'penalty',
    'degree',
    'alpha',
    'learningRate',
    'epochs',
    'seed',
  ]);
  const {
    batchSize = 50,
    penalty = 'l2',
    degree = 2,
    alpha = 0.01,
    learningRate = 0.01,
    epochs = 5,
    seed = 1,
  } = options;
  return {
    batchSize: checkInteger('batchSize', batchSize, 1),
    penalty: checkOneOf('penalty', penalty, ['l2', 'l1']),
    degree: checkInteger('degree', degree, 1, 3),
    alpha: checkNonNegative('alpha', alpha),
    learningRate: checkPositive('learningRate', learningRate),
    epochs: checkInteger('epochs', epochs, 1),
    seed: checkInteger('seed', seed, 0),
  };
}

/**
 * Online regression, after Moradi, Wang and Zhu: a polynomial in the probe times, updated by stochastic gradient
 * descent from each new batch alone. It has no prediction before its first batch.
 */
export class OnlineRegressor implements Learner {
  readonly #options: Settings;
  readonly #loop: BatchLoop<Model>;

  constructor(options: OnlineRegressorOptions = {}) {
    const checked = (this.#options = settingsOf(options));
    const terms = termsOf(checked.degree);
    this.#loop = new BatchLoop<Model>({
      batchSize: checked.batchSize,
      fit: (model, batch) => descend(model, batch, terms, checked),
      estimate: (model, inputs) =>
        (model.intercept + dot(model.weights, standardised(model, terms, expand(terms, inputs)))) *
        Math.exp(model.logTypical),
    });
  }

  /** Restores what {@link OnlineRegressor.toJSON} gave, settings included. */
  static fromJSON(json: unknown): OnlineRegressor {
    const { settings: options, loop } = restoreLoop(json, FORMAT, checkedBy(settingsOf), modelShape);
    const regressor = new OnlineRegressor(options);
    regressor.#loop.state = loop;
    return regressor;
  }

  /** Changes nothing. Undefined before the first batch. */
  predict(conditions: Conditions = {}): Prediction | undefined {
    return this.#loop.predict(conditions);
  }

  /** Updates the weights when the run completes a batch. */
  learn(tuple: Tuple): Promise<void> {
    return this.#loop.learn(tuple);
  }

  /** The settings and the whole state, as of the last `learn` that has settled. */
  toJSON(): LearnerSnapshot {
    return this.#loop.snapshot(FORMAT, this.#options);
  }
}

function standardised({ count, means, squares }: Model, terms: number[][], values: number[]): number[] {
  const spreads = means.map((mean, term) => spreadOf(squares[term]!, mean, count));
  return values.map((value, term) =>
    varies(terms, spreads, term) ? clamp((value - means[term]!) / spreads[term]!, -10, 10) : 0,
  );
}

function descend(old: Model | null, batch: Row[], terms: number[][], options: Settings): Model {
  const { penalty, alpha, learningRate, epochs, seed } = options;
  const copy = (values?: number[]): number[] => values?.slice() ?? terms.map(() => 0);
  const model: Model = {
    count: old?.count ?? 0,
    means: copy(old?.means),
    squares: copy(old?.squares),
    logTypical: old?.logTypical ?? 0,
    intercept: old?.intercept ?? 1,
    weights: copy(old?.weights),
    random: old?.random ?? seed,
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
