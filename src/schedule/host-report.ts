import { checkFinite, checkNonNegative, checkTime } from '../core/checks.js';
import { checkProbeTimes, type ProbeTimes } from '../core/run.js';
import { type FieldChecks, fields, optional, record } from '../core/shapes.js';
import { checkAhead, type DemandAhead } from './demand.js';

/** What was measured of a whole host. A sample of `collectHost` is one, and so is a published probe reading. */
export interface HostReport {
  /** When it was measured, in epoch milliseconds. */
  time: number;
  /** Cores in use by everything on the host. */
  cpu?: number;
  /** Bytes per second. */
  io?: number;
  /** Cores that its tasks waited for. */
  waiting?: number;
  /** Cores that the hypervisor gave to others while the host wanted them. */
  steal?: number;
  /** The CPU time is compared with the host's own quicker readings. */
  probe?: ProbeTimes;
  /** A probe's signals, of which `steal` is used. */
  signals?: Record<string, number>;
  /** A forecast of the load that belongs to no known workload. Default: from how long such load has lasted before. */
  ahead?: readonly DemandAhead[];
}

const amount = optional(checkNonNegative);

export const checkHostReport = fields<HostReport>({
  time: checkTime,
  cpu: amount,
  io: amount,
  waiting: amount,
  steal: amount,
  probe: optional(checkProbeTimes),
  signals: optional(record(checkFinite)),
  ahead: optional((_name, ahead) => checkAhead(ahead as DemandAhead[])),
} satisfies FieldChecks<HostReport>);
