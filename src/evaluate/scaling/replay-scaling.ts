import { setImmediate } from 'node:timers/promises';
import { TURNS_PER_DEADLINE, turnSecondsFor } from '../../advice/replicas/coming-jobs.js';
import {
  ADVISOR_CHECKS,
  advisorSettings,
  type ReplicaAdvisorOptions,
} from '../../advice/replicas/replica-advisor.js';
import {
  type Check,
  checkFlag,
  checkName,
  checkNonNegative,
  checkObject,
  checkPositive,
  checkSignal,
  checkTime,
  invalid,
} from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { formatDuration } from '../../core/format.js';
import { checkOptions, orDefault, readOptions } from '../../core/options.js';
import { checkTuple } from '../../core/run.js';
import { fields, integer, optional } from '../../core/shapes.js';
import { mean, sum } from '../../core/statistics.js';
import { ArrivalModel } from '../../forecast/arrivals/arrival-model.js';
import { advisorPolicy, type QueueHistory, type QueueRun, rulePolicy, type ScalingRule } from './policies.js';
import { type Policy, Pool, type PoolSettings } from './pool.js';

/** Options of {@link replayScaling}: those of the advisor, which describe the pool too, and these. */
export interface ScalingReplayOptions extends Omit<ReplicaAdvisorOptions, 'now'> {
  /** Each job is to be done this long after it arrives. A function gives each kind a deadline of its own. */
  withinSeconds: number | ((run: QueueRun) => number);
  /** How the pool is scaled today, to compare with. */
  present?: ScalingRule;
  /** Whether the pool can choose which replicas stop; a rule then stops only idle ones. If false, the newest stop. Default true. */
  canSpare?: boolean;
  /** The time between turns. Default: about a tenth of the shortest deadline, from 1 to 10, or more for a long history. */
  intervalSeconds?: number;
  signal?: AbortSignal;
}

/** What one way of scaling made of a queue's history. */
export interface ScalingScore {
  /** The slot time paid for, start-up and draining included, over the jobs' own time. 1 is the least possible. */
  cost: number;
  replicaSeconds: number;
  /** Jobs that ended after their deadline, without those that are longer than it. */
  missed: number;
  /** The same as a share of all jobs. */
  missedShare: number;
  /** The most replicas at one time. */
  peak: number;
  /** How many replicas were started. */
  starts: number;
  /** How many times a job was cut because its replica was stopped. It then ran again. */
  cut: number;
  /** The mean number of replicas in each of up to 500 equal parts of the history, for drawing. */
  replicas: number[];
}

/** What {@link replayScaling} found. */
export interface ScalingReplay {
  jobs: number;
  /** Those that are longer than their deadline, which no scaling can help. */
  tooLong: number;
  /** Those with no `queuedSeconds`, which were taken to arrive when they started. */
  withoutWait: number;
  /** When the replay begins, in epoch milliseconds. */
  from: number;
  /** From then to the last arrival. */
  seconds: number;
  intervalSeconds: number;
  canSpare: boolean;
  forerun: ScalingScore;
  /** Absent unless the option was given. */
  present?: ScalingScore & { rule: ScalingRule };
  /** With hindsight, the cheapest queue-length rule that misses as few deadlines as forerun, or else the one that misses fewest. */
  tuned: ScalingScore & { rule: ScalingRule };
}

/** Turns are further apart where the deadlines allow and there would be more than the first, and refused past the second. */
const [USUAL_TURNS, MOST_TURNS] = [70_000, 2_000_000];
const TURNS_PER_SLICE = 500;
const DRAWN_PARTS = 500;
/** The rule is tuned over these windows, in turns, and this many lengths of queue for a replica. */
const TUNED = { windows: [3, 6, 12, 30, 90], lengths: 15 };
/** A rule that misses this share of the jobs more than forerun counts as keeping the deadlines as well. */
const MISSED_MARGIN = 0.001;

/**
 * A back-test: plays a queue's history through a simulated pool, scaled in turn by forerun, by the present rule and by
 * a tuned queue-length rule. A run arrived `queuedSeconds` before its `time`. The runs may come in any order.
 */
export async function replayScaling(
  runs: Iterable<QueueRun> | AsyncIterable<QueueRun>,
  options: ScalingReplayOptions,
): Promise<ScalingReplay> {
  const checked = readOptions('replayScaling', options, {
    ...ADVISOR_CHECKS,
    withinSeconds: (name, value) => typeof value === 'function' || checkPositive(name, value),
    present: optional(checkRule),
    canSpare: orDefault(checkFlag, true),
    intervalSeconds: optional(checkPositive),
    signal: (_, value) => checkSignal(value),
  });
  const { present, canSpare, signal } = checked;
  const advisor = advisorSettings(options);
  const { minReplicas, maxReplicas } = advisor;
  // A pool that is meant to be there from the start is ready for the first job.
  const { history, from } = await historyOf(runs, options.withinSeconds, advisor.startupSeconds);
  const { intervalSeconds = intervalFor(history) } = checked;
  const settings = { ...advisor, intervalSeconds, spares: canSpare };

  const play = (policy: Policy): Promise<ScalingScore> => scorePolicy(history, settings, policy, signal);
  const playRule = async (rule: ScalingRule): Promise<ScalingReplay['tuned']> => ({
    rule,
    ...(await play(rulePolicy(rule, minReplicas, maxReplicas))),
  });
  const arrivals = new ArrivalModel({ stepSeconds: intervalSeconds });
  const forerun = await play(advisorPolicy(history, advisor, { spares: canSpare, arrivals }));
  return {
    jobs: history.runs.length,
    tooLong: history.seconds.filter((own, job) => own > history.deadlines[job]!).length,
    withoutWait: history.runs.filter((run) => run.queuedSeconds === undefined).length,
    from,
    seconds: history.arrivals.at(-1)!,
    intervalSeconds,
    canSpare,
    forerun,
    ...(present && { present: await playRule(present) }),
    tuned: await tuneRule(history, settings, forerun.missedShare + MISSED_MARGIN, playRule),
  };
}

