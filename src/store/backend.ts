import type { Sample } from '../core/sample.js';
import type { HeldLock, JobSummary, RecordKind, StoreRecord, WorkloadSummary } from './types.js';

/** A run as back ends keep it: its JSON, and the fields they look it up by. */
export interface RunRow {
  job: string;
  id: string;
  /** The run's start, or when it was stored if that is unknown. */
  time: number;
  ok: boolean;
  json: string;
  /** Whether it has labels, and so enters the labelled log. */
  labelled: boolean;
}

export interface SampleRow extends Sample {
  workload: string;
}

/** From `since` on, the newest `limit`; given back oldest first, ties in the order they were stored. */
export interface Range {
  since?: number;
  limit?: number;
}

/** A stretch of a job's runs in the order they were stored, read in one consistent view. */
export interface LogPage {
  /** Changes when runs are removed or imported out of turn, which voids what was learnt. Absent for an unknown job. */
  revision?: string;
  model?: string;
  /** Positions are above 0, never reused, and a run never appears below a position already seen. */
  rows: { position: number; json: string }[];
}

/** A stretch of the labelled runs of all jobs, with the guarantees of a {@link LogPage}. */
export interface LabelledPage {
  revision: string;
  rows: { position: number; job: string; json: string }[];
}

/** Puts a record, or deletes it if there is no text. A lock is a record whose text names its holder. */
export interface RecordChange {
  kind: RecordKind | 'lock';
  key: string;
  text?: string;
  leaseMs?: number;
}

/** Rows that wait outside the store until they are added all at once. */
export interface Staging {
  add(runs: RunRow[], samples: SampleRow[]): Promise<void>;
  /** Moves unknown rows in where no reader sees them yet, runs in order of time. Called until it gives true. */
  prepare(): Promise<boolean>;
  /** Shows the new rows all at once, and counts them. */
  commit(): Promise<number>;
  /** Always called last. */
  discard(): Promise<void>;
}

/**
 * What a database has to do. Input is already checked. A call that meets a lock rejects with `STORE_BUSY`,
 * having changed nothing, and is tried again.
 */
export interface Backend {
  /** In one transaction, which also deletes their `running` records. False for each run whose job already has its id. */
  appendRuns(rows: RunRow[]): Promise<boolean[]>;
  stage(): Promise<Staging>;
  readRuns(job: string, range: Range, onlyOk: boolean): Promise<string[]>;
  readLog(job: string, afterPosition: number, limit: number): Promise<LogPage>;
  readLabelled(afterPosition: number, limit: number): Promise<LabelledPage>;
  listJobs(): Promise<JobSummary[]>;
  setModel(job: string, model: string): Promise<void>;
  /**
   * Removes the matching runs and, if there were any, the job's snapshots; if any had labels, the `first-runs`
   * records too. With no filter the job goes as well.
   */
  removeRuns(job: string, filter: { before?: number; id?: string }): Promise<number>;

  readSnapshot(job: string, key: string): Promise<string | undefined>;
  /** Does nothing for an unknown job. */
  writeSnapshot(job: string, key: string, text: string): Promise<void>;

  /** In one transaction; no record comes twice. False, and nothing changes, if a `lock` is named and not held. */
  changeRecords(changes: RecordChange[], lock?: HeldLock): Promise<boolean>;
  readRecords(kind: RecordKind, key?: string): Promise<StoreRecord[]>;
  /** False if another holder's lease is live. */
  takeLock(lock: HeldLock, leaseMs: number): Promise<boolean>;

  /** Replaces the host's reading, even with an earlier one: its clock may have been set back. */
  writeReading(host: string, time: number, json: string): Promise<void>;
  readReadings(since: number, host?: string): Promise<string[]>;

  /** Adds the samples whose time is new to the workload, then removes samples and events before `keepFrom`. */
  appendSamples(workload: string, samples: Sample[], keepFrom?: number): Promise<number>;
  readSamples(workload: string, range: Range): Promise<Sample[]>;
  /** An event that the workload already has, to the letter, adds nothing. */
  appendEvent(workload: string, time: number, json: string): Promise<void>;
  readEvents(workload: string, range: Range): Promise<string[]>;
  /** Every workload with samples or events. */
  listWorkloads(): Promise<WorkloadSummary[]>;
  /** Removes its samples and events, and counts the samples. */
  removeWorkload(workload: string): Promise<number>;

  close(): Promise<void>;
}
