import type { Backlog } from '../../advice/backlog.js';
import type { ForerunError } from '../../core/errors.js';
import type { Forerun } from '../../jobs/forerun.js';
import type { JobDescription } from './jobs.js';
import { type BacklogQueue, QueueReader } from './queue-reader.js';

/** Settings of {@link queueBacklog}. */
export interface QueueBacklogOptions<Data = unknown> extends JobDescription<Data> {
  /** Gives each job a deadline: this long after it was added, or after its own delay. */
  withinSeconds?: number;
  /** How many waiting jobs are read. Those behind them are taken to be the same mix. Default 500. */
  sampleSize?: number;
  /** Default 10. */
  timeoutSeconds?: number;
  /** Hears why a job counts as unknown, as when `size` throws. By default it goes to `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
  signal?: AbortSignal;
}

/**
 * The running and waiting jobs of a queue with their predictions, and its global concurrency and rate limit, for
 * `ReplicaAdvisor` and `predictBacklog`. Delayed jobs count once they are due: only a worker moves them on, so a pool
 * scaled to zero would never see them.
 */
export async function queueBacklog<Data>(
  forerun: Forerun,
  queue: BacklogQueue<Data>,
  options: QueueBacklogOptions<Data> = {},
): Promise<Backlog> {
  const reader = new QueueReader(forerun, queue, options);
  return reader.read((predict) => reader.backlog(predict), options.signal);
}