function checkRule(name: string, rule: unknown): ScalingRule {
  const checks: Record<string, Check<unknown>> = 'replicas' in checkObject(name, rule)
    ? { replicas: integer(1) }
    : { jobsPerReplica: checkPositive, stabilizationSeconds: optional(checkNonNegative) };
  return fields(checks)(name, checkOptions(name, rule as typeof checks, Object.keys(checks))) as ScalingRule;
}

/** The first job arrives `leadSeconds` after `from`. */
export async function historyOf(
  given: Iterable<QueueRun> | AsyncIterable<QueueRun>,
  within: ScalingReplayOptions['withinSeconds'],
  leadSeconds: number,
): Promise<{ history: QueueHistory; from: number }> {
  if (!(Symbol.iterator in Object(given) || Symbol.asyncIterator in Object(given)))
    throw invalid('runs', 'a list of runs', given);
  const runs: QueueRun[] = [];
  for await (const run of given) {
    checkTime("A run's time", checkTuple(run).time);
    optional(checkName)('job', run.job);
    runs.push(run);
  }
  if (runs.length === 0) throw new ForerunError('NOT_ENOUGH_DATA', 'There are no runs to replay');
  const arrivalOf = ({ time, queuedSeconds = 0 }: QueueRun): number => time! - 1000 * queuedSeconds;
  runs.sort((one, other) => arrivalOf(one) - arrivalOf(other));
  const from = arrivalOf(runs[0]!) - 1000 * leadSeconds;
  const history = {
    runs,
    arrivals: Float64Array.from(runs, (run) => (arrivalOf(run) - from) / 1000),
    seconds: Float64Array.from(runs, (run) => run.seconds),
    deadlines: Float64Array.from(runs, (run) =>
      typeof within === 'function' ? checkPositive('withinSeconds', within(run)) : within,
    ),
  };
  return { history, from };
}

function intervalFor({ arrivals, deadlines }: QueueHistory): number {
  const shortest = deadlines.reduce((least, one) => Math.min(least, one));
  const live = turnSecondsFor(shortest);
  const allowed = Math.floor(shortest / TURNS_PER_DEADLINE / live);
  return live * Math.max(1, Math.min(Math.ceil(arrivals.at(-1)! / USUAL_TURNS / live), allowed));
}

/** Plays until the last job is done. */
export async function scorePolicy(
  history: QueueHistory,
  settings: PoolSettings,
  policy: Policy,
  signal?: AbortSignal,
): Promise<ScalingScore> {
  const { arrivals, seconds, deadlines } = history;
  const lastEnd = seconds.reduce((latest, own, job) => Math.max(latest, arrivals[job]! + own), 0);
  const pool = new Pool(history, settings);
  while (!pool.finished) {
    if (Math.max(lastEnd, pool.time) > MOST_TURNS * settings.intervalSeconds) {
      const [span, turn] = [Math.max(lastEnd, pool.time), settings.intervalSeconds].map(formatDuration);
      const message = `The jobs take ${span} or more, too long for a turn every ${turn}: replay fewer, or with a longer interval`;
      throw new ForerunError('INVALID_ARGUMENT', message);
    }
    if (pool.sizes.length % TURNS_PER_SLICE === 0) await setImmediate();
    signal?.throwIfAborted();
    pool.turn(policy);
  }
  const isMissed = (end: number, job: number): boolean =>
    end > arrivals[job]! + deadlines[job]! && seconds[job]! <= deadlines[job]!;
  const missed = pool.ends.filter(isMissed).length;
  const turns = Math.ceil(arrivals.at(-1)! / settings.intervalSeconds) || 1;
  const parts = Math.min(turns, DRAWN_PARTS);
  const edge = (part: number): number => Math.floor((part * turns) / parts);
  return {
    cost: (pool.totals.replicaSeconds * settings.concurrency) / sum(seconds),
    missed,
    missedShare: missed / seconds.length,
    ...pool.totals,
    replicas: Array.from({ length: parts }, (_, part) => mean(pool.sizes.slice(edge(part), edge(part + 1)))),
  };
}

/** For each window, bisects for the longest queue for a replica that misses no more than `allowedShare`. */
async function tuneRule(
  history: QueueHistory,
  { concurrency, intervalSeconds }: PoolSettings,
  allowedShare: number,
  play: (rule: ScalingRule) => Promise<ScalingReplay['tuned']>,
): Promise<ScalingReplay['tuned']> {
  // From half a job a slot, to twice as many as a slot gets through within a deadline.
  const range = 4 * Math.max(1, mean(history.deadlines) / mean(history.seconds));
  const tried: ScalingReplay['tuned'][] = [];
  for (const turns of TUNED.windows) {
    for (let [low, high] = [-1, TUNED.lengths]; high - low > 1;) {
      const step = (low + high) >> 1;
      const jobsPerReplica = Number(
        ((concurrency / 2) * range ** (step / (TUNED.lengths - 1))).toPrecision(2),
      );
      tried.push(await play({ jobsPerReplica, stabilizationSeconds: turns * intervalSeconds }));
      if (tried.at(-1)!.missedShare <= allowedShare) low = step;
      else high = step;
    }
  }
  const excess = ({ missedShare }: ScalingScore): number => Math.max(missedShare, allowedShare);
  return tried.sort((one, other) => excess(one) - excess(other) || one.cost - other.cost)[0]!;
}
