import {
  checkFraction,
  checkFunction,
  checkInteger,
  checkNonNegative,
  checkOneOf,
  checkPositive,
} from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { Affinity } from './affinity.js';
import { checkAffinity } from './specs.js';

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

export type Settings = Required<SchedulerOptions>;

export function settingsOf(options: SchedulerOptions): Settings {
  checkOptions('Scheduler', options, [
    'now',
    'policy',
    'affinity',
    'threshold',
    'lookaheadSeconds',
    'moveSeconds',
    'moveCostSeconds',
    'cooldownSeconds',
    'noReturnSeconds',
    'staleSeconds',
    'backoffSeconds',
    'maxMovesInFlight',
    'maxMovesPerHour',
  ]);
  const cooldownSeconds = checkNonNegative('cooldownSeconds', options.cooldownSeconds ?? 300);
  const moveCostSeconds = checkNonNegative('moveCostSeconds', options.moveCostSeconds ?? 7);
  return {
    now: checkFunction('now', options.now),
    policy: checkOneOf('policy', options.policy ?? 'gain', ['gain', 'published']),
    affinity: checkAffinity(options.affinity ?? new Affinity()),
    threshold: checkFraction('threshold', options.threshold ?? 0.6),
    lookaheadSeconds: checkPositive(
      'lookaheadSeconds',
      options.lookaheadSeconds ?? Math.max(60, 15 * moveCostSeconds),
    ),
    moveSeconds: checkNonNegative('moveSeconds', options.moveSeconds ?? 10),
    moveCostSeconds,
    cooldownSeconds,
    noReturnSeconds: checkNonNegative('noReturnSeconds', options.noReturnSeconds ?? 3 * cooldownSeconds),
    staleSeconds: checkPositive('staleSeconds', options.staleSeconds ?? 60),
    backoffSeconds: checkNonNegative('backoffSeconds', options.backoffSeconds ?? 30),
    maxMovesInFlight: checkCap('maxMovesInFlight', options.maxMovesInFlight ?? 4),
    maxMovesPerHour: checkCap('maxMovesPerHour', options.maxMovesPerHour ?? Infinity),
  };
}

function checkCap(name: string, value: number): number {
  return value === Infinity ? value : checkInteger(name, value, 0);
}
