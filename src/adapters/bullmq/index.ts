/**
 * Prediction, progress, learning and autoscaling for BullMQ jobs.
 *
 * @module forerun/bullmq
 */
export { autoscale, type AutoscaleOptions, type ScaledQueue } from './autoscale.js';
export type { Autoscaler } from '../../jobs/autoscale/autoscale.js';
export type { DeferOptions } from './defer.js';
export type { JobDescription, QueueJob, StartedJob, StoredJob } from './jobs.js';
export {
  type PlacedQueue,
  placeInQueue,
  type PlaceOptions,
  type QueuePlace,
  type TimeRange,
} from './place.js';
export { type PriorityQueue, shortJobsFirst, type ShortJobsFirstOptions } from './priority.js';
export { type ProcessorOptions, withForerun } from './processor.js';
export type { PredictedProgress } from './progress.js';
export { type BacklogQueue, queueBacklog, type QueueBacklogOptions } from './source.js';
