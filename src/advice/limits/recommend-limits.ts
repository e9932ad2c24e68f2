// Turns what a job needs into a request for a batch system, and says what each figure rests on.
import { formatBytes, formatDuration } from '../../core/format.js';
import type { Conditions, Tuple } from '../../core/run.js';
import type { Prediction } from '../../model/prediction.js';
import { SPARE_CORE } from './cores.js';
import type { Estimate, Kind } from './like-runs.js';
import { Needs } from './needs.js';
import { hashedLabels, type LoggedRun, loggedRun, type RunLog } from './run-log.js';
import { RAISE, SMALL_RAISE } from './upper-bound.js';

/** What to ask a batch system for. A field is absent while nothing is known of it. */
export interface Recommendation {
  /** The time limit with these `cores`, in whole seconds. */
  seconds?: number;
  /** Bytes on each node, a whole number of MiB. */
  memory?: number;
  /** The same memory divided among a node's cores. It is there for a job that asks for its memory per core. */
  memoryPerCore?: number;
  /** A whole number of cores for each task. */
  cores?: number;
  /** What each figure rests on, one sentence each, for people to read. */
  reason: string;
}

/** What has been learnt of a job. */
export interface JobRecord {
  log: RunLog;
  /** For the run that is asked about. It knows of the host's speed, and of other jobs' times. */
  prediction?: Prediction | undefined;
  /** The runs of all jobs that have labels. */
  others?: RunLog | undefined;
}

/** What `recommend` takes besides the conditions of the run. */
export interface LimitOptions {
  /**
   * The share of runs for which the time, and likewise the memory, should be enough. Without it they cover the largest
   * like run of the last 100 days, with a margin.
   */
  confidence?: number;
  /** Whether to give `memoryPerCore` too. By default it is given if the job's last run asked for its memory so. */
  memoryPerCore?: boolean;
  /**
   * The attempt that just failed, as given to `record` or returned by `runCommand`. Time is raised if its `outcome`
   * is `timeout`, and memory if its `usage` says `outOfMemory`. It is not stored.
   */
  after?: Partial<Tuple>;
}

interface Limit {
  amount: number;
  reason: string;
}

export const MEBIBYTE = 2 ** 20;
/** Added to every request, as the peak of a small process varies by whole shared libraries. */
const HEADROOM_BYTES = 16 * MEBIBYTE;
/** Doubling stops at ten years and a pebibyte, so that a job that can never succeed still gets numbers. */
const MOST_SECONDS = 10 * 365 * 86_400;
const MOST_BYTES = 2 ** 50;
/** Other jobs are a rougher guide than a job's own runs. */
const BORROWED_MARGIN = 1.25;
const BORROWED_CONFIDENCE = 0.99;
/** The least time limit, from the prediction. A higher quantile would let peaks back in that are not due. */
const PREDICTED = { quantile: 0.75, margin: 1.15 };

/** The limits for a run, or for the retry of the attempt `after`. */
export function recommendLimits(
  { log, prediction, others }: JobRecord,
  { limitSeconds = MOST_SECONDS, ...conditions }: Conditions,
  { confidence, after, memoryPerCore = log.runs.at(-1)?.memoryPerCore }: LimitOptions,
): Recommendation {
  const needs = new Needs(log);
  const labels = Object.entries(hashedLabels(conditions) ?? {});
  const sharesALabel = (run: LoggedRun): boolean =>
    labels.some(([name, value]) => run.labels?.[name] === value);
  const lent = new Needs({ runs: others?.runs.filter(sharesALabel) ?? [] });
  const cores =
    coresLimit(needs.cores(conditions), describeRuns) ?? coresLimit(lent.cores(conditions), lentRuns);

  let time = timeLimit(needs, prediction, conditions, confidence, cores?.amount);
  const attempt = after && loggedRun({ ...after, seconds: after.seconds || after.limitSeconds || 0 });
  if (attempt && !needs.hasHung(attempt)) {
    const failure = attempt.outcome === 'timeout' && 'timed out';
    time = forRetry(time, failure ? attempt.seconds : after.seconds, failure, formatDuration);
  }
  if (time && time.amount > limitSeconds) {
    const reason = `the most allowed, though ${formatDuration(time.amount)} may be needed`;
    time = { amount: limitSeconds, reason };
  }

  const { peakMemory = 0, memoryLimit: allowed = 0, outOfMemory = false } = after?.usage ?? {};
  const memory = forRetry(
    memoryLimit(needs, conditions, confidence) ?? lentMemory(lent, conditions, confidence),
    Math.max(peakMemory, outOfMemory ? allowed : 0),
    outOfMemory && 'ran out of memory',
    formatBytes,
  );

  const seconds = time && Math.min(Math.ceil(time.amount), limitSeconds);
  const bytes = memory && wholeMebibytes(Math.min(memory.amount, MOST_BYTES));
  const { tasks = 1, nodes = 1 } = log.runs.findLast((run) => run.couldUse !== undefined) ?? {};
  const coresOnNode = cores && cores.amount * Math.ceil(tasks / nodes);
  const reason = [
    time ? `Time ${formatDuration(seconds!)}: ${time.reason}.` : 'Time unknown: no run has finished.',
    memory
      ? `Memory ${formatBytes(bytes!)}${tasks > 1 ? ' a node' : ''}: ${memory.reason}.`
      : 'Memory unknown: no run has a peak that can be relied on.',
    cores
      ? `${countOf(cores.amount, 'core')}${tasks > 1 ? ` for each of ${tasks} tasks` : ''}: ${cores.reason}.`
      : 'Cores unknown: no run has a CPU time that can be relied on.',
  ].join('\n');
  return {
    ...(time && { seconds }),
    ...(memory && { memory: bytes }),
    ...(memory && memoryPerCore && { memoryPerCore: wholeMebibytes(bytes! / (coresOnNode ?? 1)) }),
    ...(cores && { cores: cores.amount }),
    reason,
  };
}

