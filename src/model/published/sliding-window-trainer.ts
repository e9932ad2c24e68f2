import { checkInteger, checkOneOf, checkFraction, checkPositive } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import type { Conditions, Tuple } from '../../core/run.js';
import type { Learner, LearnerSnapshot } from '../learner.js';
import type { Prediction } from '../prediction.js';
import { checkedBy } from '../../core/shapes.js';
import { BatchLoop, restoreLoop } from './batch-loop.js';
import { INPUTS } from './inputs.js';
import { termsOf } from './polynomial.js';
import { estimate, refit, type SlidingWindowOptions, windowModel, type WindowModel } from './window-fit.js';

const FORMAT = 'forerun-sliding-window';

function settingsOf(options: SlidingWindowOptions): Required<SlidingWindowOptions> {
  checkOptions('SlidingWindowTrainer', options, [
    'batchSize',
    'windowSize',
    'penalty',
    'degree',
    'alpha',
    'l1Ratio',
    'tolerance',
  ]);
  const { batchSize = 50, windowSize = 5, penalty = 'lasso', degree = 2 } = options;
  const { alpha = 1, l1Ratio = 0.5, tolerance = 0.001 } = options;
  return {
    batchSize: checkInteger('batchSize', batchSize, 1),
    windowSize: windowSize === Infinity ? windowSize : checkInteger('windowSize', windowSize, 1),
    penalty: checkOneOf('penalty', penalty, ['lasso', 'ridge', 'elastic-net']),
    degree: checkInteger('degree', degree, 1, 3),
    alpha: checkPositive('alpha', alpha),
    l1Ratio: checkFraction('l1Ratio', l1Ratio),
    tolerance: checkPositive('tolerance', tolerance),
  };
}

/** JSON has no Infinity, so a snapshot spells it out. */
const STORED = checkedBy(
  (stored: Omit<SlidingWindowOptions, 'windowSize'> & { windowSize?: number | 'all' }) =>
    settingsOf({ ...stored, windowSize: stored.windowSize === 'all' ? Infinity : stored.windowSize }),
);

/**
 * Periodic retraining, after Moradi, Wang and Zhu: a penalised polynomial in the probe times, refitted after each
 * batch of runs on a window of the latest batches. It has no prediction before its first batch.
 */
export class SlidingWindowTrainer implements Learner {
  readonly #options: Required<SlidingWindowOptions>;
  readonly #terms: number[][];
  readonly #loop: BatchLoop<WindowModel>;

  constructor(options: SlidingWindowOptions = {}) {
    const checked = (this.#options = settingsOf(options));
    const terms = (this.#terms = termsOf(checked.degree));
    this.#loop = new BatchLoop<WindowModel>({
      batchSize: checked.batchSize,
      fit: (model, batch) => refit(model, batch, terms, checked),
      estimate: (model, inputs) => estimate(model, terms, inputs),
    });
  }

  /** Restores what {@link SlidingWindowTrainer.toJSON} gave, settings included. */
  static fromJSON(json: unknown): SlidingWindowTrainer {
    const { settings: options, loop } = restoreLoop(json, FORMAT, STORED, ({ degree }) =>
      windowModel(termsOf(degree).length),
    );
    const trainer = new SlidingWindowTrainer(options);
    trainer.#loop.state = loop;
    return trainer;
  }

  /**
   * The fitted polynomial in seconds, by term: `intercept`, `cpu`, `cpu*disk` and so on, each input in the unit
   * it was given in. Terms in an input that was never measured are left out. Undefined before the first batch.
   */
  get coefficients(): Record<string, number> | undefined {
    const { model, inputs } = this.#loop.state;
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

  /** Changes nothing. Undefined before the first batch. */
  predict(conditions: Conditions = {}): Prediction | undefined {
    return this.#loop.predict(conditions);
  }

  /** Refits when the run completes a batch. With an infinite window the cost does not grow with the history. */
  learn(tuple: Tuple): Promise<void> {
    return this.#loop.learn(tuple);
  }

  /** The settings and the whole state, as of the last `learn` that has settled. */
  toJSON(): LearnerSnapshot {
    const { windowSize } = this.#options;
    return this.#loop.snapshot(FORMAT, {
      ...this.#options,
      windowSize: windowSize === Infinity ? 'all' : windowSize,
    });
  }
}
