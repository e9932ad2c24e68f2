import {
  checkFinite,
  checkFraction,
  checkFunction,
  checkInteger,
  checkList,
  checkNonNegative,
  checkObject,
  checkProbability,
  checkTime,
  ifGiven,
  invalid,
} from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { clamp } from '../../core/statistics.js';
import {
  type Backlog,
  checkBacklog,
  type CheckedBacklog,
  checkWorkerOptions,
  type QueuedJobs,
  type WorkerOptions,
  workOf,
} from '../backlog.js';
import { planFor } from './capacity-plan.js';
import { inflowOf, UsualJobs } from './coming-jobs.js';
import { type HeldBy, reasonFor } from './reason.js';
import { DeadlineOdds } from './replicas-needed.js';
import { type Hold, holdOf, Stabilizer } from './scale-down.js';
import { StartTimes } from './start-times.js';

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

/** With the defaults filled in. */
export function checkAdvisorOptions(
  options: Omit<ReplicaAdvisorOptions, 'now'>,
): Required<Omit<ReplicaAdvisorOptions, 'now'>> {
  const minReplicas = checkInteger('minReplicas', options.minReplicas ?? 0, 0);
  const { maxReplicas = Math.max(100, minReplicas), drainSeconds = 30 } = options;
  return {
    ...checkWorkerOptions(options),
    confidence: checkProbability('confidence', options.confidence ?? 0.9),
    minReplicas,
    maxReplicas: checkInteger('maxReplicas', maxReplicas, Math.max(1, minReplicas)),
    startupSeconds: checkNonNegative('startupSeconds', options.startupSeconds ?? 0),
    drainSeconds: drainSeconds === Infinity ? Infinity : checkNonNegative('drainSeconds', drainSeconds),
    tolerance: checkFraction('tolerance', options.tolerance ?? 0.1),
    stabilizationSeconds: checkNonNegative('stabilizationSeconds', options.stabilizationSeconds ?? 300),
  };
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
const POOL_FIELDS = ['replicas', 'readyReplicas', 'concurrency', 'deadlineSeconds'] as const;

/** @internal */
export interface Decision extends Pick<
  ReplicaAdvice,
  'replicas' | 'needed' | 'keep' | 'basis' | 'comingJobs'
> {
  heldBy: HeldBy;
  /** A deadline that `needed` is likely to miss could not be met with more. */
  isUtmost: boolean;
  hold: Hold;
  checked: CheckedBacklog;
  /** Undefined if no job has a prediction. */
  odds: () => DeadlineOdds | undefined;
}

/** Advises how many replicas finish a backlog, and the jobs to come, in time. Keep one for each pool: it remembers its recent advice. */
export class ReplicaAdvisor {
  readonly #settings: Required<ReplicaAdvisorOptions>;
  readonly #stabilizer: Stabilizer;
  readonly #starts: StartTimes;
  readonly #usual = new UsualJobs();

  constructor(options: ReplicaAdvisorOptions) {
    checkOptions('ReplicaAdvisor', options, ['now', ...ADVISOR_OPTIONS]);
    this.#settings = { ...checkAdvisorOptions(options), now: checkFunction('now', options.now) };
    this.#starts = new StartTimes(this.#settings.startupSeconds);
    this.#stabilizer = new Stabilizer(this.#settings.tolerance, this.#settings.stabilizationSeconds);
  }

  /**
   * Where a deadline is out of reach, it advises what finishes nearly as soon as `maxReplicas` would.
   * Undefined when there are jobs and none has a prediction, unless the backlog has `alwaysAdvise`, which
   * goes by the length of the queue.
   */
  advise(backlog: Backlog, pool: PoolState): ReplicaAdvice | undefined {
    const { odds: oddsOf, checked, hold, heldBy, isUtmost, ...decision } = this.decide(backlog, pool);
    const { jobs, unknownJobs } = checked;
    const odds = oddsOf();
    if (!odds && !backlog.alwaysAdvise) return undefined;
    const advice = {
      ...decision,
      probability: odds?.probability(decision.replicas) ?? NaN,
      jobs,
      unknownJobs,
      workSeconds: odds?.work.workSeconds ?? NaN,
    };
    const outOfReach =
      isUtmost && odds !== undefined && odds.probability(decision.needed) < this.#settings.confidence;
    const reason = reasonFor(advice, checked, hold, heldBy, outOfReach);
    return { ...advice, reason: backlog.maxRunning === 0 ? `the queue is paused; ${reason}` : reason };
  }

  /**
   * The advice without its odds, which take far longer to work out than a decision for a flow of jobs does.
   * @internal
   */
  decide(given: Backlog, pool: PoolState): Decision {
    const { confidence, minReplicas, maxReplicas, startupSeconds, drainSeconds, now } = this.#settings;
    checkOptions('the pool', checkObject('the pool', pool), POOL_FIELDS);
    const current = checkInteger('replicas', pool.replicas, 0);
    const concurrency = checkInteger('concurrency', pool.concurrency ?? this.#settings.concurrency, 1);
    const readyReplicas = ifGiven(pool.readyReplicas, (value) => checkInteger('readyReplicas', value, 0));
    const deadlineSeconds = ifGiven(pool.deadlineSeconds, (value) => checkFinite('deadlineSeconds', value));
    const time = checkTime('the result of now()', now());
    const intervalSeconds = Math.min(this.#starts.intervalAt(time), LONGEST_INTERVAL_SECONDS);
    const backlog = startable(
      given,
      startupSeconds + DUE_TURNS * (intervalSeconds || USUAL_INTERVAL_SECONDS),
    );
    const checked = checkBacklog(backlog);
    const { jobs, unknownJobs, queued, running, maxRunning } = checked;
    const isBlind = jobs > 0 && unknownJobs === jobs;
    const hasDeadline =
      deadlineSeconds !== undefined || queued.some((job) => job.deadlineSeconds !== undefined);
    if (!isBlind && queued.length > 0 && !hasDeadline)
      throw invalid('deadlineSeconds', 'given for the pool or for queued jobs', deadlineSeconds);
    const leadSeconds = startupSeconds + intervalSeconds;
    const inflow = ifGiven(backlog.coming, (coming) => inflowOf(coming, time, leadSeconds, confidence));

    this.#starts.see(time, current);
    const readyIn = (replica: number): number => this.#starts.readyIn(replica, readyReplicas);
    const fleet = { ...this.#settings, concurrency, readyIn, leadSeconds };
    let played: DeadlineOdds | undefined;
    const odds = (): DeadlineOdds | undefined =>
      isBlind ? undefined : (played ??= new DeadlineOdds(workOf(backlog)!, fleet, deadlineSeconds));
    const replicasFor = (slots: number): number =>
      clamp(Math.ceil(slots / concurrency), minReplicas, maxReplicas);
    const useful = replicasFor(Math.max(running.length, maxRunning));
    const plan = inflow && !isBlind ? planFor(this.#usual.steadied(inflow), checked, fleet) : undefined;
    // Jobs beyond the pool's slots run on replicas that are draining, and are no reason to start others.
    const busySlots = plan ? Math.min(running.length, current * concurrency) : running.length;
    // Where most jobs are of unknown length, the others say too little about them.
    const byLength = 2 * unknownJobs > jobs;
    const leastSlots = Math.max(busySlots, Math.min(1, jobs), byLength ? unknownJobs / JOBS_PER_SLOT : 0);
    let needed = clamp(plan?.needed ?? 0, Math.min(replicasFor(leastSlots), useful), useful);
    if (!isBlind && (!plan || deadlineSeconds !== undefined))
      needed = odds()!.fewest(needed, Math.min(replicasFor(jobs), useful), confidence);

    const { heldBy, ...damped } = this.#stabilizer.next(time, current, needed);
    let replicas = clamp(damped.replicas, minReplicas, maxReplicas);
    // A forecast is acted on at once, and lets go of the replicas that it has no use for.
    if (plan?.forecast) replicas = Math.max(needed, Math.min(replicas, useful, plan.forecast.worthKeeping));
    const hold = holdOf(backlog.running ?? [], current, drainSeconds);
    const held = Math.min(hold.replicas, maxReplicas);
    return {
      replicas: Math.max(replicas, held),
      needed,
      keep: hold.keep,
      basis: byLength ? 'queue-length' : plan?.forecast ? 'forecast' : 'backlog',
      ...(plan?.forecast && { comingJobs: plan.forecast.expectedJobs }),
      heldBy: held > replicas ? 'jobs' : heldBy,
      isUtmost: !plan || needed === useful,
      hold,
      checked,
      odds,
    };
  }
}

/** Without the jobs that need no replica yet: all that wait in a paused queue, and those due after `seconds`. */
function startable(backlog: Backlog, seconds: number): Backlog {
  if (checkObject('the backlog', backlog).maxRunning === 0) return { queued: [], running: backlog.running };
  const isLater = (job: QueuedJobs): boolean => (checkObject('a job', job).dueSeconds ?? 0) > seconds;
  return { ...backlog, queued: checkList('queued', backlog.queued).filter((job) => !isLater(job)) };
}
