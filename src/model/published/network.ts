// The networks of the published learners, and how they are trained.
import { setImmediate } from 'node:timers/promises';
import type { Tensor, Tensor2D } from '@tensorflow/tfjs';
import { checkFinite } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import type { Random } from '../../core/random.js';
import { fields, list, where } from '../../core/shapes.js';
import { clamp, median } from '../../core/statistics.js';
import { loadTensorFlow, type TensorFlow } from '../../system/tensorflow.js';
import { INPUTS, type Row } from './inputs.js';

/** A dense layer. `weights` has a row for each input and a column for each bias. */
const LAYER = fields({ weights: list(checkFinite), biases: list(checkFinite) });

/** A ReLU network from log inputs to log seconds, as plain arrays, so that predicting needs no TensorFlow. */
export const NETWORK = fields({
  /** Subtracted from the log inputs. */
  centres: list(checkFinite, INPUTS.length),
  /** Added to the output. */
  offset: checkFinite,
  /** The hidden layers, then the linear output. */
  layers: where(
    list(LAYER),
    'layers that fit each other',
    (layers) =>
      layers.at(-1)?.biases.length === 1 &&
      layers.every(
        ({ weights, biases }, index) =>
          weights.length === biases.length * (layers[index - 1]?.biases ?? INPUTS).length,
      ),
  ),
});
export type Network = ReturnType<typeof NETWORK>;

/** Inputs are multiples of their first value; the constant gives a size of zero a log. */
const logOf = (input: number): number => Math.log(input + 1e-4);

/** He initialisation, centred on `rows`. The output starts small, so the first guess is near the median run. */
export function newNetwork(rows: Row[], hiddenLayers: number, width: number, random: Random): Network {
  const sizes = [INPUTS.length, ...new Array<number>(hiddenLayers).fill(width), 1];
  const layers = sizes.slice(1).map((outputs, index) => {
    const inputs = sizes[index]!;
    const spread = Math.sqrt(2 / inputs) * (index === hiddenLayers ? 0.1 : 1);
    const weights = Array.from({ length: inputs * outputs }, () => spread * random.normal());
    return { weights, biases: new Array<number>(outputs).fill(0) };
  });
  const centres = INPUTS.map((_, index) => median(rows.map(({ inputs }) => logOf(inputs[index]!))));
  return { centres, offset: median(rows.map(({ seconds }) => Math.log(seconds))), layers };
}

/** Adds an identity layer before the output. Its inputs come from a ReLU, so its own ReLU changes none of them. */
export function grown(network: Network): Network {
  const width = network.layers.at(-2)!.biases.length;
  const weights = Array.from({ length: width * width }, (_, cell) => (cell % (width + 1) === 0 ? 1 : 0));
  return {
    ...network,
    layers: network.layers.toSpliced(-1, 0, { weights, biases: new Array<number>(width).fill(0) }),
  };
}

function featuresOf({ centres }: Network, inputs: readonly number[]): number[] {
  return inputs.map((input, index) => clamp(logOf(input) - centres[index]!, -8, 8));
}

export function logSecondsOf(network: Network, inputs: readonly number[]): number {
  let values = featuresOf(network, inputs);
  network.layers.forEach(({ weights, biases }, depth) => {
    const from = values;
    values = biases.map((bias, column) => {
      let total = bias;
      for (let row = 0; row < from.length; row++)
        total += from[row]! * weights[row * biases.length + column]!;
      return depth === network.layers.length - 1 ? total : Math.max(total, 0);
    });
  });
  return network.offset + values[0]!;
}

interface Training {
  steps: number;
  learningRate: number;
  /** The share of each weight that is taken off at each step, as a multiple of the learning rate (AdamW). */
  weightDecay: number;
  signal?: AbortSignal;
}

/** Bounds the time between turns of the event loop to a few milliseconds. */
export const ROWS_PER_STEP = 64;
/** Errors in log time above this count linearly, so outliers do not drag the fit. */
const HUBER_DELTA = 0.05;

