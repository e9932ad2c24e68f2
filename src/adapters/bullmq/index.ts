/**
 * Prediction, progress, learning and autoscaling for BullMQ jobs.
 *
 * @module forerun/bullmq
 */
export { autoscale, type AutoscaleOptions } from './autoscale.js';
export type { Autoscaler } from '../../jobs/autoscale/autoscale.js';
export type { DeferOptions } from './defer.js';
export type { BullQueue, JobDescription, JobState, QueueJob, StartedJob, StoredJob } from './jobs.js';
export { placeInQueue, type PlaceOptions, type QueuePlace } from './place.js';
export { shortJobsFirst, type ShortJobsFirstOptions } from './priority.js';
export { type ProcessorOptions, withForerun } from './processor.js';
export type { PredictedProgress } from './progress.js';
export { queueBacklog, type QueueBacklogOptions } from './source.js';
