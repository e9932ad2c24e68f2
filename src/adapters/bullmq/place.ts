import { type Backlog, checkWorkerOptions, type WorkerOptions, workOf } from '../../advice/backlog.js';
import { playBacklog } from '../../advice/play-backlog.js';
import { checkCount, checkText, ifGiven } from '../../core/checks.js';
import { durationRange, type DurationRange } from '../../core/distribution.js';
import { checkOptions } from '../../core/options.js';
import { quantile } from '../../core/statistics.js';
import { READ_OPTIONS } from '../../jobs/autoscale/queue-reader.js';
import type { Forerun } from '../../jobs/forerun.js';
import { checkQueue, type StoredJob } from './jobs.js';
import {
  type BacklogQueue,
  countIn,
  countWorkers,
  type QueueBacklogOptions,
  QUEUED_STATES,
  type QueuedState,
  readerOf,
  sourceJob,
} from './source.js';

/** What {@link placeInQueue} uses of a BullMQ `Queue`. */
export interface PlacedQueue<Data = unknown> extends BacklogQueue<Data> {
  getJob(id: string): Promise<StoredJob<Data> | undefined>;
  getRanges(
    states: ('waiting' | 'prioritized' | 'delayed')[],
    start: number,
    end: number,
    oldestFirst: boolean,
  ): Promise<string[]>;
  getWorkers(): Promise<Record<string, string>[]>;
}

/** Settings of {@link placeInQueue}. */
export interface PlaceOptions<Data = unknown>
  extends Omit<QueueBacklogOptions<Data>, 'withinSeconds' | 'canSpare'>, WorkerOptions {
  /** By default the workers that are connected. */
  replicas?: number;
}

/** Seconds from now: the median, and the 5 % and 95 % quantiles. */
export type TimeRange = DurationRange;

/** Where a job stands. Its times are absent while the queue is paused or has no worker, or they cannot be predicted. */
export interface QueuePlace {
  /** 1 for the job that starts next. */
  place: number;
  start?: TimeRange;
  end?: TimeRange;
}

const IDS_PER_PAGE = 10_000;

/**
 * A waiting job's place in its queue, and when it should start and end if the workers stay as they are and no job
 * overtakes it. Undefined for a job that is not waiting for a worker: unknown, running, finished or not yet due.
 */
export async function placeInQueue<Data>(
  forerun: Forerun,
  queue: PlacedQueue<Data>,
  jobId: string,
  options: PlaceOptions<Data> = {},
): Promise<QueuePlace | undefined> {
  checkOptions('placeInQueue', options, [
    ...READ_OPTIONS,
    'replicas',
    'concurrency',
    'replicasPerHost',
    'correlation',
  ]);
  const ahead: Partial<Record<QueuedState, number>> = {};
  const reader = readerOf(forerun, queue, options, ahead);
  checkQueue(queue, 'getRanges');
  checkText('jobId', jobId);
  const workers = checkWorkerOptions(options);
  const givenReplicas = ifGiven(options.replicas, (value) => checkCount('replicas', value));

  /** Counts the jobs of each state that run before it. Ids are paged from the back, as jobs move forward meanwhile. */
  async function findAhead(signal: AbortSignal): Promise<boolean> {
    for (const state of QUEUED_STATES) {
      const count = await countIn(queue, state);
      for (let end = count; end > 0; end -= IDS_PER_PAGE) {
        signal.throwIfAborted();
        const start = Math.max(0, end - IDS_PER_PAGE);
        const index = (await queue.getRanges([state], start, end - 1, true)).indexOf(jobId);
        if (index < 0) continue;
        ahead[state] = start + index;
        return true;
      }
      ahead[state] = count;
    }
    return false;
  }

  return reader.inTime(
    'The queue or the store',
    async (signal) => {
      const job = await queue.getJob(jobId);
      if (!job || !(await findAhead(signal))) return undefined;
      const place = Object.values(ahead).reduce((total, count) => total + count, 1);
      const replicas = givenReplicas ?? (await countWorkers(queue));
      if (!replicas || (await queue.isPaused())) return { place };
      const predict = reader.predictor(signal);
      const prediction = await predict(reader.describe(sourceJob(job)));
      const backlog = await reader.backlog(await reader.read(0, signal), predict);
      // While a job waits, every slot is taken.
      const concurrency = options.concurrency ?? Math.max(1, Math.round(backlog.running!.length / replicas));
      const times = timesOfLast(
        { ...backlog, queued: [...backlog.queued, { prediction }] },
        { ...workers, concurrency },
        replicas,
      );
      if (!times) return { place };
      return prediction ? { place, ...times } : { place, start: times.start };
    },
    options.signal,
  );
}

function timesOfLast(
  backlog: Backlog,
  workers: Required<WorkerOptions>,
  replicas: number,
): { start: TimeRange; end: TimeRange } | undefined {
  const work = workOf(backlog);
  if (!work) return undefined;
  const [starts, ends]: [number[], number[]] = [[], []];
  playBacklog(work, { ...workers, replicas, readyIn: () => 0 }, (_, entryEnds, entryStarts) => {
    starts.push(entryStarts.at(-1)!);
    ends.push(entryEnds.at(-1)!);
  });
  return { start: durationRange((q) => quantile(starts, q)), end: durationRange((q) => quantile(ends, q)) };
}
