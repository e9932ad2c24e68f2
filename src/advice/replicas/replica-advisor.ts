import {
  checkFinite,
  checkFraction,
  checkFunction,
  checkInteger,
  checkNonNegative,
  checkObject,
  checkProbability,
  checkTime,
  ifGiven,
  invalid,
} from '../../core/checks.js';
import { formatDuration, formatPercent } from '../../core/format.js';
import { checkOptions } from '../../core/options.js';
import { clamp } from '../../core/statistics.js';
import { type Backlog, checkWorkerOptions, type Work, type WorkerOptions, workOf } from '../backlog.js';
import { CapacityPlan } from './capacity-plan.js';
import { inflowOf } from './coming-jobs.js';
import { holdOf } from './draining.js';
import { DeadlineOdds } from './replicas-needed.js';
import { Stabilizer } from './stabilizer.js';
import { StartTimes } from '../start-times.js';

/** Settings of a {@link ReplicaAdvisor}. */
export interface ReplicaAdvisorOptions extends WorkerOptions {
  /** The clock, in epoch milliseconds: `Date.now`, or a simulated one. */
  now: () => number;
  /** The chance with which each deadline is to be met. Default 0.9. */
  confidence?: number;
  /** Default 0. */
  minReplicas?: number;
  /** Default 100. */
  maxReplicas?: number;
  /** How long a new replica takes to start. Default 0. */
  startupSeconds?: number;
  /** How long a stopped replica gets to finish its jobs before they are cut. Default 30; Infinity if it always finishes them. */
  drainSeconds?: number;
  /** A need within this share of the present replicas changes nothing. Default 0.1. */
  tolerance?: number;
  /** It scales down no further than the highest need of this period, unless a forecast says that replicas will idle. Default 300. */
  stabilizationSeconds?: number;
}

/** The names of the advisor's settings, but for its clock. */
export const ADVISOR_OPTIONS = [
  'concurrency',
  'replicasPerHost',
  'correlation',
  'confidence',
  'minReplicas',
  'maxReplicas',
  'startupSeconds',
  'drainSeconds',
  'tolerance',
  'stabilizationSeconds',
] as const;

/** The state of the pool when advice is asked for. */
export interface PoolState {
  /** How many there are now, starting ones included. */
  replicas: number;
  /** How many of them take jobs. Default: all, or with a forecast those that have had `startupSeconds`. */
  readyReplicas?: number;
  /** Jobs that one replica runs at a time, where that has turned out to differ from the advisor's setting. */
  concurrency?: number;
  /** Seconds from now by which the whole backlog must be done. Needed unless queued jobs have their own. */
  deadlineSeconds?: number;
}

/** How many replicas to run, and why. */
export interface ReplicaAdvice {
  /** The number to scale to: `needed` after tolerance and stabilisation. */
  replicas: number;
  /** The fewest, within the limits, that meet the deadlines and keep every running job's replica. */
  needed: number;
  /** The chance, with `replicas`, of the backlog's deadline that is least likely to be met. NaN if no job has a prediction. */
  probability: number;
  /** Queued and running. */
  jobs: number;
  /** Those that had no prediction of their own. */
  unknownJobs: number;
  /** The sum of the jobs' means, with only what is left of the running ones. NaN if none has a prediction. */
  workSeconds: number;
  /** How many more are expected during a start-up and a deadline. Absent without a forecast. */
  comingJobs?: number;
  /** The replicas that must not be among those stopped, since a job of theirs might be cut. */
  keep: string[];
  /** What it rests on: a forecast of arrivals, the backlog's predictions alone, or for want of those its length. */
  basis: 'forecast' | 'backlog' | 'queue-length';
  /** A sentence for people. */
  reason: string;
}

/** A longer wait between two calls is taken to be a pause, and not the pace of the caller's loop. */
const LONGEST_INTERVAL_SECONDS = 3600;

