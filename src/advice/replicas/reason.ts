import { formatDuration, formatPercent } from '../../core/format.js';
import type { CheckedBacklog } from '../backlog.js';
import type { Hold } from './scale-down.js';

/** Why the advice is more replicas than are needed, or fewer. */
export type HeldBy = 'tolerance' | 'window' | 'jobs' | undefined;

type Facts = Record<
  'replicas' | 'needed' | 'probability' | 'jobs' | 'unknownJobs' | 'workSeconds',
  number
> & { comingJobs?: number; basis: string };

/** The advice as a sentence. */
export function reasonFor(
  { replicas, needed, probability, jobs, unknownJobs, workSeconds, comingJobs, basis }: Facts,
  { maxRunning, rateLimit }: CheckedBacklog,
  hold: Hold,
  heldBy: HeldBy,
  outOfReach: boolean,
): string {
  const more = comingJobs === undefined ? '' : `, and about ${Math.round(comingJobs)} to come,`;
  const parts = [
    basis === 'queue-length'
      ? `${unknownJobs} of the ${jobs} jobs have no prediction, so by queue length ${needed} replicas are needed`
      : `${jobs} jobs with ${formatDuration(workSeconds)} of work${more} need ${needed} replicas`,
  ];
  if (heldBy === 'jobs')
    parts.push(`${replicas} are kept, since ${hold.jobs} running jobs might outlast drainSeconds and be cut`);
  else if (replicas !== needed)
    parts.push(
      `${replicas} are ${heldBy === 'tolerance' ? 'within the tolerance' : 'kept while the need settles'}`,
    );
  if (maxRunning < jobs) parts.push(`the queue runs at most ${maxRunning} jobs at a time`);
  if (rateLimit && rateLimit.jobs < jobs)
    parts.push(`the queue starts at most ${rateLimit.jobs} jobs in ${formatDuration(rateLimit.seconds)}`);
  if (outOfReach) parts.push('a deadline is out of reach, so this finishes nearly as soon as can be');
  if (jobs > 0 && basis !== 'queue-length')
    parts.push(`the chance of being in time is ${formatPercent(probability, 0)}`);
  return parts.join('; ');
}
