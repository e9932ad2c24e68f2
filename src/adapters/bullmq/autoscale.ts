import type { QueueEvents } from 'bullmq';
import { autoscale as autoscaleSource, type Autoscaler } from '../../jobs/autoscale/autoscale.js';
import { type AutoscaleOptions as SourceOptions, checkAutoscale } from '../../jobs/autoscale/options.js';
import { type QueueSource, type QueueState, runId } from '../../jobs/autoscale/source.js';
import type { Forerun } from '../../jobs/forerun.js';
import { loadPeer } from '../../system/peer.js';
import { checkQueue, defaultName, type QueueJob, type StoredJob } from './jobs.js';
import { type BacklogQueue, type BullJob, countWorkers, readQueue, sourceJob } from './source.js';

/** What {@link autoscale} uses of a BullMQ `Queue`. */
export interface ScaledQueue<Data = unknown> extends BacklogQueue<Data> {
  qualifiedName: string;
  opts: { connection?: unknown; prefix?: string };
  getJob(id: string): Promise<StoredJob<Data> | undefined>;
  getWorkers(): Promise<Record<string, string>[]>;
}

/** Settings of {@link autoscale}. */
export type AutoscaleOptions<Data = unknown> = SourceOptions<QueueJob<Data>>;

type Retries = { maxRetriesPerRequest?: number | null };

/** Finished jobs are read in pages that double from this size, since most turns have few. */
const FIRST_PAGE = 16;
/** The most jobs that are followed from their start at a time, and that are taken up in one turn. */
const MOST_FOLLOWED = 500;

/** Scales the workers of a BullMQ 5 or 6 queue, as `autoscale` from `forerun` does for any queue. */
export async function autoscale<Data>(
  forerun: Forerun,
  queue: ScaledQueue<Data>,
  options: AutoscaleOptions<Data>,
): Promise<Autoscaler> {
  checkQueue(queue, 'getJob');
  checkAutoscale(options);
  const source = new BullSource(queue, eventsOf(queue, await loadPeer('bullmq', 'autoscale')));
  try {
    return await autoscaleSource(forerun, source, { ...options, name: options.name ?? defaultName });
  } catch (error) {
    await source.close();
    throw error;
  }
}

/** Events need a connection of their own, to the same backend, on which a call may wait for ever. */
function eventsOf(queue: ScaledQueue, driver: typeof import('bullmq')): QueueEvents {
  let connection = queue.opts.connection as {
    options?: Retries;
    duplicate?(options: object): object;
  } & Retries;
  // BullMQ makes a copy of an ioredis instance, so this one never connects.
  if (connection?.options?.maxRetriesPerRequest)
    connection = connection.duplicate!({ maxRetriesPerRequest: null, lazyConnect: true });
  else if (connection?.maxRetriesPerRequest) connection = { ...connection, maxRetriesPerRequest: null };
  const { backendFactory } = queue as { backendFactory?: never };
  return new driver.QueueEvents(queue.name, { prefix: queue.opts.prefix, connection }, backendFactory);
}

/** Events tell when jobs arrive, and how long those took that are removed as soon as they end. */
class BullSource<Data> implements QueueSource<BullJob<Data>> {
  readonly name: string;
  /** Undefined while events may be missed. */
  #heardSince: number | undefined;
  #readyTimes: number[] = [];
  #leadMs = 0;
  readonly #started = new Map<string, { time: number; job: Promise<StoredJob<Data> | undefined> }>();
  #ended: Promise<BullJob<Data> | undefined>[] = [];

  constructor(
    private readonly queue: ScaledQueue<Data>,
    private readonly events: QueueEvents,
  ) {
    this.name = queue.qualifiedName;
    events.on('error', () => (this.#heardSince = undefined));
    // A delayed job has no other event until a worker moves it on, and then it must not count again.
    events.on('waiting', ({ prev }) => prev === 'delayed' || this.#readyTimes.push(Date.now()));
    events.on('delayed', ({ delay: dueAt }) => {
      if (dueAt <= Date.now() + this.#leadMs) this.#readyTimes.push(Math.max(Date.now(), Number(dueAt)));
    });
    events.on('active', ({ jobId }, eventId) => {
      if (this.#ended.length >= MOST_FOLLOWED) return;
      if (this.#started.size >= MOST_FOLLOWED) this.#started.delete(this.#started.keys().next().value!);
      this.#started.set(jobId, { time: timeOf(eventId), job: queue.getJob(jobId).catch(() => undefined) });
    });
    events.on('completed', ({ jobId }, eventId) => {
      const started = this.#started.get(jobId);
      if (!started) return;
      this.#started.delete(jobId);
      const ms = timeOf(eventId) - started.time;
      this.#ended.push(
        started.job.then((job) =>
          job?.processedOn ? sourceJob(job, { finishedAt: job.processedOn + ms }) : undefined,
        ),
      );
    });
  }

  async read(asked: { limit: number; dueBy: Date }): Promise<QueueState<BullJob<Data>>> {
    return { ...(await readQueue(this.queue, asked)), workers: await countWorkers(this.queue) };
  }

  async finished({ since, limit }: { since: Date; limit: number }): Promise<BullJob<Data>[]> {
    const heard = (await Promise.all(this.#ended.splice(0))).filter((job) => job !== undefined);
    const jobs = new Map(heard.map((job) => [runId(job), job]));
    for (const state of ['completed', 'failed'] as const) {
      for (let from = 0, to = FIRST_PAGE; from < limit; [from, to] = [to, Math.min(2 * to, limit)]) {
        const page = await this.queue.getJobs([state], from, to - 1, false);
        const recent = page.filter((job) => job?.finishedOn !== undefined && job.finishedOn >= +since);
        for (const job of recent.filter(({ processedOn }) => processedOn)) {
          const finished = sourceJob(job, { failed: state === 'failed' });
          jobs.set(runId(finished), finished);
        }
        if (recent.length < to - from) break;
      }
    }
    return [...jobs.values()];
  }

  async arrived({
    from,
    to,
    leadSeconds,
  }: {
    from: Date;
    to: Date;
    leadSeconds: number;
  }): Promise<number | undefined> {
    const count = this.#readyTimes.filter((time) => time >= +from && time < +to).length;
    this.#readyTimes = this.#readyTimes.filter((time) => time >= +to);
    this.#leadMs = 1000 * leadSeconds;
    await this.events.waitUntilReady();
    this.#heardSince ??= Date.now();
    return this.#heardSince <= +from ? count : undefined;
  }

  close(): Promise<void> {
    return this.events.close();
  }
}

/** In Redis an event's id starts with its time, which holds even if this process was slow to hear it. */
function timeOf(eventId: string): number {
  return eventId.includes('-') ? parseInt(eventId, 10) : Date.now();
}
