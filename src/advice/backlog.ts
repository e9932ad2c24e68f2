import {
  checkFinite,
  checkFraction,
  checkInteger,
  checkList,
  checkNonNegative,
  checkObject,
  checkPositive,
  ifGiven,
} from '../core/checks.js';
import { fields, optional } from '../core/shapes.js';
import { checkPrediction, type Prediction } from '../model/prediction.js';
import { timeLeft } from '../model/time-left.js';
import type { ComingJobs } from './replicas/coming-jobs.js';
import { driftOf } from './drift.js';
import { curveOfPrediction, curveOfTimeLeft, type DurationCurve } from '../model/duration-curve.js';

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

export function checkWorkerOptions(options: WorkerOptions): Required<WorkerOptions> {
  const { concurrency = 1, replicasPerHost = 1, correlation = 0.25 } = checkObject('options', options);
  return {
    concurrency: checkInteger('concurrency', concurrency, 1),
    replicasPerHost: checkInteger('replicasPerHost', replicasPerHost, 1),
    correlation: checkFraction('correlation', correlation),
  };
}

/** A checked backlog, ready to be played through. */
export interface Work {
  running: DurationCurve[];
  queued: (QueuedJobs & { prediction: Prediction; curve: DurationCurve; count: number })[];
  jobs: number;
  unknownJobs: number;
  workSeconds: number;
  maxRunning: number;
  rateLimit: Backlog['rateLimit'];
}

/** With more queued jobs than this, a backlog is played in less detail. */
const LONG_BACKLOG = 2000;

export function isLong({ jobs, running }: Work): boolean {
  return jobs - running.length > LONG_BACKLOG;
}

const checkJobs = (name: string, value: unknown): number => checkInteger(name, value, 1);
const checkRateLimit = fields({
  jobs: checkJobs,
  seconds: checkPositive,
  blockedSeconds: optional(checkNonNegative),
});

/** A checked backlog. Its jobs without a prediction have been given the stand-in, if there is one. */
export interface CheckedBacklog extends Pick<Work, 'jobs' | 'unknownJobs' | 'maxRunning' | 'rateLimit'> {
  queued: (QueuedJobs & { count: number })[];
  running: RunningJob[];
}

export function checkBacklog(backlog: Backlog): CheckedBacklog {
  checkObject('the backlog', backlog);
  const predictionOf = (job: QueuedJobs | RunningJob): Prediction | undefined =>
    ifGiven(checkObject('a job', job).prediction, (value) => checkPrediction('prediction', value));
  const queued: CheckedBacklog['queued'] = [];
  const merging = checkList('queued', backlog.queued).length > LONG_BACKLOG;
  for (const job of backlog.queued) {
    const prediction = predictionOf(job);
    const count = checkInteger('count', job.count ?? 1, 0);
    const deadlineSeconds = ifGiven(job.deadlineSeconds, (value) => checkFinite('deadlineSeconds', value));
    const dueSeconds = ifGiven(job.dueSeconds, (value) => Math.max(0, checkFinite('dueSeconds', value)));
    const last = merging ? queued.at(-1) : undefined;
    if (
      last &&
      last.prediction === prediction &&
      last.deadlineSeconds === deadlineSeconds &&
      last.dueSeconds === dueSeconds
    )
      last.count += count;
    else if (count > 0) queued.push({ prediction, count, deadlineSeconds, dueSeconds });
  }
  const running = checkList('running', backlog.running ?? []).map((job) => ({
    prediction: predictionOf(job),
    count: 1,
    elapsedSeconds: checkNonNegative('elapsedSeconds', job.elapsedSeconds),
  }));

  const all = [...queued, ...running];
  const unknownJobs = all.reduce((total, { prediction, count }) => total + (prediction ? 0 : count), 0);
  const fallback = unknownJobs > 0 ? standIn(all) : undefined;
  for (const job of all) job.prediction ??= fallback;
  return {
    queued,
    running,
    jobs: all.reduce((total, { count }) => total + count, 0),
    unknownJobs,
    maxRunning: ifGiven(backlog.maxRunning, (value) => checkJobs('maxRunning', value)) ?? Infinity,
    rateLimit: ifGiven(backlog.rateLimit, (value) => checkRateLimit('rateLimit', value)),
  };
}

/** Undefined when there are jobs and none has a prediction. */
export function workOf(backlog: Backlog): Work | undefined {
  const checked = checkBacklog(backlog);
  if (checked.jobs > 0 && checked.unknownJobs === checked.jobs) return undefined;
  const curves = new Map<Prediction, DurationCurve>();
  const curveFor = (prediction: Prediction): DurationCurve =>
    curves.get(prediction) ?? curves.set(prediction, curveOfPrediction(prediction)).get(prediction)!;
  const work: Work = {
    ...checked,
    running: checked.running.map((job) => curveOfTimeLeft(timeLeft(job.prediction!, job.elapsedSeconds))),
    queued: checked.queued.map((entry) => ({
      ...entry,
      prediction: entry.prediction!,
      curve: curveFor(entry.prediction!),
    })),
    workSeconds: 0,
  };
  for (const { mean } of work.running) work.workSeconds += mean;
  let place = 0;
  for (const { prediction, count } of work.queued) {
    work.workSeconds += count * prediction.mean * driftOf(prediction, place, count).ratio;
    place += count;
  }
  return work;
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
