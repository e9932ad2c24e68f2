import { type Check, checkCount, checkFinite, checkFlag } from '../../core/checks.js';
import { fields, nullable } from '../../core/shapes.js';
import { type Shift, SHIFT } from '../shift.js';
import { HOST, type Query, valueAt } from './table.js';
import { kindOf, type WorkFit } from './work.js';

/** The runs that a change is about: all, those on one host, or those of the same kind as one run. */
export interface Scope {
  host: number | null;
  kind: number | null;
}

/** The latest lasting change. */
export interface LastChange extends Scope {
  /** The serial number of the first run that showed it. */
  serial: number;
  /** The level of the runs that confirmed it. */
  level: number;
  /** What was added to the log time, and to the log CPU time, of the runs before it. */
  moved: number;
  movedCpu: number;
  shift: Shift;
  /** Whether it has lasted long enough to be told of. */
  reported: boolean;
}

export const LAST_CHANGE: Check<LastChange> = fields({
  host: nullable(checkCount),
  kind: nullable(checkFinite),
  serial: checkCount,
  level: checkFinite,
  moved: checkFinite,
  movedCpu: checkFinite,
  shift: SHIFT,
  reported: checkFlag,
});

export function isInScope({ host, kind }: Scope, { terms }: WorkFit, query: Query): boolean {
  return (host === null || host === valueAt(query, HOST)) && (kind === null || kind === kindOf(terms, query));
}
