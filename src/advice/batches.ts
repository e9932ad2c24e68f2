import type { Work } from './backlog.js';
import { driftOf } from './drift.js';
import type { DurationCurve } from '../model/duration-curve.js';

/** Jobs that one slot takes in one go, so that the cost of playing grows with the logarithm of a count. */
export interface Batch {
  curve: DurationCurve;
  count: number;
  /** The index of its entry in the queue. */
  entry: number;
  /** Jobs that others wait for add up, so they are held to their means. The last ones keep their quantiles. */
  scale: number;
  /** See `Drift`. */
  doubt: number;
  /** How many jobs that run side by side each of its jobs stands for. */
  copies: number;
  /** The share of its time for which it holds its slot: 1, unless only a sample of the slots is played. */
  holds: number;
  /** The earliest that a rate limit lets its last job start. */
  notBefore: number;
}

/**
 * Batches shrink towards the end of each entry (guided self-scheduling), so that slots finish level. Each of the
 * `slots` stands for `group` real ones, and so takes one job in `group`, with the mean work of those that it skips.
 */
export function batchesOf(work: Work, slots: number, group: number, correlation: number): Batch[] {
  const { queued, rateLimit } = work;
  const batches: Batch[] = [];
  const waiting = work.jobs - work.running.length;
  let place = 0;
  let [skipped, skippedSeconds] = [0, 0];
  queued.forEach(({ prediction, curve, count: total }, entry) => {
    for (let left = total; left > 0;) {
      const count = Math.max(1, Math.floor(left / (2 * slots * group)));
      const jobs = Math.min(left, count * group);
      const { ratio, doubt } = driftOf(prediction, place, jobs, correlation);
      const scale =
        ratio * Math.exp(-(doubt ** 2) / 2) * (waiting - place > slots * group ? curve.toMean : 1);
      let holds = 1;
      if (jobs < group) {
        skipped += jobs;
        skippedSeconds += jobs * curve.mean;
        holds = skipped < group ? 0 : skippedSeconds / (group * curve.mean);
        if (holds > 0) [skipped, skippedSeconds] = [0, 0];
      }
      left -= jobs;
      place += jobs;
      const notBefore = rateLimit ? allowedAt(rateLimit, Math.ceil(place) - 1) : 0;
      batches.push({ curve, count, entry, scale, doubt, copies: Math.min(jobs, group), holds, notBefore });
    }
  });
  return batches;
}

/** When the job that has `ahead` others before it may start. */
function allowedAt(
  { jobs, seconds, blockedSeconds = 0 }: NonNullable<Work['rateLimit']>,
  ahead: number,
): number {
  return blockedSeconds + Math.floor(ahead / jobs) * seconds;
}
