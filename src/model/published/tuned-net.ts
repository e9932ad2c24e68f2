import { checkCount, checkFraction, checkFunction, checkSignal } from '../../core/checks.js';
import { orDefault, readOptions } from '../../core/options.js';
import { Random } from '../../core/random.js';
import { fields, integer, list, optional } from '../../core/shapes.js';
import { mean } from '../../core/statistics.js';
import { relativeError } from '../scorecard.js';
import { BatchLearner, type Method } from './batch-learner.js';
import { type Row, ROW } from './inputs.js';
import { logSecondsOf, type Network, NETWORK, newNetwork, trainNetwork } from './network.js';
import { suggest, type Trial } from './parzen.js';

/** What the search of a {@link TunedNet} chooses. */
export interface Hyperparameters {
  /** Hidden layers, from 1 to 5. */
  layers: number;
  /** Units in each, from 4 to 32. */
  width: number;
  /** Adam's first step size, from 0.002 to 0.05. */
  learningRate: number;
  /** From 0.001 to 1. */
  weightDecay: number;
  /** Gradient steps, from 50 to 300. */
  steps: number;
}

/** Reported after each trial of a search. */
export interface TuningProgress {
  /** Trials done, out of `trials`. */
  trial: number;
  trials: number;
  /** The best settings so far, and their mean relative error on the latest quarter of the history. */
  best: Hyperparameters;
  error: number;
}

/** Settings of a {@link TunedNet}. */
export interface TunedNetOptions {
  /** Runs between trainings, at least 4. Default 50. */
  batchSize?: number;
  /** The budget of each search: how many networks it trains. Default 20. */
  trials?: number;
  /** How many of the latest runs are kept to train on, at least 4. Default 2,000. */
  historySize?: number;
  /** Default 1. */
  seed?: number;
  /** Ends any search or training: that `learn` rejects and changes nothing. */
  signal?: AbortSignal;
  onProgress?: (progress: TuningProgress) => void;
}

type Settings = TunedNetOptions & Required<Omit<TunedNetOptions, 'signal' | 'onProgress'>>;

const SETTINGS = {
  batchSize: orDefault(integer(4), 50),
  trials: orDefault(integer(1), 20),
  historySize: orDefault(integer(4), 2000),
  seed: orDefault(integer(0), 1),
  signal: (_: string, signal: unknown) => checkSignal(signal),
  onProgress: optional(checkFunction),
};

const DIMENSIONS = 5;
const MODEL = fields({
  rows: list(ROW),
  runs: checkCount,
  /** `runs` at the last search, and the point of the unit cube that it chose. */
  searchedAt: checkCount,
  point: list(checkFraction, DIMENSIONS),
  network: NETWORK,
  random: checkCount,
});
type Model = ReturnType<typeof MODEL>;

const FORMAT = 'forerun-tuned-net';

/**
 * The yardstick of Moradi, Wang and Zhu: a network trained on the whole history after each batch. A tree-structured
 * Parzen estimator searches its hyper-parameters at the first batch, and again whenever the runs have doubled.
 */
export class TunedNet extends BatchLearner {
  constructor(options: TunedNetOptions = {}) {
    const { signal, onProgress, ...settings } = readOptions('TunedNet', options, SETTINGS);
    const method: Method<Model> = {
      format: FORMAT,
      settings,
      checkModel: MODEL,
      fit: (model, batch) => retrain(model, batch, { ...settings, signal, onProgress }),
      estimate: ({ network }, inputs) => Math.exp(logSecondsOf(network, inputs)),
    };
    super(method);
  }

  /** Restores what `toJSON` gave. `hooks` are the two settings that a snapshot cannot hold. */
  static fromJSON(json: unknown, hooks: Pick<TunedNetOptions, 'signal' | 'onProgress'> = {}): TunedNet {
    return BatchLearner.restored(json, FORMAT, (settings: object) => new TunedNet({ ...hooks, ...settings }));
  }

  /** What the last search chose. Undefined before the first batch. */
  get hyperparameters(): Hyperparameters | undefined {
    const model = this.state.model as Model | null;
    return model ? decode(model.point) : undefined;
  }
}

function decode(point: number[]): Hyperparameters {
  const between = (dimension: number, least: number, most: number): number =>
    least * (most / least) ** point[dimension]!;
  return {
    layers: Math.round(between(0, 1, 5.4)),
    width: Math.round(between(1, 4, 32)),
    learningRate: between(2, 0.002, 0.05),
    weightDecay: between(3, 0.001, 1),
    steps: Math.round(between(4, 50, 300)),
  };
}

function train(point: number[], rows: Row[], random: Random, signal?: AbortSignal): Promise<Network> {
  const { layers, width, ...training } = decode(point);
  return trainNetwork(newNetwork(rows, layers, width, random), rows, { ...training, signal }, random);
}

async function retrain(model: Model | null, batch: Row[], options: Settings): Promise<Model> {
  const random = new Random(model?.random ?? options.seed);
  const rows = [...(model?.rows ?? []), ...batch].slice(-options.historySize);
  const runs = (model?.runs ?? 0) + batch.length;
  const { point, searchedAt } =
    model && runs < 2 * model.searchedAt
      ? model
      : { point: await search(rows, random, options), searchedAt: runs };
  const network = await train(point, rows, random, options.signal);
  return { rows, runs, searchedAt, point, network, random: random.state };
}

/** Trials are judged on runs later than all they were trained on. */
async function search(rows: Row[], random: Random, options: Settings): Promise<number[]> {
  const split = Math.floor(0.75 * rows.length);
  const tried: Trial[] = [];
  let best: Trial | undefined;
  while (tried.length < options.trials) {
    const point = suggest(tried, DIMENSIONS, random);
    const network = await train(point, rows.slice(0, split), random, options.signal);
    const errors = rows
      .slice(split)
      .map(({ inputs, seconds }) => relativeError(seconds, Math.exp(logSecondsOf(network, inputs))));
    const trial = { point, loss: mean(errors) };
    tried.push(trial);
    if (!best || trial.loss < best.loss) best = trial;
    options.onProgress?.({
      trial: tried.length,
      trials: options.trials,
      best: decode(best.point),
      error: best.loss,
    });
  }
  return best!.point;
}
