import { addOutcome, type Timeouts } from '../../../advice/limits/timeouts.js';
import type { Part } from './part.js';

export const TIMEOUTS: Part<Timeouts> = {
  name: 'timeouts',
  version: 2,
  create: () => ({ streaks: [] }),
  restore: (json) => json as Timeouts,
  learn: addOutcome,
};
