import { addOutcome, type Timeouts } from '../../advice/limits/time-limit.js';
import type { Part } from './part.js';

export const TIMEOUTS: Part<Timeouts> = {
  name: 'timeouts',
  version: 1,
  create: () => ({ inARow: 0 }),
  restore: (json) => json as Timeouts,
  learn: addOutcome,
};
