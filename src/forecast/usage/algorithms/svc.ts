import SVM from 'ml-svm';
import { messageOf } from '../../../core/errors.js';
import { type Dataset, labelsOf, type TrainingContext } from '../table.js';
import { standardised } from './package-data.js';
import type { PublishedDirection } from './published-models.js';
import type { Parameters } from './specs.js';

/** Training stops after this many passes in which no multiplier was off by more than the tolerance. */
const UNCHANGED_PASSES = 5;
const TOLERANCE = 1e-3;
/** A row with a smaller multiplier is no support vector. */
const LEAST_MULTIPLIER = 1e-9;

/** A support vector machine with a Gaussian kernel. `gamma` is a multiple of one over the number of features. */
export async function train(
  dataset: Dataset,
  parameters: Parameters,
  { random, pause }: TrainingContext,
): Promise<PublishedDirection> {
  const { scaler, points } = await standardised(dataset, pause);
  const gamma = parameters.gamma! / scaler.centres.length;
  const c = parameters.c!;
  const machine: SVM = new SVM({
    C: c,
    tol: TOLERANCE,
    maxPasses: UNCHANGED_PASSES,
    maxIterations: parameters.iterations!,
    kernel: 'rbf',
    kernelOptions: { sigma: Math.sqrt(0.5 / gamma) },
    whitening: false,
    // The package bounds its steps wrongly, so multipliers can exceed C and then diverge. It draws a number
    // before each step, which is our only chance to clip them.
    random: () => {
      const { alphas } = machine;
      for (let index = 0; index < alphas.length; index++) if (alphas[index]! > c) alphas[index] = c;
      return random.next();
    },
  });
  try {
    machine.train(
      points,
      Array.from(labelsOf(dataset), (label) => 2 * label - 1),
    );
  } catch (error) {
    // The multipliers at the limit are a usable machine, short of the optimum.
    if (messageOf(error) !== 'max iterations reached') throw error;
  }
  const vectors = machine.alphas.flatMap((alpha, index) =>
    alpha < LEAST_MULTIPLIER ? [] : { point: machine.X[index]!, weight: alpha * machine.Y[index]! },
  );
  return { kind: 'svc', scaler, gamma, vectors, bias: machine.b };
}
