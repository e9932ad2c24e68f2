import { checkFunction, checkObject, invalid } from '../../core/checks.js';
import type { Forerun } from '../../launch/forerun.js';

/** What is known of a BullMQ job wherever it is: about to be added, waiting or running. */
export interface QueueJob<Data = unknown> {
  queueName: string;
  name: string;
  data: Data;
}

/** What is used of a BullMQ `Job` inside a processor. */
export interface StartedJob<Data = unknown> extends QueueJob<Data> {
  id?: string;
  processedOn?: number;
  attemptsStarted: number;
  attemptsMade: number;
  progress: unknown;
  updateProgress(progress: never): Promise<void>;
  moveToDelayed(time: number, token?: string): Promise<void>;
}

/** How forerun sees a queue's jobs. Give workers, producers and the autoscaler the same one. */
export interface JobDescription<Data = unknown> {
  /** Jobs of one name share a history. Default: `queueName/name`. */
  name?: (job: QueueJob<Data>) => string;
  /** The size of the job's input, in any one unit. */
  size?: (job: QueueJob<Data>) => number | undefined;
  /** Your own features. */
  signals?: (job: QueueJob<Data>) => Record<string, number> | undefined;
}

export interface Described {
  name: string;
  size?: number;
  signals?: Record<string, number>;
}

export function describer<Data>(options: JobDescription<Data>): (job: QueueJob<Data>) => Described {
  const {
    name = (job: QueueJob) => `${job.queueName}/${job.name}`,
    size,
    signals,
  } = checkObject('options', options);
  for (const [option, value] of Object.entries({ name, size, signals }))
    if (value !== undefined) checkFunction(option, value);
  return (job) => ({ name: name(job), size: size?.(job), signals: signals?.(job) });
}

export function checkForerun(forerun: Forerun): void {
  if (typeof forerun?.predict !== 'function')
    throw invalid('forerun', 'the result of await Forerun.open()', forerun);
}

export function checkQueue<Queue>(queue: Queue, method: keyof Queue): void {
  // Only its type is shown: a queue's options hold the password of Redis.
  if (typeof queue?.[method] !== 'function')
    throw invalid('queue', 'a Queue (npm install bullmq)', typeof queue);
}
