// How a scheduler, its hosts and its workloads are described.
import {
  checkCount,
  checkFlag,
  checkFraction,
  checkFunction,
  checkName,
  checkNonNegative,
  checkPositive,
  checkTime,
  invalid,
} from '../core/checks.js';
import { orDefault, readOptions, userRecord } from '../core/options.js';
import { oneOf, optional, orInfinity } from '../core/shapes.js';
import { Affinity } from './affinity.js';
import {
  type Amounts,
  checkAmounts,
  checkCapacity,
  checkProfile,
  checkRequests,
  type Profile,
} from './demand.js';
import { type Slice, slicesOf } from './load.js';

/** A machine, or any share of one, that workloads run on. */
export interface HostSpec {
  id: string;
  /** What it can deliver. Demand above this slows its workloads down. */
  capacity: Amounts;
  /** What its workloads' requests may add up to. Default: `capacity`, resource by resource. */
  allocatable?: Amounts;
  maxWorkloads?: number;
  /** A cordoned host takes no more workloads. */
  cordoned?: boolean;
  /** For a type of machine on which pairs behave differently. Default: the scheduler's. */
  affinity?: Affinity;
}

/** A process, container or VM. */
export interface WorkloadSpec {
  id: string;
  /** The application. A workload that has not reported yet is expected to behave like others of its kind. */
  kind?: string;
  /** What its host must set aside for it. */
  requests?: Amounts;
  /** What to expect until it reports. Default: the demand of its kind, or else its requests. */
  demand?: Amounts;
  /** What to expect until it reports. */
  profile?: Profile;
  /** A pinned workload is never moved. */
  pinned?: boolean;
  /** Default: the scheduler's. */
  moveCostSeconds?: number;
  /** When it is expected to finish, in epoch milliseconds. Ignored once it has passed. */
  endsAt?: number;
}

/** A workload and the host it is on. */
export interface PlacedWorkload extends WorkloadSpec {
  host: string;
}

/** Settings of a {@link Scheduler}. The defaults suit samples every 3 s and moves that take seconds. */
export interface SchedulerOptions {
  /** The clock, in epoch milliseconds: `Date.now`, or a simulated one. */
  now: () => number;
  /**
   * `gain` (the default) moves when the expected gain exceeds the cost. `published` moves a workload whose
   * present affinity is below `threshold` to the host where it is highest.
   */
  policy?: 'gain' | 'published';
  affinity?: Affinity;
  /** The affinity below which a workload counts as suffering. Default 0.6. */
  threshold?: number;
  /** The period over which a move must pay for itself. Default: 15 times the cost of a move, and at least 60. */
  lookaheadSeconds?: number;
  /** How long a move takes; nothing is gained before it ends. Default 10. */
  moveSeconds?: number;
  /** The progress that a move costs. Default 7, as for a live migration; a restart costs more. */
  moveCostSeconds?: number;
  /** How long a workload stays after a move. Default 300. */
  cooldownSeconds?: number;
  /** How long a workload keeps away from a host it left. Default: three cooldowns. */
  noReturnSeconds?: number;
  /** The age at which a report is no longer acted on. Default 60. */
  staleSeconds?: number;
  /** The wait after a failed move. It doubles with each failure in a row, up to 64 times this. Default 30. */
  backoffSeconds?: number;
  /** Default 4. */
  maxMovesInFlight?: number;
  /** Moves begun in any 60 minutes. Default: no limit. */
  maxMovesPerHour?: number;
}

export interface Settings extends Required<SchedulerOptions> {
  /** The lookahead, from the end of a move on. */
  slices: readonly Slice[];
}

export function settingsOf(options: SchedulerOptions): Settings {
  const given = readOptions('Scheduler', options, {
    now: checkFunction,
    policy: orDefault(oneOf(['gain', 'published']), 'gain'),
    affinity: orDefault(checkAffinity, new Affinity()),
    threshold: orDefault(checkFraction, 0.6),
    lookaheadSeconds: optional(checkPositive),
    moveSeconds: orDefault(checkNonNegative, 10),
    moveCostSeconds: orDefault(checkNonNegative, 7),
    cooldownSeconds: orDefault(checkNonNegative, 300),
    noReturnSeconds: optional(checkNonNegative),
    staleSeconds: orDefault(checkPositive, 60),
    backoffSeconds: orDefault(checkNonNegative, 30),
    maxMovesInFlight: orDefault(orInfinity(checkCount), 4),
    maxMovesPerHour: orDefault(orInfinity(checkCount), Infinity),
  });
  const { lookaheadSeconds = Math.max(60, 15 * given.moveCostSeconds) } = given;
  const { noReturnSeconds = 3 * given.cooldownSeconds } = given;
  // The published policy goes by the present alone.
  const slices =
    given.policy === 'published'
      ? [{ aheadSeconds: 0, seconds: lookaheadSeconds }]
      : slicesOf(given.moveSeconds, lookaheadSeconds);
  return { ...given, lookaheadSeconds, noReturnSeconds, slices };
}

function checkAffinity(name: string, affinity: unknown): Affinity {
  if (affinity instanceof Affinity) return affinity;
  throw invalid(name, 'an Affinity', affinity);
}

export const checkHostSpec = userRecord<HostSpec>({
  id: checkName,
  capacity: checkCapacity,
  allocatable: optional(checkRequests),
  maxWorkloads: optional(checkCount),
  cordoned: optional(checkFlag),
  affinity: optional(checkAffinity),
});

/** Users may keep fields of their own in a description, but a mistyped `pinned` must not let a workload move. */
export const checkWorkloadSpec = userRecord<WorkloadSpec>({
  id: checkName,
  kind: optional(checkName),
  requests: optional(checkRequests),
  demand: optional(checkAmounts),
  profile: optional(checkProfile),
  pinned: optional(checkFlag),
  moveCostSeconds: optional(checkNonNegative),
  endsAt: optional(checkTime),
});
