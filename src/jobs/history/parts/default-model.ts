import { RuntimeModel } from '../../../model/default/runtime-model.js';
import type { Part } from './part.js';

/** Kept even where another learner is chosen: it explains, and stands in while that one has no prediction. */
export const DEFAULT_MODEL: Part<RuntimeModel> = {
  name: 'model',
  version: 4,
  create: () => new RuntimeModel(),
  restore: (json) => RuntimeModel.fromJSON(json),
  learn(model, run, lesson) {
    const shift = model.add(run);
    if (shift) lesson.reportShift(shift);
  },
};
