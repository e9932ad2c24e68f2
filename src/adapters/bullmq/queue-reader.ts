import { setMaxListeners } from 'node:events';
import type { Backlog, QueuedJobs } from '../../advice/backlog.js';
import { checkInteger, checkPositive } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { withTimeout } from '../../core/time.js';
import type { Forerun } from '../../jobs/forerun.js';
import type { Prediction } from '../../model/prediction.js';
import type { QueueBacklogOptions } from './backlog.js';
import {
  checkDescribed,
  checkForerun,
  checkQueue,
  type Described,
  describer,
  type QueueJob,
} from './jobs.js';

/** What {@link queueBacklog} uses of a BullMQ `Queue`. */
export interface BacklogQueue<Data = unknown> {
  name: string;
  getJobs(
    states: ('active' | 'waiting' | 'prioritized' | 'delayed')[],
    start: number,
    end: number,
    oldestFirst: boolean,
  ): Promise<(QueueJob<Data> & { timestamp: number; processedOn?: number; opts: { delay?: number } })[]>;
  getWaitingCount(): Promise<number>;
  getPrioritizedCount(): Promise<number>;
  getDelayedCount(dueBy?: number): Promise<number>;
  getGlobalConcurrency?(): Promise<number | null>;
  getGlobalRateLimit?(): Promise<{ max: number; duration: number } | null>;
  getRateLimitTtl?(maxJobs?: number): Promise<number>;
}

/** The states of jobs that wait for a worker, in the order in which they run. Of delayed jobs, only the due ones. */
export const QUEUED_STATES = ['waiting', 'delayed', 'prioritized'] as const;
export type QueuedState = (typeof QUEUED_STATES)[number];

type Job<Data> = Awaited<ReturnType<BacklogQueue<Data>['getJobs']>>[number];
export type Predict = (job: Described | undefined) => Promise<Prediction | undefined>;

/** Shared, so that an autoscaler that polls does not print the same warning each time. */
let defaultNotices: Notices | undefined;

/** Reads a queue's jobs and limits, and predicts the jobs. */
export class QueueReader<Data> {
  readonly notices: Notices;
  readonly #forerun: Forerun;
  readonly #queue: BacklogQueue<Data>;
  readonly #describe: (job: QueueJob<Data>) => Described;
  readonly #withinSeconds: number | undefined;
  readonly #sampleSize: number;
  readonly #timeoutSeconds: number;
  #warned = false;

