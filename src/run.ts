import {
  checkFinite,
  checkName,
  checkNonNegative,
  checkObject,
  checkOneOf,
  checkPositive,
  invalid,
} from './check.js';

/** Seconds that a fixed amount of each kind of work took. */
export interface ProbeTimes {
  cpu?: number;
  memory?: number;
  disk?: number;
  /** Back end, preset and version of the probe code. Times of different methods are not comparable. */
  method?: string;
}

/** What was known when a run started. Anything may be unmeasured, always or now and then. */
export interface Conditions {
  /** The run's start in epoch milliseconds; not unique. */
  time?: number;
  host?: string;
  probe?: ProbeTimes;
  /** Pressure, run queue, steal, or your own features. */
  signals?: Record<string, number>;
  /** Size of the input, in any one unit. */
  size?: number;
}

/** How a run ended. Only `ok` runs are learnt as durations. */
export type Outcome = 'ok' | 'failed' | 'killed' | 'timeout';

/** One finished run. */
export interface Tuple extends Conditions {
  seconds: number;
  /** Unique within a job: a store adds nothing for an id it knows. */
  id?: string;
  /** `ok` when absent. */
  outcome?: Outcome;
}

export const OUTCOMES = ['ok', 'failed', 'killed', 'timeout'] as const;
export const PROBE_KINDS = ['cpu', 'memory', 'disk'] as const;
export type ProbeKind = (typeof PROBE_KINDS)[number];

/** The range of `Date`. */
const LATEST_TIME = 8.64e15;

export function checkTime(name: string, value: unknown): number {
  if (typeof value === 'number' && Math.abs(value) <= LATEST_TIME) return value;
  throw invalid(name, 'an instant in epoch milliseconds', value);
}

export function checkConditions(conditions: Conditions): void {
  const { time, host, probe, signals, size } = checkObject('conditions', conditions);
  if (time !== undefined) checkTime('time', time);
  if (host !== undefined) checkName('host', host);
  if (size !== undefined) checkNonNegative('size', size);
  if (probe !== undefined) {
    checkObject('probe', probe);
    if (probe.cpu !== undefined) checkPositive('probe.cpu', probe.cpu);
    if (probe.memory !== undefined) checkPositive('probe.memory', probe.memory);
    if (probe.disk !== undefined) checkPositive('probe.disk', probe.disk);
    if (probe.method !== undefined) checkName('probe.method', probe.method);
  }
  if (signals !== undefined) {
    for (const name in checkObject('signals', signals)) {
      const value = signals[name];
      if (value !== undefined && !Number.isFinite(value)) checkFinite(`signals.${name}`, value);
    }
  }
}

export function checkTuple(tuple: Tuple): void {
  checkConditions(checkObject('the run', tuple));
  if (tuple.id !== undefined) checkName('id', tuple.id);
  if (tuple.outcome !== undefined) checkOneOf('outcome', tuple.outcome, OUTCOMES);
  // A run that failed at once can round to zero; it is kept, since it is never learnt as a duration.
  (succeeded(tuple) ? checkPositive : checkNonNegative)('seconds', tuple.seconds);
}

export function succeeded(tuple: Tuple): boolean {
  return tuple.outcome === undefined || tuple.outcome === 'ok';
}
