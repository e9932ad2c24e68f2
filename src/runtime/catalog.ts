import { checkOneOf } from '../check.js';
import type { Learner } from './learner.js';
import { RuntimeModel } from './runtime-model.js';

/** A learner with its default settings, by name. */
export type ModelName = 'default';

/** Every {@link ModelName}. */
export const MODEL_NAMES: readonly ModelName[] = ['default'];

/** A fresh learner. All but the default load on first use. */
export async function createLearner(name: ModelName): Promise<Learner> {
  checkOneOf('model', name, MODEL_NAMES);
  return new RuntimeModel();
}