/** The job's own runs set the limit, unless the prediction knows of a slower host or of other jobs that take longer. */
export function timeLimit(
  needs: Needs,
  prediction: Prediction | undefined,
  conditions: Conditions,
  confidence?: number,
  cores?: number,
): Limit | undefined {
  const estimate = needs.seconds(conditions, confidence, cores);
  const own = estimate && { amount: estimate.amount, reason: describe(estimate, confidence, 'seconds') };
  if (!prediction) return own;
  const { borrowed } = prediction;
  const predicted = borrowed
    ? {
        amount: prediction.quantile(confidence ?? BORROWED_CONFIDENCE),
        reason: `a guess from ${countOf(borrowed.jobs, 'other job')} with these labels or this host`,
      }
    : {
        amount: confidence
          ? prediction.quantile(Math.min(confidence, 0.5))
          : PREDICTED.margin * prediction.quantile(PREDICTED.quantile),
        reason: `a run is expected to take ${formatDuration(prediction.seconds)} here and now`,
      };
  return own && own.amount >= predicted.amount ? own : predicted;
}

function memoryLimit(needs: Needs, conditions: Conditions, confidence?: number): Limit | undefined {
  const estimate = needs.memory(conditions, confidence);
  if (!estimate) return undefined;
  const { amount, full } = estimate;
  if (full) return { amount, reason: 'not raised, as a run that filled it (as file cache does) succeeded' };
  return { amount: amount + HEADROOM_BYTES, reason: describe(estimate, confidence, 'peakMemory') };
}

function lentMemory(lent: Needs, conditions: Conditions, confidence?: number): Limit | undefined {
  const estimate = lent.memory(conditions, confidence);
  if (!estimate) return undefined;
  // Other jobs may count size in another unit, so a smaller one earns no smaller request.
  const { amount = 0 } = lent.memory({ ...conditions, size: undefined }, confidence) ?? {};
  const reason = `a guess from ${lentRuns(estimate)}`;
  return { amount: BORROWED_MARGIN * Math.max(amount, estimate.amount) + HEADROOM_BYTES, reason };
}

function coresLimit(usable: ReturnType<Needs['cores']>, basisOf: (kind: Kind) => string): Limit | undefined {
  if (!usable) return undefined;
  const reason = `it can keep ${usable.amount.toFixed(1)} busy, going by ${basisOf(usable)}`;
  return { amount: Math.max(1, Math.ceil(usable.amount - SPARE_CORE)), reason };
}

/** `used` is what the failed attempt took of the resource, and `failure` is given if that is what ran out. */
function forRetry(
  usual: Limit | undefined,
  used = 0,
  failure: string | false,
  format: (amount: number) => string,
): Limit | undefined {
  const [raise, smallRaise] = [Math.exp(RAISE), Math.exp(SMALL_RAISE)];
  if (!failure) {
    if (!usual || used <= usual.amount) return usual;
    return { amount: smallRaise * used, reason: `the failed attempt had already taken ${format(used)}` };
  }
  // What was measured can fall short of the limit that was hit, so the retry gets more than the usual in any case.
  const amount = Math.max(raise * used, (used > 0 ? smallRaise : raise) * (usual?.amount ?? 0));
  if (amount === 0) return undefined;
  return { amount, reason: `raised, as the attempt ${failure}${used > 0 ? ` at ${format(used)}` : ''}` };
}

/** A share of runs is named only where there are enough of them to show it. */
function describe(
  estimate: Estimate,
  confidence: number | undefined,
  field: 'seconds' | 'peakMemory',
): string {
  const { cut, runs, larger } = estimate;
  const format = field === 'seconds' ? formatDuration : formatBytes;
  if (cut) {
    const at = (cut[field] ?? 0) > (field === 'seconds' ? 0 : MEBIBYTE) ? ` at ${format(cut[field]!)}` : '';
    const what = field === 'seconds' ? 'time' : 'memory';
    return `raised, as a run ran out of ${what}${at} and none as large has finished since`;
  }
  const basis = `${describeRuns(estimate)}${larger ? ', all on smaller inputs' : ''}`;
  if (confidence !== undefined && runs.length * (1 - confidence) >= 1)
    return `enough for ${Number((100 * confidence).toPrecision(10))} % of runs, going by ${basis}`;
  const largest = field === 'seconds' ? 'longest' : 'largest';
  return `a margin above ${runs.length > 1 ? `the ${largest} of ` : ''}${basis}`;
}

function describeRuns({ runs, shared, unseen }: Kind): string {
  const same = shared.length === 0 ? '' : ` with the same ${shared.join(' and ')}`;
  return `${countOf(runs.length, 'run')}${same}${unseen === undefined ? '' : `, none with this ${unseen}`}`;
}

function lentRuns({ runs }: Kind): string {
  return `${countOf(runs.length, 'run')} of other jobs that share a label`;
}

function countOf(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

function wholeMebibytes(bytes: number): number {
  return Math.ceil(bytes / MEBIBYTE) * MEBIBYTE;
}
