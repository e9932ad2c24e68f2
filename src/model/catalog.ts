import { checkOneOf } from '../core/checks.js';
import type { Learner } from './learner.js';
import { RuntimeModel } from './default/runtime-model.js';

/**
 * A learner with its default settings, by name: `default` is {@link RuntimeModel}; `lasso`, `ridge` and
 * `elastic-net` are {@link SlidingWindowTrainer}; `sgd` and `sgd-lasso` are {@link OnlineRegressor}; `progressive`
 * is {@link ProgressiveNet}; `tuned` is {@link TunedNet}.
 */
export type ModelName =
  'default' | 'lasso' | 'ridge' | 'elastic-net' | 'sgd' | 'sgd-lasso' | 'progressive' | 'tuned';

/** Every {@link ModelName}. */
export const MODEL_NAMES: readonly ModelName[] = Object.freeze([
  'default',
  'lasso',
  'ridge',
  'elastic-net',
  'sgd',
  'sgd-lasso',
  'progressive',
  'tuned',
]);

/** A fresh learner. All but the default load on first use. */
export async function createLearner(name: ModelName): Promise<Learner> {
  checkOneOf('model', name, MODEL_NAMES);
  switch (name) {
    case 'default':
      return new RuntimeModel();
    case 'lasso':
    case 'ridge':
    case 'elastic-net': {
      const { SlidingWindowTrainer } = await import('./published/sliding-window-trainer.js');
      return new SlidingWindowTrainer({ penalty: name });
    }
    case 'sgd':
    case 'sgd-lasso': {
      const { OnlineRegressor } = await import('./published/online-regressor.js');
      return new OnlineRegressor({ penalty: name === 'sgd' ? 'l2' : 'l1' });
    }
    case 'progressive':
      return new (await import('./published/progressive-net.js')).ProgressiveNet();
    case 'tuned':
      return new (await import('./published/tuned-net.js')).TunedNet();
  }
}
