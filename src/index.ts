/**
 * Run-time prediction and proactive scheduling for shared machines.
 *
 * @module forerun
 */
import { workerThreads } from './act/training/threads.js';
import { provideThreads } from './forecast/usage/threads.js';

provideThreads(workerThreads);

export type { DurationRange, Range } from './core/distribution.js';
export { type ErrorCode, ForerunError } from './core/errors.js';
export type { Conditions, CpuTrace, Outcome, ProbeTimes, RunUsage, Tuple } from './core/run.js';
export type { Resource, Sample, WorkloadEvent } from './core/sample.js';
export * from './model/index.js';
export * from './forecast/usage/index.js';
export * from './forecast/arrivals/index.js';
export * from './advice/index.js';
export * from './schedule/index.js';
export * from './act/index.js';
export * from './store/index.js';
export * from './probe/index.js';
export * from './usage/index.js';
export * from './evaluate/usage/index.js';
export * from './jobs/index.js';
export * from './jobs/autoscale/index.js';
export * from './evaluate/index.js';
export * from './files/index.js';
export * from './report/index.js';
export * from './evaluate/simulation/index.js';
