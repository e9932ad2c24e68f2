import { checkInteger, checkPositive, invalid } from '../../core/checks.js';
import { codeOf, ForerunError } from '../../core/errors.js';
import type { Forerun } from '../../jobs/forerun.js';
import type { Ticket } from '../../jobs/ticket.js';
import { withTimeout } from '../../core/time.js';
import { checkOptions } from '../../core/options.js';
import type { Described } from '../../jobs/autoscale/source.js';
import type { StartedJob } from './jobs.js';

/** When a contended worker hands a job back to the queue. */
export interface DeferOptions {
  /** The job must be predicted to take this many times as long as it lately has here, or would elsewhere. Default 1.5. */
  slowdown?: number;
  /** How long it is put off. It is deferred only if that would save more than this. Default 5. */
  seconds?: number;
  /** After this many deferrals it runs wherever it is. Default 3. */
  times?: number;
}

/** A job is not held up for longer by the question of whether to hold it up. */
const PATIENCE_SECONDS = 1;
const REDIS_SECONDS = 10;

export function checkDeferOptions(options: DeferOptions): Required<DeferOptions> {
  const {
    slowdown = 1.5,
    seconds = 5,
    times = 3,
  } = checkOptions('defer', options, ['slowdown', 'seconds', 'times']);
  if (checkPositive('defer.slowdown', slowdown) <= 1) throw invalid('defer.slowdown', 'above 1', slowdown);
  return {
    slowdown,
    seconds: checkPositive('defer.seconds', seconds),
    times: checkInteger('defer.times', times, 0),
  };
}

export async function shouldDefer(
  forerun: Forerun,
  job: StartedJob,
  { host, predicted }: Ticket,
  { name, ...known }: Described,
  options: Required<DeferOptions>,
): Promise<boolean> {
  // BullMQ counts every start, but not a deferral as an attempt. So the count is kept in Redis at no cost, and
  // holds across workers. Stalls count too, which only makes the job run sooner.
  const deferrals = job.attemptsStarted - job.attemptsMade - 1;
  if (!predicted || !(deferrals < options.times) || predicted.seconds <= options.seconds) return false;
  const [usual, hosts] = await withTimeout(
    PATIENCE_SECONDS,
    () => new ForerunError('TIMEOUT', 'The store did not answer in time'),
    (signal) =>
      Promise.all([
        forerun.predict(name, { ...known, probe: false, signal }),
        forerun.predictByHost(name, { ...known, signal }),
      ]),
  );
  const elsewhere = hosts.find((entry) => entry.host !== host && !entry.failing)?.prediction;
  const best = Math.min(usual?.seconds ?? Infinity, elsewhere?.seconds ?? Infinity);
  return predicted.seconds >= options.slowdown * best && predicted.seconds - best > options.seconds;
}

/**
 * If Redis does not answer, the job may be delayed all the same, so it must not run here. Should it not be, its lock
 * runs out and BullMQ queues it again.
 */
export async function putOff(job: StartedJob, seconds: number, token: string | undefined): Promise<void> {
  const tooSlow = (): Error => new ForerunError('TIMEOUT', 'Redis did not answer in time');
  try {
    await withTimeout(REDIS_SECONDS, tooSlow, () =>
      job.moveToDelayed(Date.now() + Math.ceil(1000 * seconds), token),
    );
  } catch (error) {
    if (codeOf(error) !== 'TIMEOUT') throw error;
  }
}
