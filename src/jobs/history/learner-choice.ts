import { checkOneOf, invalid } from '../../core/checks.js';
import { createLearner, MODEL_NAMES, type ModelName } from '../../model/catalog.js';
import type { Learner } from '../../model/learner.js';
import type { ForerunOptions } from '../types.js';

export type ModelOption = ForerunOptions['model'];

export function checkModelOption(model: ModelOption): void {
  if (typeof model === 'string') checkOneOf('model', model, MODEL_NAMES);
  else if (model !== undefined && typeof model !== 'function' && !(isLearner(model) && restorerOf(model)))
    throw invalid('model', 'a name, a function, or a learner whose class has fromJSON', model);
}

/** A new learner for a job, or undefined for the default. `stored` is the choice kept in the store. */
export async function chooseLearner(
  model: ModelOption,
  job: string,
  stored?: string,
): Promise<Learner | undefined> {
  if (typeof model === 'object') return restorerOf(model)!(model.toJSON());
  // A later version may have stored a name that this one does not know.
  const known = MODEL_NAMES.find((name) => name === stored);
  const choice: ModelName | Learner =
    (typeof model === 'function' ? model(job) : model) ?? known ?? 'default';
  if (typeof choice === 'string') return choice === 'default' ? undefined : createLearner(choice);
  if (isLearner(choice)) return choice;
  throw invalid(`The model for ${job}`, 'a name or a learner', choice);
}

/** The `fromJSON` of a learner's class. A learner without one is rebuilt from the runs in each process. */
export function restorerOf(learner: Learner): ((json: unknown) => Learner) | undefined {
  const type = learner.constructor as { fromJSON?: (json: unknown) => Learner } | undefined;
  return typeof learner.toJSON === 'function' ? type?.fromJSON?.bind(type) : undefined;
}

export function isLearner(value: unknown): value is Learner {
  const learner = value as Partial<Learner> | null;
  return typeof learner?.predict === 'function' && typeof learner.learn === 'function';
}
