import { type Check, checkCount, checkFinite, checkPositive, checkText } from '../core/checks.js';
import { fields, oneOf, optional } from '../core/shapes.js';

/** A lasting change in how long a job takes, which its input's size, its labels and its choice of host do not account for. */
export interface Shift {
  /** The typical seconds before the change, for a run like the one that confirmed it. */
  before: number;
  /** The typical seconds since. */
  after: number;
  /** `after / before`. */
  ratio: number;
  /** How many runs have shown the change. */
  runs: number;
  /**
   * `job` if the work changed: its CPU time did, or the probes did not, or several hosts show it. `machine` if the
   * probes changed with it, or the same work took another time, or only one host of several shows it.
   */
  cause: 'job' | 'machine' | 'unknown';
  /** The start of the first run that showed it, in epoch milliseconds, if that is known. */
  since?: number;
  /** Set if only this host of several shows it. */
  host?: string;
  /** How many of the runs timed out, if any did. `after` and `ratio` may then be too low. */
  timeouts?: number;
}

export const SHIFT: Check<Shift> = fields<Shift>({
  before: checkPositive,
  after: checkPositive,
  ratio: checkPositive,
  runs: checkCount,
  cause: oneOf(['job', 'machine', 'unknown']),
  since: optional(checkFinite),
  host: optional(checkText),
  timeouts: optional(checkCount),
});
