import {
  type Check,
  checkFinite,
  checkFlag,
  checkName,
  checkNonNegative,
  checkObject,
  checkPositive,
  checkTime,
} from './checks.js';
import { ForerunError } from './errors.js';
import { userRecord } from './options.js';
import { type FieldChecks, fields, list, oneOf, optional, record, where } from './shapes.js';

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
  /** What kind of run this is: its branch, codec, user, queue or machine type. At most 64. */
  labels?: Record<string, string>;
  /** The time limit that the run was given by whatever runs it. No prediction of a finish exceeds it. */
  limitSeconds?: number;
  /** Runs with the same value were steps of one execution of a pipeline. */
  execution?: string;
}

/** What a run's whole process tree used. What was not measured is absent. */
export interface RunUsage {
  /** Bytes, on one node. With `outOfMemory` it is a lower bound on what the run needed. */
  peakMemory?: number;
  /** User and system time, summed over all cores. */
  cpuSeconds?: number;
  /** The run was killed for lack of memory. */
  outOfMemory?: boolean;
  /** The CPU time used so far, at moments through the run. A store keeps at most 32 of the points. */
  cpuTrace?: CpuTrace;
  /** The bytes that it was allowed on one node. */
  memoryLimit?: number;
  /** That limit was asked for per core, as with Slurm's `--mem-per-cpu`. */
  memoryPerCore?: boolean;
  /** The cores that it was given, over all its tasks. */
  cores?: number;
  /** How many tasks (ranks) a batch system started for it, and on how many nodes. 1 when absent. */
  tasks?: number;
  nodes?: number;
  /** The run was killed together with its wrapper, so its time and usage are the last that were known. */
  lost?: boolean;
}

/** Pairs of seconds since a run's start and the CPU seconds that it had used by then, in the order of time. */
export type CpuTrace = [elapsedSeconds: number, cpuSeconds: number][];

/** How a run ended. An `ok` run is learnt as a duration, and a `timeout` as a lower bound on one. */
export type Outcome = 'ok' | 'failed' | 'killed' | 'timeout';

/** One finished run. */
export interface Tuple extends Conditions {
  seconds: number;
  /** Unique within a job: a store adds nothing for an id it knows. */
  id?: string;
  /** `ok` when absent. */
  outcome?: Outcome;
  usage?: RunUsage;
  /** How long the run waited in a queue before it started. */
  queuedSeconds?: number;
  /** How many runs of each kind shared its host, on average. A dispatcher records it. */
  beside?: Record<string, number>;
}

export const OUTCOMES = ['ok', 'failed', 'killed', 'timeout'] as const;
export const PROBE_KINDS = ['cpu', 'memory', 'disk'] as const;
export type ProbeKind = (typeof PROBE_KINDS)[number];

const MOST_LABELS = 64;

/** An empty value is allowed, as when an environment variable is not set. */
const checkLabelValue: Check<string> = (name, value) => (value === '' ? value : checkName(name, value));

const checkLabels = where(record(checkLabelValue), `at most ${MOST_LABELS} labels`, (labels) => {
  const names = Object.keys(labels);
  for (const name of names) checkName("A label's name", name);
  return names.length <= MOST_LABELS;
});

/** Only the times and the method are copied, so a whole reading may be passed where they are asked for. */
export const checkProbeTimes = userRecord<ProbeTimes>({
  cpu: optional(checkPositive),
  memory: optional(checkPositive),
  disk: optional(checkPositive),
  method: optional(checkName),
});

export const checkCpuTrace = where(
  list(list(checkNonNegative, 2)) as Check<CpuTrace>,
  'pairs of elapsed and CPU seconds, in the order of time',
  (trace) => trace.every(([elapsed], index) => index === 0 || elapsed >= trace[index - 1]![0]),
);

const STORED_TRACE_POINTS = 32;

/** Of a trace with more than `most` points, the last in each of that many equal spans of time. */
export function thinTrace(trace: CpuTrace, most = STORED_TRACE_POINTS): CpuTrace {
  if (trace.length <= most) return trace;
  const spans = trace.map(([elapsed]) => Math.ceil(most * (elapsed / trace.at(-1)![0])) || 1);
  return trace.filter((_, index) => spans[index] !== spans[index + 1]);
}

/**
 * A run's fields, listed once. Stores, tickets, exports and adapters copy a run through these tables, so a field
 * that is added here travels everywhere.
 */
export const CONDITION_FIELDS: FieldChecks<Conditions> = {
  time: optional(checkTime),
  host: optional(checkName),
  size: optional(checkNonNegative),
  probe: optional(checkProbeTimes),
  signals: optional(record(checkFinite)),
  labels: optional(checkLabels),
  limitSeconds: optional(checkPositive),
  execution: optional(checkName),
};

export const TUPLE_FIELDS: FieldChecks<Tuple> = {
  id: optional(checkName),
  // A run that failed at once can round to zero; it is kept, since it is never learnt as a duration.
  seconds: checkNonNegative,
  outcome: optional(oneOf(OUTCOMES)),
  ...CONDITION_FIELDS,
  usage: optional(
    userRecord<RunUsage>({
      peakMemory: optional(checkNonNegative),
      cpuSeconds: optional(checkNonNegative),
      outOfMemory: optional(checkFlag),
      cpuTrace: optional(checkCpuTrace),
      memoryLimit: optional(checkPositive),
      memoryPerCore: optional(checkFlag),
      cores: optional(checkPositive),
      tasks: optional(checkPositive),
      nodes: optional(checkPositive),
      lost: optional(checkFlag),
    }),
  ),
  queuedSeconds: optional(checkNonNegative),
  beside: optional(record(checkNonNegative)),
};

const CONDITIONS = fields<Conditions>(CONDITION_FIELDS);
const TUPLE = fields<Tuple>(TUPLE_FIELDS);

/** A checked copy, with every field of `Conditions` that is given and nothing else. */
export function checkConditions(conditions: Conditions): Conditions {
  refuseBareReading(checkObject('conditions', conditions));
  return CONDITIONS('', conditions);
}

/** A probe's reading has `time` and `signals`, so it compiles as conditions, and its times would go unread. */
export function refuseBareReading(given: Conditions & ProbeTimes): void {
  if (given.probe === undefined && typeof (given.cpu ?? given.memory ?? given.disk) === 'number')
    throw new ForerunError('INVALID_ARGUMENT', "A probe's times go under probe: pass { probe: reading }");
}

/** A checked copy, with every field of `Tuple` that is given and nothing else. */
export function checkTuple(tuple: Tuple): Tuple {
  if (succeeded(checkObject('the run', tuple))) checkPositive('seconds', tuple.seconds);
  return TUPLE('', tuple);
}

export function succeeded(tuple: Tuple): boolean {
  return tuple.outcome === undefined || tuple.outcome === 'ok';
}
