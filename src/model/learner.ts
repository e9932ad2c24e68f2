import { refuseMisspellings } from '../core/options.js';
import { checkConditions, checkTuple, type Conditions, type Tuple, TUPLE_FIELDS } from '../core/run.js';
import type { Prediction } from './prediction.js';

/** A learner's whole state as plain JSON. Hand it to `fromJSON` of the class that made it. */
export interface LearnerSnapshot {
  format: string;
  version: number;
  /** The layout belongs to the format and version. */
  state: unknown;
}

/** Learns one job's run time from its runs, one at a time. */
export interface Learner {
  /** Changes nothing. Undefined while there is nothing to go on. */
  predict(conditions: Conditions): Prediction | undefined;
  /**
   * Only an `ok` run gives a duration; a `timeout` gives a lower bound, which the default learner alone uses.
   * Overlapping calls apply in order, and a refused run changes nothing.
   */
  learn(tuple: Tuple): Promise<void>;
  toJSON(): LearnerSnapshot;
}

/** A whole run, as a store gives it back, may be asked about too, or a command's result with the signal that ended it. */
const RUN_FIELDS = [...Object.keys(TUPLE_FIELDS), 'predicted', 'signal'];

/** A checked copy of what a learner is asked about. */
export function checkAsked(conditions: Conditions): Conditions {
  return checkConditions(refuseMisspellings('conditions', conditions, RUN_FIELDS));
}

/** A checked copy of a run that a learner is taught. */
export function checkTaught(tuple: Tuple): Tuple {
  return checkTuple(refuseMisspellings('the run', tuple, RUN_FIELDS));
}
