import { setMaxListeners } from 'node:events';
import { checkInteger, checkName, checkPositive } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import type { Forerun } from '../../launch/forerun.js';
import { Notices } from '../../core/notices.js';
import { checkConditions } from '../../core/run.js';
import type { Prediction } from '../../runtime/prediction.js';
import type { Backlog, QueuedJobs } from '../../advice/backlog.js';
import { withTimeout } from '../../core/time.js';
import {
  checkForerun,
  checkQueue,
  type Described,
  describer,
  type JobDescription,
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
}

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

/** Shared, so that an autoscaler that polls does not print the same warning each time. */
let defaultNotices: Notices | undefined;

type Job<Data> = Awaited<ReturnType<BacklogQueue<Data>['getJobs']>>[number];

/**
 * The running and waiting jobs of a queue with their predictions, for `ReplicaAdvisor` and `predictBacklog`. Delayed
 * jobs count once they are due: only a worker moves them on, so a pool scaled to zero would never see them.
 */
export async function queueBacklog<Data>(
  forerun: Forerun,
  queue: BacklogQueue<Data>,
  options: QueueBacklogOptions<Data> = {},
): Promise<Backlog> {
  checkForerun(forerun);
  checkQueue(queue, 'getJobs');
  const describe = describer(options);
  const { withinSeconds, sampleSize = 500, timeoutSeconds = 10, onWarning } = options;
  if (withinSeconds !== undefined) checkPositive('withinSeconds', withinSeconds);
  checkInteger('sampleSize', sampleSize, 1);
  checkPositive('timeoutSeconds', timeoutSeconds);
  const notices = onWarning === undefined ? (defaultNotices ??= new Notices()) : new Notices(onWarning);
  let warned = false;

  /** A worker runs a job that cannot be described, so one such job must not hide the rest of the queue. */
  function tryDescribe(job: Job<Data>): Described | undefined {
    try {
      const described = describe(job);
      checkName('job', described.name);
      checkConditions(described);
      return described;
    } catch (error) {
      if (!warned) notices.warn(error, `a job of ${queue.name} counts as unknown`, 'INVALID_ARGUMENT');
      warned = true;
      return undefined;
    }
  }

  async function read(signal: AbortSignal): Promise<Backlog> {
    const now = Date.now();
    // Every kind of job waits on it at once.
    setMaxListeners(0, signal);
    const predictions = new Map<string, Promise<Prediction | undefined>>();
    const predict = async (job: Job<Data>): Promise<Prediction | undefined> => {
      const described = tryDescribe(job);
      if (!described) return undefined;
      const { name, size: exactSize, signals } = described;
      // Each prediction asks the store for new runs, so sizes within a few percent share one.
      const size = exactSize && Number(exactSize.toPrecision(2));
      const key = JSON.stringify([name, size, signals]);
      if (!predictions.has(key))
        predictions.set(key, forerun.predict(name, { size, signals, probe: false, signal }));
      return predictions.get(key)!;
    };
    const deadlineOf = ({ timestamp, opts }: Job<Data>): number | undefined =>
      withinSeconds && withinSeconds + (timestamp + (opts.delay ?? 0) - now) / 1000;

    async function queuedIn(
      state: 'waiting' | 'prioritized' | 'delayed',
      count: number,
    ): Promise<QueuedJobs[]> {
      const jobs = count > 0 ? await queue.getJobs([state], 0, Math.min(count, sampleSize) - 1, true) : [];
      const head = await Promise.all(
        jobs.map(async (job) => ({ prediction: await predict(job), deadlineSeconds: deadlineOf(job) })),
      );
      if (count <= sampleSize) return head;
      const [last] = await queue.getJobs([state], count - 1, count - 1, true);
      return [...head, ...inProportion(head, count - sampleSize, last ? deadlineOf(last) : withinSeconds)];
    }

    // In the order in which jobs move, so that one which moves meanwhile is counted twice rather than missed.
    const due = await queuedIn('delayed', await queue.getDelayedCount(now));
    const waiting = await queuedIn('waiting', await queue.getWaitingCount());
    const prioritized = await queuedIn('prioritized', await queue.getPrioritizedCount());
    const running = (await queue.getJobs(['active'], 0, -1, true)).map(async (job) => ({
      prediction: await predict(job),
      elapsedSeconds: Math.max(0, now - (job.processedOn ?? now)) / 1000,
    }));
    return { queued: [...waiting, ...due, ...prioritized], running: await Promise.all(running) };
  }

  const tooSlow = (): Error =>
    new ForerunError('TIMEOUT', `The backlog of ${queue.name} was not read within ${timeoutSeconds} s`);
  return withTimeout(timeoutSeconds, tooSlow, read, options.signal);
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
