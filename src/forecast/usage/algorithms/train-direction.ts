import { ForerunError, messageOf } from '../../../core/errors.js';
import { sum } from '../../../core/statistics.js';
import type { Direction } from '../model.js';
import type { Algorithm } from '../options.js';
import { type TrainingContext, labelsOf, type Dataset } from '../table.js';
import type { Parameters } from './specs.js';

interface AlgorithmModule {
  train(dataset: Dataset, parameters: Parameters, context: TrainingContext): Promise<Direction>;
}

const TRAINERS: Record<Exclude<Algorithm, 'trend'>, () => Promise<AlgorithmModule>> = {
  boosted: () => import('./boosted.js'),
  gnb: () => import('./gnb.js'),
  abc: () => import('./abc.js'),
  rfc: () => import('./rfc.js'),
  mlpc: () => import('./mlpc.js'),
  svc: () => import('./svc.js'),
};

export async function trainDirection(
  algorithm: Algorithm,
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Direction> {
  if (algorithm === 'trend')
    return { kind: 'trend', column: dataset.table.layout.value(dataset.resource) + 1 };
  const count = dataset.rows.length;
  const rises = sum(labelsOf(dataset));
  // No package can describe a class from fewer than two rows; Laplace's rule gives the answer then.
  if (Math.min(rises, count - rises) < 2) return { kind: 'constant', probability: (rises + 1) / (count + 2) };
  const trainer = await TRAINERS[algorithm]().catch((cause: unknown) => {
    throw new ForerunError('TRAINING_FAILED', `could not load ${algorithm}: ${messageOf(cause)}`, { cause });
  });
  return trainer.train(dataset, parameters, context);
}