/** Advises how many replicas finish a backlog, and the jobs to come, in time. Keep one for each pool: it remembers its recent advice. */
export class ReplicaAdvisor {
  readonly #settings: Required<Omit<ReplicaAdvisorOptions, 'tolerance' | 'stabilizationSeconds'>>;
  readonly #stabilizer: Stabilizer;
  readonly #starts: StartTimes;

  constructor(options: ReplicaAdvisorOptions) {
    checkOptions('ReplicaAdvisor', options, ['now', ...ADVISOR_OPTIONS]);
    const workers = checkWorkerOptions(options);
    const minReplicas = checkInteger('minReplicas', options.minReplicas ?? 0, 0);
    this.#settings = {
      ...workers,
      now: checkFunction('now', options.now),
      confidence: checkProbability('confidence', options.confidence ?? 0.9),
      minReplicas,
      maxReplicas: checkInteger(
        'maxReplicas',
        options.maxReplicas ?? Math.max(100, minReplicas),
        Math.max(1, minReplicas),
      ),
      startupSeconds: checkNonNegative('startupSeconds', options.startupSeconds ?? 0),
      drainSeconds:
        options.drainSeconds === Infinity
          ? Infinity
          : checkNonNegative('drainSeconds', options.drainSeconds ?? 30),
    };
    this.#starts = new StartTimes(this.#settings.startupSeconds);
    this.#stabilizer = new Stabilizer(
      checkFraction('tolerance', options.tolerance ?? 0.1),
      checkNonNegative('stabilizationSeconds', options.stabilizationSeconds ?? 300),
    );
  }

  /**
   * Where a deadline is out of reach, it advises what finishes nearly as soon as `maxReplicas` would.
   * Undefined when there are jobs and none has a prediction, unless the backlog has `alwaysAdvise`: keep what you
   * have and at least one, or fall back on queue length.
   */
  advise(backlog: Backlog, pool: PoolState): ReplicaAdvice | undefined {
    const slots = checkObject('the pool', pool).concurrency ?? this.#settings.concurrency;
    const settings = { ...this.#settings, concurrency: checkInteger('concurrency', slots, 1) };
    const { confidence, concurrency, minReplicas, maxReplicas, startupSeconds } = settings;
    const current = checkInteger('replicas', checkObject('the pool', pool).replicas, 0);
    const readyReplicas = ifGiven(pool.readyReplicas, (value) => checkInteger('readyReplicas', value, 0));
    const deadlineSeconds = ifGiven(pool.deadlineSeconds, (value) => checkFinite('deadlineSeconds', value));
    const time = checkTime('the result of now()', settings.now());
    if (checkObject('the backlog', backlog).maxRunning === 0)
      return this.advise({ queued: [], running: backlog.running, alwaysAdvise: backlog.alwaysAdvise }, pool);
    const work = workOf(backlog);
    const starts = this.#starts;
    if (!work) {
      starts.see(time, current);
      return backlog.alwaysAdvise ? this.#adviseBlind(backlog, current) : undefined;
    }
    const { jobs, unknownJobs, workSeconds, queued, running } = work;
    if (
      deadlineSeconds === undefined &&
      queued.length > 0 &&
      queued.every((job) => job.deadlineSeconds === undefined)
    ) {
      throw invalid('deadlineSeconds', 'given for the pool or for queued jobs', deadlineSeconds);
    }

    starts.see(time, current);
    const { coming } = backlog;
    const readyIn = (replica: number): number => {
      if (coming) return starts.readyIn(replica, readyReplicas);
      return replica < (readyReplicas ?? current) ? 0 : startupSeconds;
    };
    const replicasFor = (count: number): number =>
      clamp(Math.ceil(count / concurrency), minReplicas, maxReplicas);
    const useful = replicasFor(Math.max(running.length, work.maxRunning));
    const leadSeconds = startupSeconds + Math.min(starts.intervalSeconds, LONGEST_INTERVAL_SECONDS);
    const inflow = ifGiven(coming, (given) => inflowOf(given, time, leadSeconds, confidence));
    const plan = inflow && new CapacityPlan(inflow, work, { ...settings, readyIn, leadSeconds });
    const odds = new DeadlineOdds(work, { ...settings, readyIn }, deadlineSeconds);
    const busy = replicasFor(Math.max(running.length, Math.min(1, jobs)));
    const least = clamp(plan?.needed(confidence) ?? 0, busy, useful);
    // A job that will be late anyway is not worth a replica of its own: it gets a new deadline.
    const grace = coming ? startupSeconds + Math.min(...[coming.withinSeconds].flat()) : 0;
    const needed = odds.fewest(least, Math.min(replicasFor(jobs), useful), confidence, grace);
    const damped = this.#stabilizer.next(time, current, needed);
    let replicas = clamp(damped.replicas, minReplicas, maxReplicas);
    // A forecast is acted on at once, and lets go of the replicas that it has no use for.
    if (plan) replicas = Math.max(needed, Math.min(replicas, useful, plan.worthKeeping(confidence)));
    const hold = holdOf(backlog.running ?? [], current, settings.drainSeconds);
    replicas = clamp(hold.replicas, replicas, maxReplicas);
    const probability = odds.probability(replicas);

    const advice = {
      replicas,
      needed,
      probability,
      jobs,
      unknownJobs,
      workSeconds,
      keep: hold.keep,
      basis: plan ? ('forecast' as const) : ('backlog' as const),
      ...(plan && { comingJobs: plan.expectedJobs }),
    };
    const outOfReach = odds.probability(needed) < confidence;
    return { ...advice, reason: reasonFor(advice, work, outOfReach, damped.heldBy) };
  }

  #adviseBlind({ queued, running = [] }: Backlog, current: number): ReplicaAdvice {
    const { concurrency, minReplicas, maxReplicas } = this.#settings;
    const jobs = queued.reduce((total, { count = 1 }) => total + count, running.length);
    const needed = clamp(
      Math.ceil(Math.max(running.length, jobs / 2) / concurrency),
      minReplicas,
      maxReplicas,
    );
    const hold = holdOf(running, current, this.#settings.drainSeconds);
    const damped = this.#stabilizer.next(this.#settings.now(), current, needed).replicas;
    const replicas = clamp(Math.max(damped, hold.replicas), minReplicas, maxReplicas);
    const reason = `none of the ${jobs} jobs has a prediction yet, so ${replicas} replicas follow the length of the queue`;
    return {
      replicas,
      needed,
      probability: NaN,
      jobs,
      unknownJobs: jobs,
      workSeconds: NaN,
      keep: hold.keep,
      basis: 'queue-length',
      reason,
    };
  }
}

function reasonFor(
  { replicas, needed, probability, jobs, workSeconds, comingJobs }: Omit<ReplicaAdvice, 'reason'>,
  { maxRunning, rateLimit }: Work,
  outOfReach: boolean,
  heldBy: 'tolerance' | 'window' | undefined,
): string {
  const more = comingJobs === undefined ? '' : `, and about ${Math.round(comingJobs)} to come,`;
  const parts = [`${jobs} jobs with ${formatDuration(workSeconds)} of work${more} need ${needed} replicas`];
  if (replicas !== needed)
    parts.push(
      `${replicas} are ${heldBy === 'tolerance' ? 'within the tolerance' : 'kept while the need settles'}`,
    );
  if (outOfReach) {
    if (maxRunning < jobs) parts.push(`the queue runs at most ${maxRunning} jobs at a time`);
    if (rateLimit)
      parts.push(`the queue starts at most ${rateLimit.jobs} jobs in ${formatDuration(rateLimit.seconds)}`);
    parts.push('a deadline is out of reach, so this finishes nearly as soon as can be');
  }
  if (jobs > 0) parts.push(`the chance of being in time is ${formatPercent(probability, 0)}`);
  return parts.join('; ');
}
