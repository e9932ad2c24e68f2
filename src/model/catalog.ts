import { checkOneOf } from '../core/checks.js';
import { RuntimeModel } from './default/runtime-model.js';
import type { Learner } from './learner.js';

const sliding = async (penalty: 'lasso' | 'ridge' | 'elastic-net'): Promise<Learner> =>
  new (await import('./published/sliding-window-trainer.js')).SlidingWindowTrainer({ penalty });
const online = async (penalty: 'l1' | 'l2'): Promise<Learner> =>
  new (await import('./published/online-regressor.js')).OnlineRegressor({ penalty });

/** To add a learner, add its line here. */
const LEARNERS = {
  default: async (): Promise<Learner> => new RuntimeModel(),
  lasso: () => sliding('lasso'),
  ridge: () => sliding('ridge'),
  'elastic-net': () => sliding('elastic-net'),
  sgd: () => online('l2'),
  'sgd-lasso': () => online('l1'),
  progressive: async (): Promise<Learner> =>
    new (await import('./published/progressive-net.js')).ProgressiveNet(),
  tuned: async (): Promise<Learner> => new (await import('./published/tuned-net.js')).TunedNet(),
};

/**
 * A learner with its default settings, by name: `default` is {@link RuntimeModel}; `lasso`, `ridge` and
 * `elastic-net` are {@link SlidingWindowTrainer}; `sgd` and `sgd-lasso` are {@link OnlineRegressor}; `progressive`
 * is {@link ProgressiveNet}; `tuned` is {@link TunedNet}.
 * @useDeclaredType
 */
export type ModelName = keyof typeof LEARNERS;

/** Every {@link ModelName}. */
export const MODEL_NAMES: readonly ModelName[] = Object.freeze(Object.keys(LEARNERS) as ModelName[]);

/** A fresh learner. All but the default load on first use. */
export async function createLearner(name: ModelName): Promise<Learner> {
  return LEARNERS[checkOneOf('model', name, MODEL_NAMES)]();
}
