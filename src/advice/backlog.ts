import { checkCount, checkFinite, checkFraction, checkNonNegative, checkPositive } from '../core/checks.js';
import { orDefault } from '../core/options.js';
import { fields, integer, list, optional } from '../core/shapes.js';
import { checkPrediction, type Prediction } from '../model/prediction.js';
import { checkComing, type ComingJobs } from './replicas/coming-jobs.js';

/** One job in a queue, or several alike. */
export interface QueuedJobs {
  /** Where undefined, the backlog's middle prediction stands in. */
  prediction: Prediction | undefined;
  /** Default 1. */
  count?: number;
  /** Seconds from now by which they must be done; negative if overdue. Only replica advice looks at it. */
  deadlineSeconds?: number;
  /** For delayed jobs, the seconds from now before which they cannot start. List them last, soonest first. */
  dueSeconds?: number;
}

/** A job that has started. */
export interface RunningJob {
  /** For the whole job. Where undefined, the backlog's middle prediction stands in. */
  prediction: Prediction | undefined;
  elapsedSeconds: number;
  /** The replica that runs it. Name it only if you can choose which replicas stop, and spare those in `advice.keep`. */
  replica?: string;
}

/** The work that a pool of workers has before it. */
export interface Backlog {
  /** In the order in which they will start. */
  queued: readonly QueuedJobs[];
  running?: readonly RunningJob[];
  /** What has yet to arrive. Only replica advice looks at it. */
  coming?: ComingJobs;
  /** The queue lets no more jobs than this run at a time, whatever the number of replicas. 0 if it is paused. */
  maxRunning?: number;
  /** The queue lets no more than `jobs` start in each period of `seconds`, and none for `blockedSeconds`. */
  rateLimit?: { jobs: number; seconds: number; blockedSeconds?: number };
  /**
   * Where no job has a prediction, replica advice goes by the length of the queue, in place of being undefined.
   * `queueBacklog` sets it.
   */
  alwaysAdvise?: boolean;
}

/** How the replicas that work on a backlog behave. */
export interface WorkerOptions {
  /** Jobs that one replica runs at a time. Default 1. */
  concurrency?: number;
  /** Replicas that share a host, and so slow down together. Default 1. */
  replicasPerHost?: number;
  /** Correlation between the run times of jobs on one host, from 0 to 1, besides the swings that their history shows. Default 0.25. */
  correlation?: number;
}

export const WORKER_CHECKS = {
  concurrency: orDefault(integer(1), 1),
  replicasPerHost: orDefault(integer(1), 1),
  correlation: orDefault(checkFraction, 0.25),
};

const checkQueued = fields<QueuedJobs>({
  prediction: optional(checkPrediction),
  count: orDefault(checkCount, 1),
  deadlineSeconds: optional(checkFinite),
  dueSeconds: optional(checkFinite),
});
const checkRunning = fields<RunningJob>({
  prediction: optional(checkPrediction),
  elapsedSeconds: checkNonNegative,
  replica: (_, replica) => (replica as string | null) ?? undefined,
});
export const checkBacklog = fields<Omit<Backlog, 'alwaysAdvise'>>({
  queued: list(checkQueued),
  running: orDefault(list(checkRunning), []),
  coming: optional(checkComing),
  maxRunning: optional(checkCount),
  rateLimit: optional(
    fields({ jobs: integer(1), seconds: checkPositive, blockedSeconds: optional(checkNonNegative) }),
  ),
});

/** A backlog with nothing left out: its jobs without a prediction have been given the stand-in. */
export interface Work extends Pick<Backlog, 'rateLimit'> {
  queued: (Required<QueuedJobs> & { prediction: Prediction })[];
  running: (RunningJob & { prediction: Prediction })[];
  /** Queued and running. */
  jobs: number;
  unknownJobs: number;
  /** No job has a prediction, so there is no stand-in and the jobs can only be counted. */
  isBlind: boolean;
  maxRunning: number;
}

/** With more queued jobs than this, a backlog is played in less detail. */
export const LONG_BACKLOG = 2000;

export function workOf({ queued: given, running = [], maxRunning, rateLimit }: Backlog): Work {
  const all: readonly QueuedJobs[] = [...given, ...running];
  const jobs = all.reduce((total, { count = 1 }) => total + count, 0);
  const unknownJobs = all.reduce((total, { prediction, count = 1 }) => total + (prediction ? 0 : count), 0);
  const fallback = (unknownJobs > 0 ? standIn(all) : undefined)!;
  const queued: Work['queued'] = [];
  for (const { prediction = fallback, count = 1, deadlineSeconds = Infinity, dueSeconds = 0 } of given) {
    const last = given.length > LONG_BACKLOG ? queued.at(-1) : undefined;
    const isAlike = last?.deadlineSeconds === deadlineSeconds && last.dueSeconds === dueSeconds;
    if (isAlike && last.prediction === prediction) last.count += count;
    else if (count > 0)
      queued.push({ prediction, count, deadlineSeconds, dueSeconds: Math.max(0, dueSeconds) });
  }
  return {
    queued,
    running: running.map(({ prediction = fallback, elapsedSeconds }) => ({ prediction, elapsedSeconds })),
    jobs,
    unknownJobs,
    isBlind: jobs > 0 && unknownJobs === jobs,
    // A paused queue is played from when it resumes.
    maxRunning: maxRunning || Infinity,
    rateLimit,
  };
}

/** What stands in for a job that has no prediction: the known one with the middle mean. */
export function standIn(
  jobs: readonly { prediction?: Prediction; count?: number }[],
): Prediction | undefined {
  const known = jobs
    .flatMap(({ prediction, count = 1 }) => (prediction ? [{ prediction, count }] : []))
    .sort((one, other) => other.prediction.mean - one.prediction.mean);
  let left = known.reduce((total, { count }) => total + count, 0) / 2;
  return known.find(({ count }) => (left -= count) <= 0)?.prediction;
}
