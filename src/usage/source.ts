import type { Resource, Sample } from '../core/sample.js';

/** A workload that a {@link WorkloadSource} found. */
export interface FoundWorkload {
  /** The same at every reading, after a restart of the agent, and on any host that it moves to. */
  id: string;
  /** The application. Workloads of one kind share a forecasting model. Default: the id. */
  kind?: string;
  /** Its rates of use since the last reading. Absent when it is seen for the first time. */
  use?: Omit<Sample, 'time'>;
  /** Where it runs. Default: the agent's machine or, if that is divided into CPU sets, the set that holds `cpus`. */
  host?: string;
  /** The CPUs that it may run on. */
  cpus?: readonly number[];
  /** Its first process, by which it is matched with a job that `Forerun` launched. */
  pid?: number;
  /** The roots of all its process trees, where it has several. */
  pids?: readonly number[];
  /** What a host must set aside for it. */
  requests?: Partial<Record<Resource, number>>;
  /** It counts as load, but is never moved. */
  pinned?: boolean;
  /** When it is expected to finish, in epoch milliseconds. */
  endsAt?: number;
}

/** Finds workloads for an `Agent`, which reads it once a step. */
export interface WorkloadSource {
  /**
   * Every workload that is here now. `host` is the agent's name, for ids that would not be unique without it. After a
   * rejection the agent warns, and keeps what it knew.
   */
  read(options: { signal: AbortSignal; host?: string }): Promise<FoundWorkload[]>;
}
