import SVM from 'ml-svm';
import { messageOf } from '../../core/errors.js';
import { type Effort, labelsOf, type Problem } from '../table.js';
import type { PublishedDirection } from './published-models.js';
import { standardised } from './published-rows.js';
import type { Parameters } from './specs.js';

/** A support vector machine with a Gaussian kernel. `gamma` is a multiple of one over the number of features. */
export async function train(
  problem: Problem,
  parameters: Parameters,
  { random, pause }: Effort,
): Promise<PublishedDirection> {
  const { scaler, points } = await standardised(problem, pause);
  const gamma = parameters.gamma! / scaler.centres.length;
  const c = parameters.c!;
  const machine: SVM = new SVM({
    C: c,
    tol: 1e-3,
    maxPasses: 5,
    maxIterations: parameters.iterations!,
    kernel: 'rbf',
    kernelOptions: { sigma: Math.sqrt(0.5 / gamma) },
    whitening: false,
    // The package bounds its steps wrongly, so multipliers can pass C and then run away. It draws a number
    // before each step, which is the one chance to put them back.
    random: () => {
      const { alphas } = machine;
      for (let index = 0; index < alphas.length; index++) if (alphas[index]! > c) alphas[index] = c;
      return random.next();
    },
  });
  try {
    machine.train(
      points,
      Array.from(labelsOf(problem), (label) => 2 * label - 1),
    );
  } catch (error) {
    // The multipliers at the limit are a usable machine, short of the optimum.
    if (messageOf(error) !== 'max iterations reached') throw error;
  }
  const vectors = machine.alphas.flatMap((alpha, index) =>
    alpha < 1e-9 ? [] : { point: machine.X[index]!, weight: alpha * machine.Y[index]! },
  );
  return { kind: 'svc', scaler, gamma, vectors, bias: machine.b };
}
