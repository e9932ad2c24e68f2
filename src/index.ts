/**
 * Run-time prediction and proactive scheduling for shared machines.
 *
 * @module forerun
 */
import { workerThreads } from './act/training/threads.js';
import { provideThreads } from './horizon/threads.js';

provideThreads(workerThreads);

export { type ErrorCode, ForerunError } from './core/errors.js';
export type { Conditions, Outcome, ProbeTimes, RunUsage, Tuple } from './core/run.js';
export type { Resource, Sample, WorkloadEvent } from './core/sample.js';
export * from './runtime/index.js';
export * from './horizon/index.js';
export * from './advice/index.js';
export * from './advice/pipeline/index.js';
export * from './schedule/index.js';
export * from './act/index.js';
export * from './store/index.js';
export * from './probe/index.js';
export * from './usage/index.js';
export * from './evaluate/usage/index.js';
export * from './launch/index.js';
export * from './evaluate/index.js';
export * from './import/index.js';
export * from './report/index.js';
export * from './evaluate/simulation/index.js';
