import { checkFunction, checkPositive, ifGiven } from '../../core/checks.js';
import type { ForerunError } from '../../core/errors.js';
import type { Forerun } from '../../jobs/forerun.js';
import { Notices } from '../../core/notices.js';
import { readTicket, type Ticket } from '../../jobs/ticket.js';
import { loadPeer } from '../../system/peer.js';
import { checkTuple, type Outcome, type RunUsage } from '../../core/run.js';
import type { Prediction } from '../../model/prediction.js';
import { checkDeferOptions, type DeferOptions, putOff, shouldDefer } from './defer.js';
import { checkOptions } from '../../core/options.js';
import { checkForerun, describer, JOB_READERS, runId } from '../../jobs/autoscale/source.js';
import { defaultName, type JobDescription, type QueueJob, readyAtOf, type StartedJob } from './jobs.js';
import { reportProgress } from './progress.js';

/** Settings of {@link withForerun}. */
export interface ProcessorOptions<Data = unknown> extends JobDescription<Data> {
  /** How often `job.progress` is updated, or false for never. Default 1. */
  progressSeconds?: number | false;
  /** Lets a contended worker hand jobs back. Off by default. */
  defer?: boolean | DeferOptions;
  /** What a job used, if you measured it. It is asked when the job has ended, since jobs share the worker's process. */
  usage?: (job: QueueJob<Data>) => RunUsage | undefined;
  /** Hears why a job ran unpredicted, as when `size` throws. By default it goes to `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
}

/** A processor throws these to hand its job back, which is neither a success nor a failure. */
const HANDED_BACK = ['DelayedError', 'WaitingError', 'WaitingChildrenError', 'RateLimitError'];
/** A job that fails after this share of its limit has timed out. Timers can fire a little early. */
const AT_LIMIT = 0.99;

/**
 * Wraps a processor so that every job is predicted, reports its progress and is learnt. The processor's result and
 * errors pass through unchanged, and it gets the prediction as a fourth argument. Each start of a job is one run,
 * with the id `<job.id>:<job.attemptsStarted>:<job.processedOn>`.
 */
export function withForerun<Job extends StartedJob, Result>(
  forerun: Forerun,
  processor: (
    job: Job,
    token?: string,
    signal?: AbortSignal,
    predicted?: Prediction,
  ) => Result | Promise<Result>,
  options: ProcessorOptions<Job['data']> = {},
): (job: Job, token?: string, signal?: AbortSignal) => Promise<Result> {
  checkForerun(forerun);
  checkFunction('processor', processor);
  checkOptions('withForerun', options, [...JOB_READERS, 'progressSeconds', 'defer', 'usage', 'onWarning']);
  const describe = describer(options, defaultName);
  const { progressSeconds = 1, defer = false } = options;
  if (progressSeconds !== false) checkPositive('progressSeconds', progressSeconds);
  const deferring = defer === false ? undefined : checkDeferOptions(defer === true ? {} : defer);
  ifGiven(options.usage, (value) => checkFunction('usage', value));
  const notices = new Notices(options.onWarning);
  let driver: typeof import('bullmq') | undefined;

  /** Undefined when the job has to run without us. */
  async function prepare(job: Job, token?: string): Promise<Ticket | 'deferred' | undefined> {
    let ticket: Ticket | undefined;
    try {
      const described = describe(job);
      const { name, ...known } = described;
      const id = runId({ id: job.id, attempt: job.attemptsStarted, startedAt: job.processedOn });
      const waitedMs = Number(job.processedOn) - readyAtOf(job);
      const queuedSeconds = Number.isFinite(waitedMs) ? Math.max(0, waitedMs) / 1000 : undefined;
      ticket = await forerun.start(name, { ...known, id, queuedSeconds });
      if (!deferring || !(await shouldDefer(forerun, job, ticket, described, deferring))) return ticket;
      await putOff(job, deferring.seconds, token);
      forerun.abandon(ticket);
      return 'deferred';
    } catch (error) {
      const consequence = ticket ? 'is not deferred' : 'runs without being predicted or learnt';
      notices.warn(error, `a job of ${job.queueName} ${consequence}`, 'INVALID_ARGUMENT');
      return ticket;
    }
  }

  function usageOf(job: Job): RunUsage | undefined {
    try {
      return ifGiven(options.usage?.(job), (usage) => checkTuple({ seconds: 1, usage }).usage);
    } catch (error) {
      notices.warn(error, `a job of ${job.queueName} is stored without its usage`, 'INVALID_ARGUMENT');
      return undefined;
    }
  }

  // BullMQ makes a signal only for a processor that declares all three parameters.
  return async (job, token, signal) => {
    driver ??= await loadPeer<typeof import('bullmq')>('bullmq', 'withForerun');
    const ticket = await prepare(job, token);
    if (ticket === 'deferred') throw new driver.DelayedError();
    if (!ticket) return processor(job, token, signal);

    const predicted = readTicket(ticket);
    const endProgress =
      progressSeconds === false ? undefined : reportProgress(job, predicted, progressSeconds);
    const start = performance.now();
    let outcome: Outcome | undefined;
    try {
      const result = await processor(job, token, signal, predicted);
      // One that returned early because it was cancelled says nothing about how long the work takes.
      outcome = signal?.aborted ? 'killed' : 'ok';
      return result;
    } catch (error) {
      if (!HANDED_BACK.includes((error as Error | undefined)?.name ?? ''))
        outcome = signal?.aborted ? 'killed' : 'failed';
      throw error;
    } finally {
      const seconds = (performance.now() - start) / 1000 || undefined;
      endProgress?.(outcome === 'ok');
      if (outcome && outcome !== 'ok' && (seconds ?? 0) >= AT_LIMIT * (ticket.limitSeconds ?? Infinity))
        outcome = 'timeout';
      if (outcome) await forerun.finish(ticket, { outcome, seconds, usage: usageOf(job) });
      else forerun.abandon(ticket);
    }
  };
}
