import { invalid } from '../../core/checks.js';
import type { JobReaders } from '../../jobs/autoscale/source.js';

/** What is known of a BullMQ job wherever it is: about to be added, waiting or running. */
export interface QueueJob<Data = unknown> {
  queueName: string;
  name: string;
  data: Data;
}

/** What is used of a BullMQ `Job` inside a processor. */
export interface StartedJob<Data = unknown> extends QueueJob<Data> {
  id?: string;
  timestamp?: number;
  opts?: { delay?: number };
  processedOn?: number;
  attemptsStarted: number;
  attemptsMade: number;
  progress: unknown;
  updateProgress(progress: never): Promise<void>;
  moveToDelayed(time: number, token?: string): Promise<void>;
}

/** What is used of a BullMQ `Job` that is read from its queue. */
export interface StoredJob<Data = unknown> extends QueueJob<Data> {
  id?: string;
  timestamp: number;
  opts: { delay?: number };
  delay?: number;
  attemptsStarted?: number;
  processedBy?: string;
  processedOn?: number;
  finishedOn?: number;
}

/** How forerun sees a queue's jobs. Give workers, producers and the autoscaler the same one. */
export type JobDescription<Data = unknown> = JobReaders<QueueJob<Data>>;

export function defaultName({ queueName, name }: QueueJob): string {
  return `${queueName}/${name}`;
}

/** When the job was added, plus its own delay. */
export function readyAtOf({ timestamp = NaN, opts }: Pick<StartedJob, 'timestamp' | 'opts'>): number {
  return timestamp + (opts?.delay ?? 0);
}

export function checkQueue<Queue>(queue: Queue, method: keyof Queue): void {
  // Only its type is shown: a queue's options hold the password of Redis.
  if (typeof queue?.[method] !== 'function')
    throw invalid('queue', 'a Queue (npm install bullmq)', typeof queue);
}
