import { RuntimeModel } from '../../../model/default/runtime-model.js';
import { learnWork, type WorkHistory } from '../../../model/progress.js';
import type { Part } from './part.js';

export const WORK: Part<WorkHistory> = {
  name: 'work',
  version: 1,
  create: () => ({ work: new RuntimeModel(), profiles: [] }),
  restore: (json) => ({ ...(json as WorkHistory), work: RuntimeModel.fromJSON((json as WorkHistory).work) }),
  learn: learnWork,
};
