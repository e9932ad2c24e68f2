// The published classifiers, each trained by its package and then taken out of it.
import type { Scalar, Variable } from '@tensorflow/tfjs';
import type { CartNode } from 'ml-cart';
import { ForerunError, messageOf } from '../../../core/errors.js';
import type { Random } from '../../../core/random.js';
import { clamp, mean, sum } from '../../../core/statistics.js';
import { loadTensorFlow } from '../../../system/tensorflow.js';
import { atMost, type Example, type TrainingContext } from '../examples.js';
import { publishedWidth } from '../features/features.js';
import {
  type Direction,
  type Gaussians,
  type Scaler,
  standardScores,
  type Tree,
  treeOutput,
} from '../model.js';
import type { Parameters } from './specs.js';

type Trainer = (examples: Example[], parameters: Parameters, context: TrainingContext) => Promise<Direction>;

/** Gaussian naive Bayes. The variance floor is a share of each column's own variance, so units do not matter. */
const gnb: Trainer = async (examples, { varianceFloor }, context) => {
  const { GaussianNB } = await import('ml-naivebayes').catch(notLoaded);
  const { scaler, points } = await standardised(examples, context);
  const bayes = new GaussianNB();
  bayes.train(points, labelsOf(examples));
  const gaussians = (label: number): Gaussians => {
    const [logPrior, ...terms] = bayes.calculateProbabilities[label]!;
    // The package's deviation of equal values can round to the root of a negative number.
    const variances = terms.map(([, term]) => (-term / 2 || 0) + varianceFloor!);
    return { logPrior, means: bayes.means[label]!, variances };
  };
  return { kind: 'gnb', scaler, falls: gaussians(0), rises: gaussians(1) };
};

/** Keeps the vote of a stump that makes no error finite. */
const LEAST_ERROR = 1e-6;

/**
 * Discrete AdaBoost (Freund and Schapire, 1997) on stumps. ml-cart takes no weights and is quadratic, so each
 * stump is grown on a small sample drawn by weight, and then judged on all the rows.
 */
const abc: Trainer = async (examples, { trees: rounds, learningRate, treeRows }, context) => {
  const { DecisionTreeClassifier } = await import('ml-cart').catch(notLoaded);
  let weights = examples.map(() => 1 / examples.length);
  const trees: Tree[] = [];
  while (trees.length < rounds!) {
    const sample = drawByWeight(weights, treeRows!, context.random).map((index) => examples[index]!);
    // The package searches a leaf for splits before it checks the depth, unless the leaf is under minNumSamples.
    const cart = new DecisionTreeClassifier({
      maxDepth: 1,
      minNumSamples: sample.length - 1,
      gainThreshold: 0,
    });
    cart.train(pointsOf(sample, context), labelsOf(sample));
    const stump = plainTree(cart.root, Math.round);
    const wrong = examples.map(({ features, label }) => +(treeOutput(stump, features) !== label));
    const error = clamp(sum(weights.filter((_, index) => wrong[index])), LEAST_ERROR, 1 - LEAST_ERROR);
    const vote = learningRate! * Math.log((1 - error) / error);
    trees.push(plainTree(cart.root, (share) => (share >= 0.5 ? vote : -vote)));
    if (error === LEAST_ERROR) break;
    const raised = weights.map((weight, index) => weight * Math.exp(vote * wrong[index]!));
    const total = sum(raised);
    weights = raised.map((weight) => weight / total);
    await context.pause();
  }
  return { kind: 'abc', trees };
};

/** Stratified resampling of weights that sum to one: it has less noise than independent draws. */
function drawByWeight(weights: number[], count: number, random: Random): number[] {
  let index = 0;
  let covered = weights[0]!;
  return Array.from({ length: count }, (_, draw) => {
    const point = (draw + random.next()) / count;
    while (covered < point && index < weights.length - 1) covered += weights[++index]!;
    return index;
  });
}

