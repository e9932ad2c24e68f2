import type { QueueEvents } from 'bullmq';
import { checkObject } from '../../core/checks.js';
import { RecentMap } from '../../core/recent-map.js';
import {
  autoscale as autoscaleSource,
  type AutoscaleOptions as SourceOptions,
  type Autoscaler,
} from '../../jobs/autoscale/autoscale.js';
import { type QueueSource, runId } from '../../jobs/autoscale/source.js';
import type { Forerun } from '../../jobs/forerun.js';
import { loadPeer } from '../../system/peer.js';
import {
  type BullJob,
  type BullQueue,
  checkQueue,
  defaultName,
  type QueueJob,
  sourceJob,
  type StoredJob,
} from './jobs.js';
import { countWorkers, readQueue, redisOf } from './source.js';

/** Settings of {@link autoscale}. */
export type AutoscaleOptions<Data = unknown> = SourceOptions<QueueJob<Data>>;

type Retries = { maxRetriesPerRequest?: number | null };

/** Finished jobs are read in pages that double from this size, since most turns have few. */
const FIRST_PAGE = 16;
/** The most jobs that are followed from their start at a time, and that are taken up in one turn. */
const MOST_FOLLOWED = 500;
/** In PostgreSQL, BullMQ misses the notification of an event that comes while it reads, until it looks again. */
const POSTGRES_LOOK_MS = 250;

/** Scales the workers of a BullMQ 5 or 6 queue, as `autoscale` from `forerun` does for any queue. */
export async function autoscale<Data>(
  forerun: Forerun,
  queue: BullQueue<Data>,
  options: AutoscaleOptions<Data>,
): Promise<Autoscaler> {
  checkQueue(queue);
  const { name = defaultName } = checkObject('options', options);
  return autoscaleSource(forerun, bullSource(queue, await loadPeer('bullmq', 'autoscale')), {
    ...options,
    name,
  });
}

/** Events need a connection of their own, to the same backend, on which a call may wait for ever. */
function eventsOf(queue: BullQueue, driver: typeof import('bullmq')): QueueEvents {
  let connection = queue.opts.connection as {
    options?: Retries;
    duplicate?(options: object): object;
  } & Retries;
  // BullMQ makes a copy of an ioredis instance, so this one never connects.
  if (connection?.options?.maxRetriesPerRequest)
    connection = connection.duplicate!({ maxRetriesPerRequest: null, lazyConnect: true });
  else if (connection?.maxRetriesPerRequest) connection = { ...connection, maxRetriesPerRequest: null };
  const { backendFactory } = queue as { backendFactory?: never };
  const patience = redisOf(queue) ? {} : { blockingTimeout: POSTGRES_LOOK_MS };
  const options = { prefix: queue.opts.prefix, connection, ...patience };
  return new driver.QueueEvents(queue.name, options, backendFactory);
}

/** Events tell when jobs arrive, and how long those took that are removed as soon as they end. */
function bullSource<Data>(
  queue: BullQueue<Data>,
  driver: typeof import('bullmq'),
): QueueSource<BullJob<Data>> {
  /** Opened by the first turn, so that settings which are refused leave no connection behind. */
  let events: QueueEvents | undefined;
  /** Undefined while events may be missed. */
  let heardSince: number | undefined;
  let readyTimes: number[] = [];
  let leadMs = 0;
  const started = new RecentMap<string, { time: number; job: Promise<StoredJob<Data> | undefined> }>(
    MOST_FOLLOWED,
  );
  const ended: Promise<BullJob<Data> | undefined>[] = [];

  const listen = (): QueueEvents =>
    eventsOf(queue, driver)
      .on('error', () => (heardSince = undefined))
      // A delayed job has no other event until a worker moves it on, and then it must not count again.
      .on('waiting', ({ prev }) => prev === 'delayed' || readyTimes.push(Date.now()))
      .on('delayed', ({ delay: dueAt }) => {
        if (dueAt <= Date.now() + leadMs) readyTimes.push(Math.max(Date.now(), Number(dueAt)));
      })
      .on('active', ({ jobId }, eventId) => {
        if (ended.length >= MOST_FOLLOWED) return;
        started.set(jobId, { time: timeOf(eventId), job: queue.getJob(jobId).catch(() => undefined) });
      })
      .on('completed', ({ jobId }, eventId) => {
        const start = started.get(jobId);
        if (!start) return;
        started.delete(jobId);
        const ms = timeOf(eventId) - start.time;
        ended.push(
          start.job.then((job) =>
            job?.processedOn ? sourceJob(job, { finishedAt: job.processedOn + ms }) : undefined,
          ),
        );
      });

  return {
    name: queue.qualifiedName,
    read: async (asked) => ({ ...(await readQueue(queue, asked)), workers: await countWorkers(queue) }),
    async finished({ since, limit }) {
      events ??= listen();
      const jobs = (await Promise.all(ended.splice(0))).filter((job) => job !== undefined);
      for (const state of ['completed', 'failed'] as const) {
        for (let from = 0, to = FIRST_PAGE; from < limit; [from, to] = [to, Math.min(2 * to, limit)]) {
          const page = await queue.getJobs([state], from, to - 1, false);
          const recent = page.filter((job) => job?.finishedOn !== undefined && job.finishedOn >= +since);
          for (const job of recent)
            if (job.processedOn) jobs.push(sourceJob(job, { failed: state === 'failed' }));
          if (recent.length < to - from) break;
        }
      }
      return [...new Map(jobs.map((job) => [runId(job), job])).values()];
    },
    async arrived({ from, to, leadSeconds }) {
      const count = readyTimes.filter((time) => time >= +from && time < +to).length;
      readyTimes = readyTimes.filter((time) => time >= +to);
      leadMs = 1000 * leadSeconds;
      await (events ??= listen()).waitUntilReady();
      heardSince ??= Date.now();
      return heardSince <= +from ? count : undefined;
    },
    close: () => events?.close(),
  };
}

/** In Redis an event's id starts with its time, which holds even if this process was slow to hear it. */
function timeOf(eventId: string): number {
  return eventId.includes('-') ? parseInt(eventId, 10) : Date.now();
}
