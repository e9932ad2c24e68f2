import { invalid } from '../../core/checks.js';
import type { JobReaders, SourceJob } from '../../jobs/autoscale/source.js';

/** What is known of a BullMQ job wherever it is: about to be added, waiting or running. */
export interface QueueJob<Data = unknown> {
  queueName: string;
  name: string;
  data: Data;
}

/** What is used of a BullMQ `Job` that is read from its queue. */
export interface StoredJob<Data = unknown> extends QueueJob<Data> {
  id?: string;
  timestamp: number;
  opts: { delay?: number };
  delay?: number;
  attemptsStarted: number;
  processedBy?: string;
  processedOn?: number;
  finishedOn?: number;
}

/** What is used of a BullMQ `Job` inside a processor. */
export interface StartedJob<Data = unknown> extends StoredJob<Data> {
  attemptsMade: number;
  progress: unknown;
  updateProgress(progress: never): Promise<void>;
  moveToDelayed(time: number, token?: string): Promise<void>;
}

/** The states of BullMQ's jobs that are read. */
export type JobState = 'waiting' | 'delayed' | 'prioritized' | 'active' | 'completed' | 'failed';

/** What is used of a BullMQ `Queue`. */
export interface BullQueue<Data = unknown> {
  name: string;
  qualifiedName: string;
  opts: { connection?: unknown; prefix?: string };
  add(name: never, data: never, options?: { priority?: number }): Promise<unknown>;
  getJob(id: string): Promise<StoredJob<Data> | undefined>;
  getJobs(states: JobState[], start: number, end: number, oldestFirst: boolean): Promise<StoredJob<Data>[]>;
  getRanges(states: JobState[], start: number, end: number, oldestFirst: boolean): Promise<string[]>;
  getWaitingCount(): Promise<number>;
  getPrioritizedCount(): Promise<number>;
  getDelayedCount(dueBy?: number): Promise<number>;
  getWorkers(): Promise<Record<string, string>[]>;
  isPaused(): Promise<boolean>;
  toKey(type: string): string;
  getGlobalConcurrency?(): Promise<number | null>;
  getGlobalRateLimit?(): Promise<{ max: number; duration: number } | null>;
  getRateLimitTtl?(maxJobs?: number): Promise<number>;
}

/** How forerun sees a queue's jobs. Give workers, producers and the autoscaler the same one. */
export type JobDescription<Data = unknown> = JobReaders<QueueJob<Data>>;

export function defaultName({ queueName, name }: QueueJob): string {
  return `${queueName}/${name}`;
}

/** A BullMQ job that also has the fields of a source's job. */
export type BullJob<Data> = QueueJob<Data> & SourceJob;

/** When the job was added, plus its own delay. */
export function readyAtOf({ timestamp, opts }: StoredJob): number {
  return timestamp + (opts?.delay ?? 0);
}

export function sourceJob<Data>(job: StoredJob<Data>, more?: Partial<SourceJob>): BullJob<Data> {
  const times = {
    readyAt: readyAtOf(job),
    startedAt: job.processedOn ?? Date.now(),
    finishedAt: job.finishedOn,
  };
  return Object.assign(
    job,
    { id: job.id ?? '', attempt: job.attemptsStarted, replica: job.processedBy },
    times,
    more as object,
  );
}

export function checkQueue(queue: BullQueue): void {
  // Only its type is shown: a queue's options hold the password of Redis.
  if (typeof queue?.getJobs !== 'function')
    throw invalid('queue', 'a Queue (npm install bullmq)', typeof queue);
}