/** Nodes this small are not split; it stands in for a least leaf size, which the package lacks. */
const SMALLEST_NODE = 10;

/** A random forest, grown a tree at a time so that training can pause, and each on its own sample since the package is quadratic. */
const rfc: Trainer = async (examples, { trees: count, depth, featureShare, treeRows }, context) => {
  const { RandomForestClassifier } = await import('ml-random-forest').catch(notLoaded);
  const trees: Tree[] = [];
  while (trees.length < count!) {
    const sample = atMost(treeRows!, examples, context.random);
    const forest = new RandomForestClassifier({
      nEstimators: 1,
      // The package reads 1 as all the columns.
      maxFeatures: Math.max(2, Math.round(featureShare! * publishedWidth(context.layout))),
      replacement: false,
      useSampleBagging: true,
      noOOB: true,
      seed: context.random.below(2 ** 31),
      treeOptions: { maxDepth: depth, minNumSamples: SMALLEST_NODE, gainThreshold: 0 },
    });
    forest.train(pointsOf(sample, context), labelsOf(sample));
    const [{ root }] = forest.estimators as unknown as [{ root: CartNode }];
    trees.push(plainTree(root, (share) => Math.min(1, share), forest.indexes![0]));
    await context.pause();
  }
  return { kind: 'rfc', trees };
};

/** `output` turns a leaf's share of rises into its output. `columns` maps the tree's own columns to the row's. */
function plainTree(node: CartNode, output: (share: number) => number, columns?: number[]): Tree {
  const { left, right, splitColumn, splitValue, distribution } = node;
  if (!left || !right) return output(distribution.columns > 1 ? distribution.get(0, 1) : 0);
  const column = columns?.[splitColumn] ?? splitColumn;
  return [column, splitValue, plainTree(left, output, columns), plainTree(right, output, columns)];
}

const BATCH_ROWS = 128;

/** A perceptron with one hidden layer of ReLUs, trained by Adam on a fixed number of random batches. */
const mlpc: Trainer = async (examples, { units, steps, learningRate }, context) => {
  const tf = await loadTensorFlow();
  const { random, pause } = context;
  const { scaler, points } = await standardised(examples, context);
  // Glorot's uniform initialisation, from our own generator since TensorFlow's default is unseeded.
  const layer = (inputs: number, outputs: number): [weights: Variable, biases: Variable] => {
    const limit = Math.sqrt(6 / (inputs + outputs));
    const start = Float32Array.from({ length: inputs * outputs }, () => (2 * random.next() - 1) * limit);
    return tf.tidy(() => [
      tf.variable(tf.tensor2d(start, [inputs, outputs])),
      tf.variable(tf.zeros([outputs])),
    ]);
  };
  const variables = [...layer(scaler.centres.length, units!), ...layer(units!, 1)] as const;
  const [hiddenWeights, hiddenBiases, outputWeights, outputBias] = variables;
  const optimizer = tf.train.adam(learningRate);
  const loss = (): Scalar => {
    const batch = Array.from({ length: BATCH_ROWS }, () => random.below(points.length));
    const inputs = tf.tensor2d(batch.map((index) => points[index]!));
    const hidden = tf.relu(tf.add(tf.matMul(inputs, hiddenWeights), hiddenBiases));
    const logOdds = tf.add(tf.matMul(hidden, outputWeights), outputBias);
    const against = tf.tensor2d(batch.map((index) => [1 - 2 * examples[index]!.label]));
    return tf.mean(tf.softplus(tf.mul(against, logOdds)));
  };
  try {
    for (let step = 0; step < steps!; step++) {
      optimizer.minimize(loss, false, [...variables]);
      await pause();
    }
    if (!variables.every((variable) => variable.dataSync().every(Number.isFinite)))
      throw new ForerunError('TRAINING_FAILED', 'mlpc diverged: lower parameters.mlpc.learningRate');
    const byInput = hiddenWeights.arraySync() as number[][];
    const outputs = outputWeights.dataSync();
    const hidden = Array.from(hiddenBiases.dataSync(), (bias, unit) => ({
      weights: byInput.map((weights) => weights[unit]!),
      bias,
      output: outputs[unit]!,
    }));
    return { kind: 'mlpc', scaler, units: hidden, bias: outputBias.dataSync()[0]! };
  } finally {
    optimizer.dispose();
    tf.dispose([...variables]);
  }
};