  constructor(forerun: Forerun, queue: BacklogQueue<Data>, options: QueueBacklogOptions<Data>) {
    checkForerun(forerun);
    checkQueue(queue, 'getJobs');
    [this.#forerun, this.#queue, this.#describe] = [forerun, queue, describer(options)];
    const { withinSeconds, sampleSize = 500, timeoutSeconds = 10, onWarning } = options;
    if (withinSeconds !== undefined) this.#withinSeconds = checkPositive('withinSeconds', withinSeconds);
    this.#sampleSize = checkInteger('sampleSize', sampleSize, 1);
    this.#timeoutSeconds = checkPositive('timeoutSeconds', timeoutSeconds);
    this.notices = onWarning === undefined ? (defaultNotices ??= new Notices()) : new Notices(onWarning);
  }

  /** Runs one reading of the queue within the time limit. Like jobs share a prediction while it lasts. */
  read<T>(work: (predict: Predict, signal: AbortSignal) => Promise<T>, outer?: AbortSignal): Promise<T> {
    const seconds = this.#timeoutSeconds;
    const tooSlow = (): Error =>
      new ForerunError('TIMEOUT', `The backlog of ${this.#queue.name} was not read within ${seconds} s`);
    this.#warned = false;
    return withTimeout(seconds, tooSlow, (signal) => work(this.#predictor(signal), signal), outer);
  }

  /** A worker runs a job that cannot be described, so one such job must not hide the rest of the queue. */
  describe(job: QueueJob<Data>): Described | undefined {
    try {
      // Its execution says nothing of how long a job takes, and would keep like jobs apart.
      const { size, ...rest } = checkDescribed(this.#describe(job));
      delete rest.execution;
      // Each prediction asks the store for new runs, so sizes within a few percent share one.
      return { ...rest, size: size && Number(size.toPrecision(2)) };
    } catch (error) {
      if (!this.#warned)
        this.notices.warn(error, `a job of ${this.#queue.name} counts as unknown`, 'INVALID_ARGUMENT');
      this.#warned = true;
      return undefined;
    }
  }

  count(state: QueuedState): Promise<number> {
    if (state === 'delayed') return this.#queue.getDelayedCount(Date.now());
    return state === 'waiting' ? this.#queue.getWaitingCount() : this.#queue.getPrioritizedCount();
  }

  /** The running jobs, the queue's limits, and of each state the first `countOf` jobs: by default all. */
  async backlog(
    predict: Predict,
    countOf = (state: QueuedState): number | Promise<number> => this.count(state),
  ): Promise<Backlog> {
    const queued = async (state: QueuedState): Promise<QueuedJobs[]> =>
      this.#queuedIn(state, await countOf(state), predict);
    // In the order in which jobs move, so that one which moves meanwhile is counted twice rather than missed.
    const [due, waiting, prioritized] = [
      await queued('delayed'),
      await queued('waiting'),
      await queued('prioritized'),
    ];
    const [active, limits] = await Promise.all([
      this.#queue.getJobs(['active'], 0, -1, true),
      this.#limits(),
    ]);
    const now = Date.now();
    const running = await Promise.all(
      active.map(async (job) => ({
        prediction: await predict(this.describe(job)),
        elapsedSeconds: Math.max(0, now - (job.processedOn ?? now)) / 1000,
      })),
    );
    return { queued: [...waiting, ...due, ...prioritized], running, ...limits, alwaysAdvise: true };
  }

  #predictor(signal: AbortSignal): Predict {
    // Every kind of job waits on it at once.
    setMaxListeners(0, signal);
    const predictions = new Map<string, Promise<Prediction | undefined>>();
    return async (job) => {
      if (!job) return undefined;
      const key = JSON.stringify(job);
      const { name, ...known } = job;
      if (!predictions.has(key))
        predictions.set(key, this.#forerun.predict(name, { ...known, probe: false, signal }));
      return predictions.get(key);
    };
  }

  async #queuedIn(state: QueuedState, count: number, predict: Predict): Promise<QueuedJobs[]> {
    const [queue, sampleSize, withinSeconds] = [this.#queue, this.#sampleSize, this.#withinSeconds];
    const jobs = count > 0 ? await queue.getJobs([state], 0, Math.min(count, sampleSize) - 1, true) : [];
    const now = Date.now();
    const deadlineOf = ({ timestamp, opts }: Job<Data>): number | undefined =>
      withinSeconds && withinSeconds + (timestamp + (opts.delay ?? 0) - now) / 1000;
    const head = await Promise.all(
      jobs.map(async (job) => ({
        prediction: await predict(this.describe(job)),
        deadlineSeconds: deadlineOf(job),
      })),
    );
    if (count <= sampleSize) return head;
    const [last] = await queue.getJobs([state], count - 1, count - 1, true);
    return [...head, ...inProportion(head, count - sampleSize, last ? deadlineOf(last) : withinSeconds)];
  }

  async #limits(): Promise<Pick<Backlog, 'maxRunning' | 'rateLimit'>> {
    const queue = this.#queue;
    const [concurrency, rate] = await Promise.all([
      queue.getGlobalConcurrency?.(),
      queue.getGlobalRateLimit?.(),
    ]);
    const limits = concurrency && concurrency >= 1 ? { maxRunning: Math.ceil(concurrency) } : {};
    if (!rate || !(rate.max >= 1 && rate.duration > 0)) return limits;
    const blockedSeconds = Math.max(0, (await queue.getRateLimitTtl?.(rate.max)) ?? 0) / 1000;
    return {
      ...limits,
      rateLimit: { jobs: Math.ceil(rate.max), seconds: rate.duration / 1000, blockedSeconds },
    };
  }
}

/** `total` jobs with the predictions of `sample`, as often each. */
function inProportion(
  sample: QueuedJobs[],
  total: number,
  deadlineSeconds: number | undefined,
): QueuedJobs[] {
  const counts = new Map<Prediction | undefined, number>();
  const upTo = (index: number): number => Math.round((index * total) / sample.length);
  sample.forEach(({ prediction }, index) =>
    counts.set(prediction, (counts.get(prediction) ?? 0) + upTo(index + 1) - upTo(index)),
  );
  return [...counts].map(([prediction, count]) => ({ prediction, count, deadlineSeconds }));
}
