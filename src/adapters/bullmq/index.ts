/**
 * Prediction, progress, learning and autoscaling for BullMQ jobs.
 *
 * @module forerun/bullmq
 */
export { autoscale, type AutoscaleOptions, type Autoscaler, type ScaledQueue } from './autoscale.js';
export { queueBacklog, type QueueBacklogOptions } from './backlog.js';
export type { DeferOptions } from './defer.js';
export type { JobDescription, QueueJob, StartedJob } from './jobs.js';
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
export type { BacklogQueue } from './queue-reader.js';
