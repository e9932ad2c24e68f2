import type { ForerunError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { JOB_READERS } from '../../jobs/autoscale/source.js';
import type { Forerun } from '../../jobs/forerun.js';
import type { Prediction } from '../../model/prediction.js';
import type { BullQueue, JobDescription } from './jobs.js';
import { readerOf } from './source.js';

/** Settings of {@link shortJobsFirst}. */
export interface ShortJobsFirstOptions<Data = unknown> extends JobDescription<Data> {
  /** How long adding a job waits for its prediction. Default 2. */
  timeoutSeconds?: number;
  /** Hears why a job was added without one. By default it goes to `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
}

/** Coarse, so that jobs of about the same length keep the order in which they came. */
const PRIORITIES_PER_DOUBLING = 2;
const SHORTEST_SECONDS = 0.001;

/**
 * Gives a stand-in for `queue.add` that sets each job's priority by its predicted mean time. A job with no
 * prediction goes first, so that it is learnt, and a priority of your own is kept.
 */
export function shortJobsFirst<Queue extends BullQueue>(
  forerun: Forerun,
  queue: Queue,
  options: ShortJobsFirstOptions<Parameters<Queue['add']>[1]> = {},
): Queue['add'] {
  const { timeoutSeconds = 2 } = checkOptions('shortJobsFirst', options, [
    ...JOB_READERS,
    'timeoutSeconds',
    'onWarning',
  ]);
  const reader = readerOf(forerun, queue, { ...(options as JobDescription), timeoutSeconds });
  return async (name, data, jobOptions) => {
    if (jobOptions?.priority !== undefined) return queue.add(name, data, jobOptions);
    const job = { id: '', readyAt: Date.now(), queueName: queue.name, name, data };
    const prediction = await reader
      .inTime('The store', (signal) => reader.predictor(signal)(reader.describe(job)))
      .catch((error: unknown) => void reader.warn(error, 'a job is queued as if it were new'));
    return queue.add(name, data, { ...jobOptions, priority: priorityOf(prediction) });
  };
}

function priorityOf(prediction: Prediction | undefined): number {
  if (!prediction) return 1;
  return 2 + Math.max(0, Math.round(PRIORITIES_PER_DOUBLING * Math.log2(prediction.mean / SHORTEST_SECONDS)));
}
