export { autoscale, type Autoscaler } from './autoscale.js';
export type { AutoscaleOptions } from './options.js';
export type { ReadQueueOptions } from './queue-reader.js';
export type { JobReaders, QueueSource, QueueState, SourceJob, WaitingJobs } from './source.js';
