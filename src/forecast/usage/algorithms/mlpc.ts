import type { Scalar, Variable } from '@tensorflow/tfjs';
import { ForerunError } from '../../../core/errors.js';
import { loadTensorFlow } from '../../../system/tensorflow.js';
import { type Dataset, labelsOf, type TrainingContext } from '../table.js';
import { standardised } from './package-data.js';
import type { PublishedDirection } from './published-models.js';
import type { Parameters } from './specs.js';

const BATCH_ROWS = 128;

/** A perceptron with one hidden layer of ReLUs, trained by Adam on a fixed number of random batches. */
export async function train(
  dataset: Dataset,
  { units, steps, learningRate }: Parameters,
  { random, pause }: TrainingContext,
): Promise<PublishedDirection> {
  const tf = await loadTensorFlow();
  const { scaler, points } = await standardised(dataset, pause);
  const labels = labelsOf(dataset);
  const width = scaler.centres.length;
  // Glorot's uniform initialisation, from our own generator since TensorFlow's default is unseeded.
  const layer = (inputs: number, outputs: number): [weights: Variable, biases: Variable] => {
    const limit = Math.sqrt(6 / (inputs + outputs));
    const start = Float32Array.from({ length: inputs * outputs }, () => (2 * random.next() - 1) * limit);
    return tf.tidy(() => [
      tf.variable(tf.tensor2d(start, [inputs, outputs])),
      tf.variable(tf.zeros([outputs])),
    ]);
  };
  const variables = [...layer(width, units!), ...layer(units!, 1)] as const;
  const [hiddenWeights, hiddenBiases, outputWeights, outputBias] = variables;
  const optimizer = tf.train.adam(learningRate);
  const loss = (): Scalar => {
    const batch = Array.from({ length: BATCH_ROWS }, () => random.below(points.length));
    const inputs = tf.tensor2d(Float32Array.from(batch.flatMap((index) => points[index]!)), [
      BATCH_ROWS,
      width,
    ]);
    const hidden = tf.relu(tf.add(tf.matMul(inputs, hiddenWeights), hiddenBiases));
    const logOdds = tf.add(tf.matMul(hidden, outputWeights), outputBias);
    const against = tf.tensor2d(
      batch.map((index) => 1 - 2 * labels[index]!),
      [BATCH_ROWS, 1],
    );
    return tf.mean(tf.softplus(tf.mul(against, logOdds)));
  };
  try {
    for (let step = 0; step < steps!; step++) {
      optimizer.minimize(loss, false, [...variables]);
      await pause(Infinity);
    }
    const [weights, biases, outputs, bias] = variables.map((variable) => [...variable.dataSync()]) as [
      number[],
      number[],
      number[],
      [number],
    ];
    if (![...weights, ...biases, ...outputs, ...bias].every(Number.isFinite))
      throw new ForerunError('TRAINING_FAILED', 'mlpc diverged: lower parameters.mlpc.learningRate');
    const unitAt = (unit: number): number[] =>
      scaler.centres.map((_, input) => weights[input * units! + unit]!);
    return {
      kind: 'mlpc',
      scaler,
      units: biases.map((each, unit) => ({ weights: unitAt(unit), bias: each, output: outputs[unit]! })),
      bias: bias[0],
    };
  } finally {
    optimizer.dispose();
    tf.dispose([...variables]);
  }
}
