import { checkCount, checkPositive } from '../../core/checks.js';
import { orDefault, readOptions } from '../../core/options.js';
import { Random } from '../../core/random.js';
import { fields, integer } from '../../core/shapes.js';
import { BatchLearner, type Method } from './batch-learner.js';
import type { Row } from './inputs.js';
import { grown, logSecondsOf, NETWORK, newNetwork, ROWS_PER_STEP, trainNetwork } from './network.js';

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

const SETTINGS = {
  batchSize: orDefault(integer(1), 50),
  maxLayers: orDefault(integer(1), 5),
  width: orDefault(integer(1, 256), 16),
  epochs: orDefault(integer(1), 30),
  learningRate: orDefault(checkPositive, 0.01),
  seed: orDefault(integer(0), 1),
};

const MODEL = fields({ network: NETWORK, random: checkCount });
type Model = ReturnType<typeof MODEL>;

const FORMAT = 'forerun-progressive-net';

/**
 * The progressive network of Moradi, Wang and Zhu. Each batch adds a hidden layer that starts as the identity, and
 * then trains all layers on that batch alone. It has no prediction before its first batch, when it loads
 * TensorFlow.js.
 */
export class ProgressiveNet extends BatchLearner {
  constructor(options: ProgressiveNetOptions = {}) {
    const settings = readOptions('ProgressiveNet', options, SETTINGS);
    const method: Method<Model> = {
      format: FORMAT,
      settings,
      checkModel: MODEL,
      fit: (model, batch) => growAndTrain(model, batch, settings),
      estimate: ({ network }, inputs) => Math.exp(logSecondsOf(network, inputs)),
    };
    super(method);
  }

  /** Restores what `toJSON` gave, settings included. */
  static fromJSON(json: unknown): ProgressiveNet {
    return BatchLearner.restored(json, FORMAT, (settings) => new ProgressiveNet(settings));
  }

  /** How many hidden layers the network has grown so far. */
  get layers(): number {
    const model = this.state.model as Model | null;
    return model ? model.network.layers.length - 1 : 0;
  }
}

async function growAndTrain(
  model: Model | null,
  batch: Row[],
  options: Required<ProgressiveNetOptions>,
): Promise<Model> {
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