/**
 * Trains a copy of `start` with Adam. TensorFlow computes the gradients; the update is on plain arrays, since its
 * optimiser runs a dozen kernels for each weight tensor and would take longer than the network itself. No tensor
 * lives across an `await`, so none can leak and trainings can interleave.
 */
export async function trainNetwork(
  start: Network,
  rows: Row[],
  training: Training,
  random: Random,
): Promise<Network> {
  const { steps, learningRate, weightDecay, signal } = training;
  const tf = await loadTensorFlow();
  const network = structuredClone(start);
  // The best constant shift has a closed form, and Adam would need many steps to follow a change of level.
  network.offset += median(
    rows.map(({ inputs, seconds }) => Math.log(seconds) - logSecondsOf(start, inputs)),
  );
  const examples = rows.map(({ inputs, seconds }) => ({
    features: featuresOf(network, inputs),
    target: Math.log(seconds) - network.offset,
  }));
  const parameters = network.layers.flatMap(({ weights, biases }) => [weights, biases]);
  const firsts = parameters.map(({ length }) => new Float64Array(length));
  const seconds = parameters.map(({ length }) => new Float64Array(length));

  let waiting: typeof examples = [];
  for (let step = 1; step <= steps; step++) {
    await setImmediate();
    signal?.throwIfAborted();
    if (waiting.length === 0) waiting = random.shuffle(examples.slice());
    const gradients = gradientsOf(tf, parameters, waiting.splice(0, ROWS_PER_STEP));
    // The rate falls linearly, so that the last steps settle.
    const rate = learningRate * (1 - (step - 1) / steps);
    const correction = Math.sqrt(1 - 0.999 ** step) / (1 - 0.9 ** step);
    parameters.forEach((values, index) => {
      const gradient = gradients[index]!;
      const first = firsts[index]!;
      const second = seconds[index]!;
      for (let cell = 0; cell < values.length; cell++) {
        first[cell]! += 0.1 * (gradient[cell]! - first[cell]!);
        second[cell]! += 0.001 * (gradient[cell]! ** 2 - second[cell]!);
        const pull = (correction * first[cell]!) / (Math.sqrt(second[cell]!) + 1e-8);
        values[cell]! -= rate * (pull + weightDecay * values[cell]!);
      }
    });
  }
  if (Number.isFinite(network.offset) && parameters.every((values) => values.every(Number.isFinite)))
    return network;
  throw new ForerunError('TRAINING_FAILED', `The network diverged at a learning rate of ${learningRate}`);
}

/** Of the Huber loss, for each layer's weights and biases in turn. */
function gradientsOf(
  tf: TensorFlow,
  parameters: number[][],
  examples: { features: number[]; target: number }[],
): Float32Array[] {
  let gradients: Float32Array[] = [];
  tf.tidy(() => {
    const matrix = (values: number[], columns: number): Tensor2D =>
      tf.tensor2d(Float32Array.from(values), [values.length / columns, columns]);
    const features = matrix(
      examples.flatMap((example) => example.features),
      examples[0]!.features.length,
    );
    const targets = matrix(
      examples.map(({ target }) => target),
      1,
    );
    const loss = (...tensors: Tensor[]): Tensor => {
      let values: Tensor = features;
      for (let index = 0; index < tensors.length; index += 2) {
        values = tf.add(tf.matMul(values, tensors[index]!), tensors[index + 1]!);
        if (index + 2 < tensors.length) values = tf.relu(values);
      }
      // The smooth form of the loss, which takes fewer kernels than the piecewise one.
      return tf.mean(tf.sqrt(tf.add(tf.squaredDifference(values, targets), HUBER_DELTA ** 2)));
    };
    // A layer's weights have as many columns as it has biases.
    const tensors = parameters.map((values, index) => matrix(values, parameters[index | 1]!.length));
    gradients = tf
      .grads(loss)(tensors)
      .map((gradient) => gradient.dataSync<'float32'>());
  });
  return gradients;
}
