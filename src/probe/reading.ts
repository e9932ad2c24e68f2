import type { ProbeTimes } from '../core/run.js';

/** What {@link Probe.measure} found. It can be passed wherever probe times are asked for. */
export interface Reading extends ProbeTimes {
  method: string;
  backend: 'native' | 'js';
  /** When the probe ended. */
  time: number;
  /** How long it took in all. */
  seconds: number;
  /** Threads of the CPU and memory kernels. */
  threads: number;
  /**
   * `cores`, the cores on offer, which may be fractional under a quota. The CPU time is that of each thread, so a
   * parallel job needs both. Then whichever of these the kernel gives:
   * `runnable` (other tasks that wanted a CPU just before), and the shares of
   * the probing time with pressure (`psi_cpu`, `psi_mem`, `psi_io`), `steal` and `throttled`. With a `network` address,
   * also `net_latency_us` and `net_bytes_per_second`.
   */
  signals: Record<string, number>;
  /** Why a time is missing. */
  absent?: { cpu?: string; memory?: string; disk?: string; network?: string };
  /** Why `auto` chose the JS back end. */
  fallback?: string;
}
