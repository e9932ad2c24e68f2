import { checkCount, checkInteger, checkPositive } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { Random } from '../../core/random.js';
import type { Conditions, Tuple } from '../../core/run.js';
import type { Learner, LearnerSnapshot } from '../learner.js';
import type { Prediction } from '../prediction.js';
import { fields, checkedBy } from '../../core/shapes.js';
import { BatchLoop, restoreLoop } from './batch-loop.js';
import type { Row } from './inputs.js';
import { grown, logSecondsOf, type Network, NETWORK, newNetwork } from './network.js';
import { ROWS_PER_STEP, trainNetwork } from './train-network.js';

/** Settings of a {@link ProgressiveNet}. */
export interface ProgressiveNetOptions {
  /** Runs between trainings. Default 50. */
  batchSize?: number;
  /** Growth stops at this many hidden layers. Default 5. */
  maxLayers?: number;
  /** Units in each hidden layer, at most 256. Default 16. */
  width?: number;
  /** Passes over each batch; the first batch gets three times as many. Default 30. */
  epochs?: number;
  /** Adam's first step size on the first batch. Later batches divide it by the number of layers. Default 0.01. */
  learningRate?: number;
  /** Of the first weights. Default 1. */
  seed?: number;
}

type Settings = Required<ProgressiveNetOptions>;

interface Model {
  network: Network;
  random: number;
}

const FORMAT = 'forerun-progressive-net';
const MODEL = fields<Model>({ network: NETWORK, random: checkCount });

function settingsOf(options: ProgressiveNetOptions): Settings {
  checkOptions('ProgressiveNet', options, [
    'batchSize',
    'maxLayers',
    'width',
    'epochs',
    'learningRate',
    'seed',
  ]);
  const { batchSize = 50, maxLayers = 5, width = 16, epochs = 30, learningRate = 0.01, seed = 1 } = options;
  return {
    batchSize: checkInteger('batchSize', batchSize, 1),
    maxLayers: checkInteger('maxLayers', maxLayers, 1),
    width: checkInteger('width', width, 1, 256),
    epochs: checkInteger('epochs', epochs, 1),
    learningRate: checkPositive('learningRate', learningRate),
    seed: checkInteger('seed', seed, 0),
  };
}

/**
 * The progressive network of Moradi, Wang and Zhu. Each batch adds a hidden layer that starts as the identity, and
 * then trains all layers on that batch alone. It has no prediction before its first batch, when it loads
 * TensorFlow.js.
 */
export class ProgressiveNet implements Learner {
  readonly #options: Settings;
  readonly #loop: BatchLoop<Model>;

  constructor(options: ProgressiveNetOptions = {}) {
    const checked = (this.#options = settingsOf(options));
    this.#loop = new BatchLoop<Model>({
      batchSize: checked.batchSize,
      fit: (model, batch) => growAndTrain(model, batch, checked),
      estimate: ({ network }, inputs) => Math.exp(logSecondsOf(network, inputs)),
    });
  }

  /** Restores what {@link ProgressiveNet.toJSON} gave, settings included. */
  static fromJSON(json: unknown): ProgressiveNet {
    const { settings: options, loop } = restoreLoop(json, FORMAT, checkedBy(settingsOf), () => MODEL);
    const net = new ProgressiveNet(options);
    net.#loop.state = loop;
    return net;
  }

  /** How many hidden layers the network has grown so far. */
  get layers(): number {
    return (this.#loop.state.model?.network.layers.length ?? 1) - 1;
  }

  /** Changes nothing. Undefined before the first batch. */
  predict(conditions: Conditions = {}): Prediction | undefined {
    return this.#loop.predict(conditions);
  }

  /** Grows and trains when the run completes a batch, in slices that leave the event loop free. */
  learn(tuple: Tuple): Promise<void> {
    return this.#loop.learn(tuple);
  }

  /** The settings and the whole state, as of the last `learn` that has settled. */
  toJSON(): LearnerSnapshot {
    return this.#loop.snapshot(FORMAT, this.#options);
  }
}

async function growAndTrain(model: Model | null, batch: Row[], options: Settings): Promise<Model> {
  const random = new Random(model?.random ?? options.seed);
  let network = model?.network ?? newNetwork(batch, 1, options.width, random);
  if (model && network.layers.length - 1 < options.maxLayers) network = grown(network);
  const training = {
    steps: options.epochs * (model ? 1 : 3) * Math.ceil(batch.length / ROWS_PER_STEP),
    // Every layer moves the output, so a deeper network takes smaller steps and forgets less of earlier batches.
    learningRate: options.learningRate / (network.layers.length - 1),
    weightDecay: 0,
  };
  return { network: await trainNetwork(network, batch, training, random), random: random.state };
}
