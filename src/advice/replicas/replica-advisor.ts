import {
  checkCount,
  checkFinite,
  checkFraction,
  checkFunction,
  checkNonNegative,
  checkProbability,
  checkTime,
  invalid,
} from '../../core/checks.js';
import { formatDuration, formatPercent } from '../../core/format.js';
import { checkOptions, orDefault, readOptions } from '../../core/options.js';
import { fields, integer, optional } from '../../core/shapes.js';
import { clamp } from '../../core/statistics.js';
import { type Backlog, checkBacklog, WORKER_CHECKS, type WorkerOptions, workOf } from '../backlog.js';
import { BacklogPlayer } from '../play-backlog.js';
import { planFor } from './capacity-plan.js';
import { UsualJobs } from './coming-jobs.js';
import { FluidQueue } from './fluid-queue.js';
import { DeadlineOdds } from './replicas-needed.js';
import { holdOf, Stabilizer } from './scale-down.js';

/** Settings of a {@link ReplicaAdvisor}. */
export interface ReplicaAdvisorOptions extends WorkerOptions {
  /** The clock, in epoch milliseconds: `Date.now`, or a simulated one. */
  now: () => number;
  /** The chance with which a deadline is to be met: each one of a backlog, or with `coming` that of a job on average. Default 0.9. */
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

type Settings = Required<Omit<ReplicaAdvisorOptions, 'now'>>;

export const ADVISOR_CHECKS = {
  ...WORKER_CHECKS,
  confidence: orDefault(checkProbability, 0.9),
  minReplicas: orDefault(checkCount, 0),
  maxReplicas: optional(checkCount),
  startupSeconds: orDefault(checkNonNegative, 0),
  drainSeconds: orDefault((name, value) => (value === Infinity ? value : checkNonNegative(name, value)), 30),
  tolerance: orDefault(checkFraction, 0.1),
  stabilizationSeconds: orDefault(checkNonNegative, 300),
};

/** The names of the advisor's settings, but for its clock. */
export const ADVISOR_OPTIONS = Object.keys(ADVISOR_CHECKS) as (keyof Settings)[];

/** The advisor's own settings among `options`, with the defaults filled in. */
export function advisorSettings(options: Partial<Settings>): Settings {
  const settings = fields(ADVISOR_CHECKS)('', options);
  const { minReplicas, maxReplicas = Math.max(100, minReplicas) } = settings;
  return { ...settings, maxReplicas: integer(Math.max(1, minReplicas))('maxReplicas', maxReplicas) };
}

/** The state of the pool when advice is asked for. */
export interface PoolState {
  /** How many there are now, starting ones included. */
  replicas: number;
  /** How many of them take jobs. Default: those that have had `startupSeconds`. */
  readyReplicas?: number;
  /** Jobs that one replica runs at a time, where that has turned out to differ from the advisor's setting. */
  concurrency?: number;
  /** Seconds from now by which the whole backlog must be done. Needed unless queued jobs have their own. */
  deadlineSeconds?: number;
}

/** How many replicas to run, and why. */
export interface ReplicaAdvice {
  /** The number to scale to: `needed` after tolerance and stabilisation, and never so few that a job might be cut. */
  replicas: number;
  /** The fewest, within the limits, that meet the deadlines and have a slot for every running job. */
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
/** What the pace is taken to be until there have been two calls. */
const USUAL_INTERVAL_SECONDS = 10;
/** A delayed job counts once it is due within a start-up and this many turns: the next turn might be too late for it. */
const DUE_TURNS = 1.5;
/** By queue length, half of the jobs run and the others wait for one run each. */
const JOBS_PER_SLOT = 2;

/** Advises how many replicas finish a backlog, and the jobs to come, in time. Keep one for each pool: it remembers its recent advice. */
export class ReplicaAdvisor {
  readonly #settings: Settings;
  readonly #now: () => number;
  readonly #stabilizer: Stabilizer;
  readonly #usual = new UsualJobs();
  /** The pool's size at the last call, after each smaller one that it has had within a start-up. */
  #sizes: { time: number; replicas: number }[] = [];
  #intervalSeconds = 0;

