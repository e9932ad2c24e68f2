import type { Sample } from '../core/sample.js';
import type { JobSummary, WorkloadSummary } from './types.js';

/** A run as back ends keep it: its JSON, and the fields they look it up by. */
export interface RunRow {
  job: string;
  id: string;
  /** The run's start, or when it was stored if that is unknown. */
  time: number;
  ok: boolean;
  json: string;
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
  /** Changes whenever runs are removed, which voids what was learnt from them. Absent for an unknown job. */
  revision?: string;
  model?: string;
  /** Positions are above 0, never reused, and a run never appears below a position already seen. */
  rows: { position: number; json: string }[];
}

/** Rows that wait outside the store until they are added all at once. */
export interface Staging {
  add(runs: RunRow[], samples: SampleRow[]): Promise<void>;
  /** Adds the unknown rows in one transaction, runs in order of time, and counts them. */
  commit(): Promise<number>;
  /** Always called last. */
  discard(): Promise<void>;
}

/**
 * What a database has to do. Input is already checked. A call that meets a lock rejects with `STORE_BUSY`,
 * having changed nothing, and is tried again.
 */
export interface Backend {
  /** False, and nothing changes, when the job already has a run with this id. */
  appendRun(row: RunRow): Promise<boolean>;
  stage(): Promise<Staging>;
  readRuns(job: string, range: Range, onlyOk: boolean): Promise<string[]>;
  readLog(job: string, afterPosition: number, limit: number): Promise<LogPage>;
  listJobs(): Promise<JobSummary[]>;
  setModel(job: string, model: string): Promise<void>;
  /** Removes the matching runs and, if there were any, the job's snapshots. With no filter the job goes too. */
  removeRuns(job: string, filter: { before?: number; id?: string }): Promise<number>;

  readSnapshot(job: string, key: string): Promise<string | undefined>;
  /** Does nothing for an unknown job. */
  writeSnapshot(job: string, key: string, text: string): Promise<void>;

  /** Keeps the newest reading of each host. */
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
