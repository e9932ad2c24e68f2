import { DEFAULT_MODEL } from './default-model.js';
import { EXECUTIONS } from './executions.js';
import type { Part } from './part.js';
import { SCORECARD } from './scorecard.js';
import { STARTS } from './starts.js';
import { TALLY } from './tally.js';
import { USAGE } from './usage.js';
import { WORK } from './work.js';

/** Everything that is learnt of a job. */
export const PARTS: readonly Part<unknown>[] = [
  TALLY,
  SCORECARD,
  DEFAULT_MODEL,
  EXECUTIONS,
  USAGE,
  STARTS,
  WORK,
];
