import type { ForerunError } from '../core/errors.js';
import type { Reading } from '../probe/reading.js';
import type { Conditions, CpuTrace, Outcome, ProbeTimes, RunUsage, Tuple } from '../core/run.js';
import type { ModelName } from '../model/catalog.js';
import type { Learner } from '../model/learner.js';
import type { Prediction } from '../model/prediction.js';
import type { Shift } from '../model/shift.js';
import type { TimeLeft } from '../model/time-left.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { StoredRun, WaitOptions } from '../store/types.js';

/** Settings of {@link Forerun.open}. */
export interface ForerunOptions {
  /** A store or its address. By default `FORERUN_STORE`, or else a file in the user's state folder. */
  store?: TupleStore | string;
  /** The probe to use, or false to predict from history alone. By default `new Probe()`. */
  probe?: boolean | { measure(options: WaitOptions): Promise<Reading> };
  /**
   * `budget`, the default, probes before each of a job's first 30 runs and then spends about 2 % of the job's time
   * on it. `always` probes before every run.
   */
  probing?: 'budget' | 'always';
  /**
   * The learner: a name, an instance that each job gets a copy of, or a function that picks a name or makes a new
   * learner for a job. By default the one stored with {@link Forerun.setModel}, or else `RuntimeModel`, which also
   * stands in while another has no prediction.
   */
  model?: ModelName | Learner | ((job: string) => ModelName | Learner | undefined);
  /** This machine's name in the store. By default its host name. */
  host?: string;
  /** How long a host's published reading stands for that host in predictions. Default 60. */
  freshSeconds?: number;
  /**
   * How long a job waits for the store. By default 1.5 for a store that is locked or silent, and 5 while a long
   * history is being learnt.
   */
  waitSeconds?: number;
  /** The clock, in epoch milliseconds, for simulations and tests. By default `Date.now`. */
  now?: () => number;
  /** Hears of trouble that was kept from a job. By default each message goes to `process.emitWarning` once. */
  onWarning?: (warning: ForerunError) => void;
}

/** What is known about a run before it starts. Your own `signals` join the probe's. */
export interface JobOptions extends WaitOptions, Omit<Conditions, 'host' | 'probe'> {
  /**
   * True to probe now, a reading to use in its place, or false for none. Left out, a run follows the probe budget
   * and a prediction uses the host's latest fresh reading.
   */
  probe?: boolean | (ProbeTimes & { signals?: Record<string, number> });
}

/** Options of {@link Forerun.predict}. */
export interface PredictOptions extends JobOptions {
  /** Where the job would run. By default here. */
  host?: string;
}

/** Options of {@link Forerun.start}. Another host than this one is not probed. */
export interface StartOptions extends PredictOptions, Pick<Tuple, 'id' | 'queuedSeconds'> {}

/** Options of {@link Forerun.run}. */
export interface RunOptions extends JobOptions, Pick<Tuple, 'id' | 'queuedSeconds'> {
  /** The job is aborted after this long, and stored as timed out. */
  timeoutSeconds?: number;
}

/** What a running job can ask. */
export interface RunContext {
  /** Aborted on a timeout, or when the caller's signal is. */
  signal: AbortSignal;
  /** Undefined on a job's first run. */
  predicted: Prediction | undefined;
  /** What remains now: from its CPU time for a command, and from wall time for a function. */
  timeLeft: () => TimeLeft | undefined;
}

/** A run that has ended. */
export interface FinishedRun {
  seconds: number;
  predicted: Prediction | undefined;
  /** Whether the store has the run. If not, it waits in the spool for this process or the next. */
  stored: boolean;
}

/** Options of {@link Forerun.finish}. */
export interface FinishOptions {
  /** Default `ok`. */
  outcome?: Outcome;
  /** By default the time since `start`, by the clock. */
  seconds?: number;
  /** What the run used, if you measured it. */
  usage?: RunUsage;
}

/** Options of {@link Forerun.timeLeft}. */
export interface TimeLeftOptions extends Omit<JobOptions, 'size'> {
  /** The CPU time that the run has used, from its start until now. */
  cpuTrace?: CpuTrace;
}

/**
 * What {@link Forerun.subscribe} reports: this instance's runs and readings, the shifts that its runs
 * reveal, its commands' time left every 1 to 10 s, and each run started here that outlasts its predicted range.
 */
export type ForerunEvent =
  | { type: 'run'; job: string; run: StoredRun }
  | { type: 'reading'; host: string; reading: Reading }
  | { type: 'shift'; job: string; shift: Shift }
  | { type: 'progress'; job: string; id: string; timeLeft: TimeLeft }
  | { type: 'overdue'; job: string; id: string; host: string; startedAt: number };
