import { WORKER_CHECKS, type WorkerOptions, workOf } from '../../advice/backlog.js';
import { BacklogPlayer } from '../../advice/play-backlog.js';
import { checkCount, checkText } from '../../core/checks.js';
import { durationRange, type DurationRange } from '../../core/distribution.js';
import { checkOptions } from '../../core/options.js';
import { fields, optional } from '../../core/shapes.js';
import { quantile, sum } from '../../core/statistics.js';
import { READ_OPTIONS } from '../../jobs/autoscale/queue-reader.js';
import type { Forerun } from '../../jobs/forerun.js';
import { type BullQueue, sourceJob } from './jobs.js';
import {
  countIn,
  countWorkers,
  type QueueBacklogOptions,
  QUEUED_STATES,
  type QueuedState,
  readerOf,
} from './source.js';

/** Settings of {@link placeInQueue}. */
export interface PlaceOptions<Data = unknown>
  extends Omit<QueueBacklogOptions<Data>, 'withinSeconds' | 'canSpare'>, WorkerOptions {
  /** By default the workers that are connected. */
  replicas?: number;
}

/** Where a job stands. Its times are absent while the queue is paused or has no worker, or they cannot be predicted. */
export interface QueuePlace {
  /** 1 for the job that starts next. */
  place: number;
  /** In seconds from now. */
  start?: DurationRange;
  end?: DurationRange;
}

const IDS_PER_PAGE = 10_000;
const POOL_CHECKS = { ...WORKER_CHECKS, replicas: optional(checkCount) };

/**
 * A waiting job's place in its queue, and when it should start and end if the workers stay as they are and no job
 * overtakes it. Undefined for a job that is not waiting for a worker: unknown, running, finished or not yet due.
 */
export async function placeInQueue<Data>(
  forerun: Forerun,
  queue: BullQueue<Data>,
  jobId: string,
  options: PlaceOptions<Data> = {},
): Promise<QueuePlace | undefined> {
  checkOptions('placeInQueue', options, [
    ...READ_OPTIONS,
    ...(Object.keys(POOL_CHECKS) as (keyof PlaceOptions)[]),
  ]);
  const pool = fields(POOL_CHECKS)('', options);
  const ahead: Partial<Record<QueuedState, number>> = {};
  const reader = readerOf(forerun, queue, options, ahead);
  checkText('jobId', jobId);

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

  async function locate(signal: AbortSignal): Promise<QueuePlace | undefined> {
    const job = await queue.getJob(jobId);
    if (!job || !(await findAhead(signal))) return undefined;
    const place = 1 + sum(Object.values(ahead));
    const replicas = pool.replicas ?? (await countWorkers(queue));
    if (!replicas || (await queue.isPaused())) return { place };
    const predict = reader.predictor(signal);
    const prediction = await predict(reader.describe(sourceJob(job)));
    const backlog = await reader.backlog(await reader.read(0, signal), predict);
    const work = workOf({ ...backlog, queued: [...backlog.queued, { prediction }] });
    if (work.isBlind) return { place };
    // While a job waits, every slot is taken.
    const concurrency = options.concurrency ?? Math.max(1, Math.round(work.running.length / replicas));
    const [starts, ends]: [number[], number[]] = [[], []];
    new BacklogPlayer(work).play(
      { ...pool, concurrency, replicas, readyIn: () => 0 },
      (_, entryEnds, start) => {
        starts.push(start);
        ends.push(entryEnds.at(-1)!);
      },
    );
    const rangeOf = (times: number[]): DurationRange => durationRange((q) => quantile(times, q));
    return { place, start: rangeOf(starts), ...(prediction && { end: rangeOf(ends) }) };
  }

  return reader.inTime('The queue or the store', locate, options.signal);
}