/** Training stops after this many passes in which no multiplier was off by more than the tolerance. */
const UNCHANGED_PASSES = 5;
const TOLERANCE = 1e-3;
/** A row with a smaller multiplier is no support vector. */
const LEAST_MULTIPLIER = 1e-9;

/** A support vector machine with a Gaussian kernel. `gamma` is a multiple of one over the number of features. */
const svc: Trainer = async (examples, parameters, context) => {
  const { default: SVM } = await import('ml-svm').catch(notLoaded);
  const { scaler, points } = await standardised(examples, context);
  const gamma = parameters.gamma! / scaler.centres.length;
  const c = parameters.c!;
  const signs = examples.map(({ label }) => 2 * label - 1);
  const machine = new SVM({
    C: c,
    tol: TOLERANCE,
    maxPasses: UNCHANGED_PASSES,
    maxIterations: parameters.iterations!,
    kernel: 'rbf',
    kernelOptions: { sigma: Math.sqrt(0.5 / gamma) },
    whitening: false,
    // The package bounds its steps wrongly, so multipliers can exceed C and then diverge. It draws a number
    // before each step, which is our only chance to clip them.
    random: (): number => {
      const { alphas } = machine;
      for (let index = 0; index < alphas.length; index++) if (alphas[index]! > c) alphas[index] = c;
      return context.random.next();
    },
  });
  try {
    machine.train(points, signs);
  } catch (error) {
    // The multipliers at the limit are a usable machine, short of the optimum.
    if (messageOf(error) !== 'max iterations reached') throw error;
  }
  const vectors = machine.alphas.flatMap((alpha, index) =>
    alpha < LEAST_MULTIPLIER ? [] : { point: machine.X[index]!, weight: alpha * machine.Y[index]! },
  );
  return { kind: 'svc', scaler, gamma, vectors, bias: machine.b };
};

export const PUBLISHED = { gnb, abc, rfc, mlpc, svc };

function notLoaded(cause: unknown): never {
  throw new ForerunError('TRAINING_FAILED', `could not load a training package: ${messageOf(cause)}`, {
    cause,
  });
}

function labelsOf(examples: Example[]): number[] {
  return examples.map(({ label }) => label);
}

function pointsOf(examples: Example[], { layout }: TrainingContext): number[][] {
  return examples.map(({ features }) => [...features.subarray(0, publishedWidth(layout))]);
}

/** A smaller deviation is the rounding error of a constant column. */
const ROUNDING = { relative: 1e-10, absolute: 1e-30 };

/** The published features in standard scores. A constant column stays zero, where the packages' own scaling gives NaN. */
async function standardised(
  examples: Example[],
  { layout, pause }: TrainingContext,
): Promise<{ scaler: Scaler; points: number[][] }> {
  const scaler: Scaler = { centres: [], scales: [] };
  for (let column = 0; column < publishedWidth(layout); column++) {
    const values = examples.map(({ features }) => features[column]!);
    const centre = mean(values);
    const deviation = Math.sqrt(mean(values.map((value) => (value - centre) ** 2)));
    const varies = deviation > ROUNDING.relative * Math.abs(centre) + ROUNDING.absolute;
    scaler.centres.push(centre);
    scaler.scales.push(varies ? deviation : Math.abs(centre) + 1);
    await pause();
  }
  return { scaler, points: examples.map(({ features }) => standardScores(scaler, features)) };
}
