import { checkPositive } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import type { Forerun } from '../../jobs/forerun.js';
import { Notices } from '../../core/notices.js';
import type { Prediction } from '../../model/prediction.js';
import { withTimeout } from '../../core/time.js';
import { checkOptions } from '../../core/options.js';
import { checkForerun, describer, JOB_READERS } from '../../jobs/autoscale/source.js';
import { checkQueue, defaultName, type JobDescription } from './jobs.js';

/** What {@link shortJobsFirst} uses of a BullMQ `Queue`. */
export interface PriorityQueue {
  name: string;
  add(name: never, data: never, options?: { priority?: number }): Promise<unknown>;
}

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
export function shortJobsFirst<Queue extends PriorityQueue>(
  forerun: Forerun,
  queue: Queue,
  options: ShortJobsFirstOptions<Parameters<Queue['add']>[1]> = {},
): Queue['add'] {
  checkForerun(forerun);
  checkQueue(queue, 'add');
  checkOptions('shortJobsFirst', options, [...JOB_READERS, 'timeoutSeconds', 'onWarning']);
  const describe = describer(options, defaultName);
  const timeoutSeconds = checkPositive('timeoutSeconds', options.timeoutSeconds ?? 2);
  const notices = new Notices(options.onWarning);
  const tooSlow = (): Error =>
    new ForerunError('TIMEOUT', `There was no prediction within ${timeoutSeconds} s`);

  return async (name, data, jobOptions) => {
    if (jobOptions?.priority !== undefined) return queue.add(name, data, jobOptions);
    const prediction = await withTimeout(timeoutSeconds, tooSlow, async (signal) => {
      const { name: job, ...known } = describe({ queueName: queue.name, name, data });
      return forerun.predict(job, { ...known, probe: false, signal });
    }).catch(
      (error: unknown) => void notices.warn(error, `a job of ${queue.name} is queued as if it were new`),
    );
    return queue.add(name, data, { ...jobOptions, priority: priorityOf(prediction) });
  };
}

function priorityOf(prediction: Prediction | undefined): number {
  if (!prediction) return 1;
  return 2 + Math.max(0, Math.round(PRIORITIES_PER_DOUBLING * Math.log2(prediction.mean / SHORTEST_SECONDS)));
}
