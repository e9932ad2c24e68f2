import type { Backlog } from '../../advice/backlog.js';
import { ForerunError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { clamp } from '../../core/statistics.js';
import { QueueReader, READ_OPTIONS, type ReadQueueOptions } from '../../jobs/autoscale/queue-reader.js';
import type { QueueSource, QueueState, WaitingJobs } from '../../jobs/autoscale/source.js';
import type { Forerun } from '../../jobs/forerun.js';
import {
  type BullJob,
  type BullQueue,
  checkQueue,
  defaultName,
  type JobState,
  type QueueJob,
  sourceJob,
  type StoredJob,
} from './jobs.js';

/** Settings of {@link queueBacklog}. */
export type QueueBacklogOptions<Data = unknown> = ReadQueueOptions<QueueJob<Data>>;

/** The states of jobs that wait for a worker, in the order in which they run. Of delayed jobs, only the due ones. */
export const QUEUED_STATES = ['waiting', 'delayed', 'prioritized'] as const;
export type QueuedState = (typeof QUEUED_STATES)[number];

/** A delayed job's score in Redis is its due time times this, plus its place among those of that millisecond. */
const SCORES_PER_MS = 4096;

type Client = Promise<{ zcount(key: string, min: number, max: string): Promise<number> }>;
interface RedisQueue {
  client?: Client;
  getBackend(): { client?: Client };
}

/** Undefined for a queue in PostgreSQL. */
export function redisOf(queue: BullQueue): Client | undefined {
  const redis = queue as unknown as RedisQueue;
  return redis.client ?? redis.getBackend().client;
}

/**
 * The running and waiting jobs of a queue with their predictions, and its global concurrency and rate limit, for
 * `ReplicaAdvisor` and `predictBacklog`. Delayed jobs count once they are due: only a worker moves them on, so a pool
 * scaled to zero would never see them.
 */
export async function queueBacklog<Data>(
  forerun: Forerun,
  queue: BullQueue<Data>,
  options: QueueBacklogOptions<Data> = {},
): Promise<Backlog> {
  const reader = readerOf(forerun, queue, checkOptions('queueBacklog', options, READ_OPTIONS));
  const work = async (signal: AbortSignal): Promise<Backlog> =>
    reader.backlog(await reader.read(0, signal), reader.predictor(signal));
  return reader.inTime('The queue or the store', work, options.signal);
}

/** With `counts`, it reads only so many jobs of each state. */
export function readerOf<Data>(
  forerun: Forerun,
  queue: BullQueue<Data>,
  options: QueueBacklogOptions<Data>,
  counts?: Partial<Record<QueuedState, number>>,
): QueueReader<BullJob<Data>> {
  checkQueue(queue);
  const source: QueueSource<BullJob<Data>> = {
    name: queue.name,
    read: (asked) => readQueue(queue, asked, counts),
  };
  return new QueueReader(forerun, source, { ...options, name: options.name ?? defaultName });
}

/** Where CLIENT LIST is forbidden it fails, and where it is unknown it gives one worker with nothing but a name. */
export async function countWorkers(queue: BullQueue): Promise<number | undefined> {
  const workers = await queue.getWorkers().catch(() => undefined);
  return workers?.every((worker) => Object.keys(worker).length > 1) ? workers.length : undefined;
}

export async function countIn(queue: BullQueue, state: QueuedState, dueBy = Date.now()): Promise<number> {
  if (state !== 'delayed') return state === 'waiting' ? queue.getWaitingCount() : queue.getPrioritizedCount();
  if (queue.getDelayedCount.length > 0) return queue.getDelayedCount(dueBy);
  // BullMQ 5 and the first releases of 6 count all delayed jobs, however far off.
  const client = await redisOf(queue);
  if (!client) throw new ForerunError('UNSUPPORTED', 'A queue in PostgreSQL needs BullMQ 6.9 or later');
  return client.zcount(queue.toKey('delayed'), 0, `(${(dueBy + 1) * SCORES_PER_MS}`);
}

export async function readQueue<Data>(
  queue: BullQueue<Data>,
  { limit, dueBy }: { limit: number; dueBy: Date },
  counts?: Partial<Record<QueuedState, number>>,
): Promise<QueueState<BullJob<Data>>> {
  const now = Date.now();
  // A job that is removed meanwhile leaves a hole in the list.
  const jobsIn = async (state: JobState, first: number, last: number): Promise<StoredJob<Data>[]> =>
    (await queue.getJobs([state], first, last, true)).filter(Boolean);
  const countOf = async (state: QueuedState, by = now): Promise<number> =>
    counts ? (counts[state] ?? 0) : countIn(queue, state, by);
  /** The jobs at these places. A job does not say when a retry is due, so its own times are held to `due`. */
  async function stretch(
    state: QueuedState,
    from: number,
    to: number,
    due?: [number, number],
  ): Promise<WaitingJobs<BullJob<Data>>> {
    const unread = Math.max(0, to - from - limit);
    const head = to > from ? await jobsIn(state, from, to - unread - 1) : [];
    const last = unread > 0 ? await jobsIn(state, to - 1, to - 1) : [];
    const waiting = [...head, ...last].map((job) => {
      const dueAt = (job.processedOn ?? job.timestamp) + (job.delay || job.opts.delay || 0);
      return sourceJob(job, due && { readyAt: clamp(dueAt, ...due) });
    });
    return { waiting, waitingCount: head.length + unread };
  }

  // In the order in which jobs move, so that one which moves meanwhile is counted twice rather than missed.
  const [dueNow, dueSoon] = await Promise.all([countOf('delayed'), countOf('delayed', +dueBy)]);
  const soon = await stretch('delayed', dueNow, dueSoon, [now, +dueBy]);
  const due = await stretch('delayed', 0, dueNow, [0, Math.min(now, +dueBy)]);
  const waiting = await stretch('waiting', 0, await countOf('waiting'));
  const prioritized = await stretch('prioritized', 0, await countOf('prioritized'));
  const [active, paused, concurrency, rate] = await Promise.all([
    jobsIn('active', 0, -1),
    queue.isPaused(),
    queue.getGlobalConcurrency?.(),
    queue.getGlobalRateLimit?.(),
  ]);
  const blockedSeconds = Math.max(0, (await queue.getRateLimitTtl?.(rate?.max)) ?? 0) / 1000;
  const isLimited = rate && rate.max >= 1 && rate.duration > 0;
  return {
    ...waiting,
    behind: [due, prioritized, soon],
    running: active.map((job) => sourceJob(job)),
    paused,
    // A worker's own limiter shows only while it holds jobs back.
    throttled: blockedSeconds > 0,
    maxRunning: concurrency && concurrency >= 1 ? Math.ceil(concurrency) : undefined,
    rateLimit: isLimited
      ? { jobs: Math.ceil(rate.max), seconds: rate.duration / 1000, blockedSeconds }
      : undefined,
  };
}
