import type { Outcome, Tuple } from '../core/run.js';
import type { PredictionJSON } from '../model/prediction.js';
import type { Sample } from '../core/sample.js';

/** A run to store, with the prediction that was made for it, if any. */
export interface NewRun extends Tuple {
  predicted?: PredictionJSON;
}

/** A run as a store gives it back. */
export interface StoredRun extends NewRun {
  id: string;
  outcome: Outcome;
}

/** One item for {@link TupleStore.appendAll}. */
export type StoreEntry = { job: string; run: NewRun } | { workload: string; sample: Sample };

/** A job in a store. */
export interface JobSummary {
  name: string;
  /** Runs of any outcome. */
  runs: number;
  /** Runs that failed, were killed or timed out. */
  unsuccessful: number;
  /** Start of the latest run. */
  lastTime?: number;
  /** The learner chosen for it, if one was. */
  model?: string;
}

/** A workload in a store. */
export interface WorkloadSummary {
  name: string;
  samples: number;
  /** Time of the latest sample. */
  lastTime?: number;
}

/** For calls that may have to wait for a store. */
export interface WaitOptions {
  signal?: AbortSignal;
}

/** Which part of a history to read. It always comes oldest first. */
export interface RangeOptions extends WaitOptions {
  /** Only from this instant on. */
  since?: number;
  /** Only the newest this many. */
  limit?: number;
}

/** For samples and events that are recorded without end. */
export interface RetentionOptions extends WaitOptions {
  /** They expire this long after their own time. Whatever is stored without it, imports included, never does. */
  retentionSeconds?: number;
}

/** Which of a job's runs {@link TupleStore.forget} removes: those that meet every condition given. */
export interface ForgetOptions extends WaitOptions {
  /** Runs that started before this instant. */
  before?: number;
  /** Runs that started at this instant or later. */
  since?: number;
  id?: string;
}

/** Settings of {@link TupleStore.open}. */
export interface StoreOptions extends WaitOptions {
  /** How long any one call waits for a locked or unreachable store. Default 30. */
  timeoutSeconds?: number;
  /** Creates and upgrades nothing, and refuses writes. A store that does not exist reads as empty. */
  readOnly?: boolean;
}
