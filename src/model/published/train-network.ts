import { setImmediate } from 'node:timers/promises';
import type { Tensor, Tensor2D } from '@tensorflow/tfjs';
import { ForerunError } from '../../core/errors.js';
import type { Random } from '../../core/random.js';
import { median } from '../../core/statistics.js';
import { loadTensorFlow, type TensorFlow } from '../../system/tensorflow.js';
import type { Row } from './inputs.js';
import { featuresOf, logSecondsOf, type Network } from './network.js';

export interface Training {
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
      const [gradient, first, second] = [gradients[index]!, firsts[index]!, seconds[index]!];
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