  constructor(options: ReplicaAdvisorOptions) {
    this.#settings = advisorSettings(checkOptions('ReplicaAdvisor', options, ['now', ...ADVISOR_OPTIONS]));
    this.#now = checkFunction('now', options.now);
    this.#stabilizer = new Stabilizer(this.#settings.tolerance, this.#settings.stabilizationSeconds);
  }

  /**
   * Where a deadline is out of reach, it advises what finishes nearly as soon as `maxReplicas` would.
   * Undefined when there are jobs and none has a prediction, unless the backlog has `alwaysAdvise`, which
   * goes by the length of the queue.
   */
  advise(backlog: Backlog, pool: PoolState): ReplicaAdvice | undefined {
    const checkedPool = readOptions('the pool', pool, {
      replicas: checkCount,
      readyReplicas: optional(checkCount),
      concurrency: optional(integer(1)),
      deadlineSeconds: optional(checkFinite),
    });
    const advice = this.decide(checkBacklog('backlog', backlog), checkedPool).explain();
    return Number.isNaN(advice.workSeconds) && !backlog.alwaysAdvise ? undefined : advice;
  }

  /**
   * For input that is known to be sound. The odds that `explain` adds take far longer to work out than a decision for a
   * flow of jobs does.
   * @internal
   */
  decide(backlog: Backlog, pool: PoolState): { replicas: number; keep: string[]; explain(): ReplicaAdvice } {
    const { confidence, minReplicas, maxReplicas, startupSeconds, drainSeconds } = this.#settings;
    const { replicas: current, concurrency = this.#settings.concurrency, deadlineSeconds } = pool;
    const time = checkTime('the result of now()', this.#now());
    const sinceLast = (time - (this.#sizes.at(-1)?.time ?? time)) / 1000;
    const interval = sinceLast > 0 ? Math.min(sinceLast, LONGEST_INTERVAL_SECONDS) : this.#intervalSeconds;
    const dueBy = startupSeconds + DUE_TURNS * (interval || USUAL_INTERVAL_SECONDS);
    const isPaused = backlog.maxRunning === 0;
    const queued = isPaused ? [] : backlog.queued.filter(({ dueSeconds = 0 }) => dueSeconds <= dueBy);
    const work = workOf({ ...backlog, queued });
    const { jobs, unknownJobs, isBlind, running } = work;
    const hasDeadline =
      deadlineSeconds !== undefined || work.queued.some((job) => job.deadlineSeconds < Infinity);
    if (!isBlind && work.queued.length > 0 && !hasDeadline)
      throw invalid('deadlineSeconds', 'given for the pool or for queued jobs', deadlineSeconds);

    const readyIn = this.#follow(time, interval, pool);
    const fleet = {
      ...this.#settings,
      replicas: current,
      concurrency,
      readyIn,
      leadSeconds: startupSeconds + interval,
    };
    let played: DeadlineOdds | undefined;
    const odds = (): DeadlineOdds =>
      (played ??= new DeadlineOdds(new BacklogPlayer(work), fleet, deadlineSeconds));
    const coming = isPaused || isBlind ? undefined : backlog.coming;
    const usual = coming && this.#usual.next(coming, fleet.leadSeconds, confidence);
    const plan = usual && planFor(new FluidQueue(work, usual, fleet), coming.arrivals, time);
    const { worthKeeping, comingJobs } = plan ?? {};

    const replicasFor = (slots: number): number =>
      clamp(Math.ceil(slots / concurrency), minReplicas, maxReplicas);
    const useful = replicasFor(Math.max(running.length, work.maxRunning));
    // Jobs beyond the pool's slots run on replicas that are draining, and are no reason to start others.
    const busySlots = plan ? Math.min(running.length, current * concurrency) : running.length;
    // Where most jobs are of unknown length, the others say too little about them.
    const byLength = 2 * unknownJobs > jobs;
    const leastSlots = Math.max(busySlots, Math.min(1, jobs), byLength ? unknownJobs / JOBS_PER_SLOT : 0);
    let needed = Math.min(Math.max(plan?.needed ?? 0, replicasFor(leastSlots)), useful);
    if (!isBlind && (!plan || deadlineSeconds !== undefined))
      needed = odds().fewest(needed, Math.min(replicasFor(jobs), useful), confidence);

    let wanted = clamp(this.#stabilizer.next(time, current, needed), minReplicas, maxReplicas);
    // A forecast is acted on at once, and lets go of the replicas that it has no use for.
    if (worthKeeping !== undefined) wanted = Math.max(needed, Math.min(wanted, useful, worthKeeping));
    const hold = holdOf(backlog.running ?? [], current, drainSeconds);
    const replicas = Math.max(wanted, Math.min(hold.replicas, maxReplicas));

    function explain(): ReplicaAdvice {
      const probability = isBlind ? NaN : odds().probability(replicas);
      const workSeconds = isBlind ? NaN : odds().player.workSeconds;
      const isOutOfReach =
        !isBlind && (!plan || needed === useful) && odds().probability(needed) < confidence;
      const more = comingJobs === undefined ? '' : `, and about ${Math.round(comingJobs)} to come,`;
      const isTolerated = replicas === current && Math.abs(needed - current) <= fleet.tolerance * current;
      const { maxRunning, rateLimit } = work;
      const reasons = [
        isPaused && 'the queue is paused',
        byLength
          ? `${unknownJobs} of the ${jobs} jobs have no prediction, so by queue length ${needed} replicas are needed`
          : `${jobs} jobs with ${formatDuration(workSeconds)} of work${more} need ${needed} replicas`,
        replicas > wanted
          ? `${replicas} are kept, since ${hold.jobs} running jobs might outlast drainSeconds and be cut`
          : replicas !== needed &&
            `${replicas} are ${isTolerated ? 'within the tolerance' : 'kept while the need settles'}`,
        maxRunning < jobs && `the queue runs at most ${maxRunning} jobs at a time`,
        rateLimit &&
          rateLimit.jobs < jobs &&
          `the queue starts at most ${rateLimit.jobs} jobs in ${formatDuration(rateLimit.seconds)}`,
        isOutOfReach && 'a deadline is out of reach, so this finishes nearly as soon as can be',
        jobs > 0 && !byLength && `the chance of being in time is ${formatPercent(probability, 0)}`,
      ];
      const basis = comingJobs === undefined ? 'backlog' : 'forecast';
      return {
        ...{ replicas, needed, probability, jobs, unknownJobs, workSeconds },
        ...(comingJobs !== undefined && { comingJobs }),
        keep: hold.keep,
        basis: byLength ? 'queue-length' : basis,
        reason: reasons.filter(Boolean).join('; '),
      };
    }
    return { replicas, keep: hold.keep, explain };
  }

  /**
   * Notes the pool's size, and gives the seconds until each replica takes jobs, counting from 0. One that is new is
   * taken to have been started on the last advice before it was seen, and those beyond the pool would be started now.
   */
  #follow(
    time: number,
    intervalSeconds: number,
    { replicas, readyReplicas }: PoolState,
  ): (replica: number) => number {
    const { startupSeconds } = this.#settings;
    const smaller = this.#sizes.filter(
      (size) => size.replicas < replicas && size.time > time - 1000 * startupSeconds,
    );
    const sizes = [...smaller, { time, replicas }];
    this.#sizes = sizes;
    this.#intervalSeconds = intervalSeconds;
    return (replica) => {
      if (replica < (readyReplicas ?? sizes[0]!.replicas)) return 0;
      const without = sizes.findLast((size) => size.replicas <= replica);
      // One that is overdue is expected by the next call.
      if (!without) return Math.min(intervalSeconds || Infinity, startupSeconds);
      return startupSeconds - Math.max(0, time - without.time) / 1000;
    };
  }
}
