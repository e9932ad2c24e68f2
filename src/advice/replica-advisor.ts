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
} from '../core/checks.js';
import { formatDuration, formatPercent } from '../core/format.js';
import { clamp } from '../core/statistics.js';
import { type Backlog, checkWorkerOptions, type WorkerOptions, workOf } from './backlog.js';
import { DeadlineOdds } from './replicas-needed.js';
import { Stabilizer } from './stabilizer.js';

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
  /** A need within this share of the present replicas changes nothing. Default 0.1. */
  tolerance?: number;
  /** It scales down no further than the highest need of this period. Default 300. */
  stabilizationSeconds?: number;
}

/** The state of the pool when advice is asked for. */
export interface PoolState {
  /** How many there are now, starting ones included. */
  replicas: number;
  /** How many of them take jobs. Default: all. */
  readyReplicas?: number;
  /** Seconds from now by which the whole backlog must be done. Needed unless queued jobs have their own. */
  deadlineSeconds?: number;
}

/** How many replicas to run, and why. */
export interface ReplicaAdvice {
  /** The number to scale to: `needed` after tolerance and stabilisation. */
  replicas: number;
  /** The fewest, within the limits, that meet the deadlines and keep every running job's replica. */
  needed: number;
  /** The chance, with `replicas`, of the deadline that is least likely to be met. */
  probability: number;
  /** Queued and running. */
  jobs: number;
  /** Those that had no prediction of their own. */
  unknownJobs: number;
  /** The sum of the jobs' means, with only what is left of the running ones. */
  workSeconds: number;
  /** A sentence for people. */
  reason: string;
}

/** Advises how many replicas finish a backlog in time. Keep one for each pool: it remembers its recent advice. */
export class ReplicaAdvisor {
  readonly #settings: Required<Omit<ReplicaAdvisorOptions, 'tolerance' | 'stabilizationSeconds'>>;
  readonly #stabilizer: Stabilizer;

  constructor(options: ReplicaAdvisorOptions) {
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
    };
    this.#stabilizer = new Stabilizer(
      checkFraction('tolerance', options.tolerance ?? 0.1),
      checkNonNegative('stabilizationSeconds', options.stabilizationSeconds ?? 300),
    );
  }

  /**
   * Where a deadline is out of reach, it advises what finishes nearly as soon as `maxReplicas` would.
   * Undefined when there are jobs and none has a prediction: keep what you have, or fall back on queue length.
   */
  advise(backlog: Backlog, pool: PoolState): ReplicaAdvice | undefined {
    const settings = this.#settings;
    const { confidence, concurrency, minReplicas, maxReplicas } = settings;
    const current = checkInteger('replicas', checkObject('the pool', pool).replicas, 0);
    const readyReplicas = checkInteger('readyReplicas', pool.readyReplicas ?? current, 0);
    const deadlineSeconds = ifGiven(pool.deadlineSeconds, (value) => checkFinite('deadlineSeconds', value));
    const time = checkTime('the result of now()', settings.now());
    const work = workOf(backlog);
    if (!work) return undefined;
    const { jobs, unknownJobs, workSeconds, queued, running } = work;
    if (
      deadlineSeconds === undefined &&
      queued.length > 0 &&
      queued.every((job) => job.deadlineSeconds === undefined)
    ) {
      throw invalid('deadlineSeconds', 'given for the pool or for queued jobs', deadlineSeconds);
    }

    const replicasFor = (count: number): number =>
      clamp(Math.ceil(count / concurrency), minReplicas, maxReplicas);
    const odds = new DeadlineOdds(work, { ...settings, readyReplicas }, deadlineSeconds);
    const needed = odds.fewest(
      replicasFor(Math.max(running.length, Math.min(1, jobs))),
      replicasFor(jobs),
      confidence,
    );
    const damped = this.#stabilizer.next(time, current, needed);
    const replicas = clamp(damped.replicas, minReplicas, maxReplicas);
    const probability = odds.probability(replicas);

    const parts = [`${jobs} jobs with ${formatDuration(workSeconds)} of work need ${needed} replicas`];
    if (replicas !== needed) {
      const why = damped.heldBy === 'tolerance' ? 'within the tolerance' : 'kept while the need settles';
      parts.push(`${replicas} are ${why}`);
    }
    if (odds.probability(needed) < confidence)
      parts.push('a deadline is out of reach, so this finishes nearly as soon as can be');
    if (jobs > 0) parts.push(`the chance of being in time is ${formatPercent(probability, 0)}`);
    return { replicas, needed, probability, jobs, unknownJobs, workSeconds, reason: parts.join('; ') };
  }
}
