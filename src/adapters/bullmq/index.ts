/**
 * Prediction, progress and learning for BullMQ jobs.
 *
 * @module forerun/bullmq
 */
export { type BacklogQueue, queueBacklog, type QueueBacklogOptions } from './backlog.js';
export type { DeferOptions } from './defer.js';
export type { JobDescription, QueueJob, StartedJob } from './jobs.js';
export { type PriorityQueue, shortJobsFirst, type ShortJobsFirstOptions } from './priority.js';
export { type ProcessorOptions, withForerun } from './processor.js';
export type { PredictedProgress } from './progress.js';
