import { ForerunError, messageOf } from '../../core/errors.js';
import { sum } from '../../core/statistics.js';
import type { Direction } from '../model.js';
import type { Algorithm } from '../options.js';
import { type Effort, labelsOf, type Problem } from '../table.js';
import type { Parameters } from './specs.js';

interface Trainer {
  train(problem: Problem, parameters: Parameters, effort: Effort): Promise<Direction>;
}

const TRAINERS: Record<Exclude<Algorithm, 'trend'>, () => Promise<Trainer>> = {
  boosted: () => import('./boosted.js'),
  gnb: () => import('./gnb.js'),
  abc: () => import('./abc.js'),
  rfc: () => import('./rfc.js'),
  mlpc: () => import('./mlpc.js'),
  svc: () => import('./svc.js'),
};

export async function trainDirection(
  algorithm: Algorithm,
  problem: Problem,
  parameters: Parameters,
  effort: Effort,
): Promise<Direction> {
  if (algorithm === 'trend')
    return { kind: 'trend', column: problem.table.layout.value(problem.resource) + 1 };
  const count = problem.rows.length;
  const rises = sum(labelsOf(problem));
  // No package can describe a class from fewer than two rows; Laplace's rule gives the answer then.
  if (Math.min(rises, count - rises) < 2) return { kind: 'constant', probability: (rises + 1) / (count + 2) };
  const trainer = await TRAINERS[algorithm]().catch((cause: unknown) => {
    throw new ForerunError('TRAINING_FAILED', `could not load ${algorithm}: ${messageOf(cause)}`, { cause });
  });
  return trainer.train(problem, parameters, effort);
}
