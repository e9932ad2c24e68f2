export { autoscale, type AutoscaleOptions, type Autoscaler } from './autoscale.js';
export type { ReadQueueOptions } from './queue-reader.js';
export type { JobReaders, QueueSource, QueueState, SourceJob, WaitingJobs } from './source.js';
