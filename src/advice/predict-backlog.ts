import type { DurationRange } from '../core/distribution.js';
import { checkFinite, checkInteger, checkProbability } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { mean, quantileOfSorted } from '../core/statistics.js';
import { type Backlog, checkWorkerOptions, type WorkerOptions, workOf } from './backlog.js';
import { playBacklog } from './play-backlog.js';
import { ADVISOR_OPTIONS } from './replicas/replica-advisor.js';

/** The workers that {@link predictBacklog} assumes. */
export interface BacklogOptions extends WorkerOptions {
  /** Default 1. */
  replicas?: number;
}

/** When a backlog will be done, in seconds from now, if no more jobs arrive. */
export interface BacklogForecast extends DurationRange {
  /** Queued and running. */
  jobs: number;
  /** Those that had no prediction of their own. */
  unknownJobs: number;
  /** The sum of the jobs' means, with only what is left of the running ones. */
  workSeconds: number;
  /** The median time until all is done. */
  seconds: number;
  mean: number;
  /** The 5 % quantile. */
  low: number;
  /** The 95 % quantile. */
  high: number;
  /** The seconds within which all is done with probability `q`: the deadline to promise at that confidence. */
  quantile(q: number): number;
  probabilityWithin(seconds: number): number;
}

/**
 * When a backlog will be done. Jobs on one host slow down together, so a long backlog does not average out.
 * Undefined when there are jobs and none has a prediction.
 */
export function predictBacklog(backlog: Backlog, options: BacklogOptions = {}): BacklogForecast | undefined {
  // One object of settings may serve both this and a `ReplicaAdvisor`.
  checkOptions('predictBacklog', options, ['replicas', 'now', ...ADVISOR_OPTIONS]);
  const workers = checkWorkerOptions(options);
  const replicas = checkInteger('replicas', options.replicas ?? 1, 1);
  const work = workOf(backlog);
  if (!work) return undefined;
  const ends: number[] = [];
  playBacklog(work, { ...workers, replicas, readyIn: () => 0 }, (end) => ends.push(end));
  ends.sort((one, other) => one - other);
  return {
    jobs: work.jobs,
    unknownJobs: work.unknownJobs,
    workSeconds: work.workSeconds,
    seconds: quantileOfSorted(ends, 0.5),
    mean: mean(ends),
    low: quantileOfSorted(ends, 0.05),
    high: quantileOfSorted(ends, 0.95),
    quantile: (q) => quantileOfSorted(ends, checkProbability('q', q)),
    probabilityWithin(seconds) {
      if (seconds !== Infinity) checkFinite('seconds', seconds);
      return (ends.findLastIndex((end) => end <= seconds) + 1) / ends.length;
    },
  };
}
