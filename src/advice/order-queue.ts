import { checkFinite, checkInteger, checkList, checkPositive, checkProbability } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { fields, optional } from '../core/shapes.js';
import { checkPrediction, type Prediction } from '../model/prediction.js';
import { standIn } from './backlog.js';
import { Heap } from './heap.js';
import { Simulator } from './simulator.js';

/** What {@link orderQueue} needs to know of a job. */
export interface WaitingJob {
  /** Where undefined, the queue's middle prediction stands in. */
  prediction: Prediction | undefined;
  /** Seconds from now by which it must be done. */
  deadlineSeconds?: number;
  /** What each second of its waiting costs. Raise it with age, or a long job can wait for ever. Default 1. */
  weight?: number;
}

/** Settings of {@link orderQueue}. */
export interface QueueOptions {
  /** Jobs that run at a time. Default 1. */
  workers?: number;
  /** A job is given this quantile of its own run time to meet its deadline. Default 0.9. */
  confidence?: number;
}

interface Timed {
  index: number;
  seconds: number;
  /** The latest start that meets its deadline. */
  latestStart: number;
  weight: number;
}

/** A job in the queue of one worker that is as fast as all together. */
interface Entry extends Timed {
  /** The latest that this worker may have finished it. */
  due: number;
}

interface Play {
  order: number[];
  /** How many jobs start too late. */
  late: number;
  /** The weighted sum of the waits. */
  waiting: number;
  /** How much sooner each job starts than it would with one fast worker. */
  headStarts: number[];
}

const checkJob = fields<WaitingJob>({
  prediction: optional(checkPrediction),
  deadlineSeconds: optional(checkFinite),
  weight: optional(checkPositive),
});

/** How often an order for several workers is corrected by playing it. */
const CORRECTIONS = 5;

/**
 * The jobs in the order that meets most deadlines and, within that, keeps the weighted wait short: without
 * deadlines, shortest mean first. A job whose deadline cannot be kept is ordered as if it had none. Ties keep
 * their order. Moore and Hodgson's rule picks the deadlines and Smith's backward rule orders, in O(n log n).
 * That is exact for one worker. For several, a few such orders are played on their slots, and the best is kept.
 *
 * It knows nothing of jobs that wait for one another. For those, use the `order` of `Forerun.predictPipeline`.
 */
export function orderQueue<Job extends WaitingJob>(jobs: readonly Job[], options: QueueOptions = {}): Job[] {
  checkOptions('orderQueue', options, ['workers', 'confidence']);
  const workers = checkInteger('workers', options.workers ?? 1, 1);
  const confidence = checkProbability('confidence', options.confidence ?? 0.9);
  const known = checkList('jobs', jobs).map((job, index) => {
    const { prediction, deadlineSeconds = Infinity, weight = 1 } = checkJob(`jobs[${index}]`, job);
    return { index, prediction, deadlineSeconds, weight };
  });
  const fallback = standIn(known);
  if (!fallback)
    return known
      .sort((one, other) => one.deadlineSeconds - other.deadlineSeconds || other.weight - one.weight)
      .map(({ index }) => jobs[index]!);

  const timed = known.map(({ index, prediction = fallback, deadlineSeconds, weight }): Timed => {
    const latestStart = deadlineSeconds - prediction.quantile(confidence);
    return { index, seconds: prediction.mean, latestStart, weight };
  });
  const plays = [orderAndPlay(timed, workers, [])];
  // Several workers start a job sooner than one fast worker would, since the jobs ahead need not all have ended.
  while (plays.length <= CORRECTIONS && workers > 1 && plays.at(-1)!.late > 0)
    plays.push(orderAndPlay(timed, workers, plays.at(-1)!.headStarts));
  plays.sort((one, other) => one.late - other.late || one.waiting - other.waiting);
  return plays[0]!.order.map((index) => jobs[index]!);
}

/** Orders the jobs for one fast worker, taking each to start sooner by its head start, and plays them on the real ones. */
function orderAndPlay(jobs: Timed[], workers: number, headStarts: number[]): Play {
  const entries = jobs.map((job): Entry => {
    const seconds = job.seconds / workers;
    const due = job.latestStart + (headStarts[job.index] ?? 0) + seconds;
    return { ...job, seconds, due: job.latestStart < 0 ? Infinity : due };
  });
  giveUpDeadlines(entries);
  const order = orderBackwards(entries).map(({ index }) => index);
  const simulator = new Simulator({ count: jobs.length, waiting: order, running: [] }, [{ slots: workers }]);
  simulator.play((index) => jobs[index]!.seconds);

  const play: Play = { order, late: 0, waiting: 0, headStarts: jobs.map(() => 0) };
  let passed = 0;
  for (const index of order) {
    const { latestStart, weight, seconds } = jobs[index]!;
    const start = simulator.starts[index]!;
    if (start > latestStart) play.late++;
    play.waiting += weight * start;
    play.headStarts[index] = passed - start;
    passed += seconds / workers;
  }
  return play;
}

const byDue = (one: Entry, other: Entry): number => one.due - other.due || 0;

/** Goes through the deadlines in order, and whenever one fails gives up that of the longest job so far. */
function giveUpDeadlines(entries: Entry[]): void {
  const longest = new Heap(Float64Array.from(entries, ({ seconds }) => -seconds));
  let passed = 0;
  for (const entry of entries.toSorted(byDue)) {
    longest.push(entry.index);
    passed += entry.seconds;
    if (passed <= entry.due) continue;
    const dropped = entries[longest.pop()]!;
    dropped.due = Infinity;
    passed -= dropped.seconds;
  }
}

/** Of the jobs that may end last, the one with most seconds per weight does; and so on towards the front. */
function orderBackwards(entries: Entry[]): Entry[] {
  const ranks = new Float64Array(entries.length);
  entries
    .toSorted((one, other) => one.seconds / one.weight - other.seconds / other.weight)
    .forEach(({ index }, rank) => (ranks[index] = -rank));
  const mayBeLast = new Heap(ranks);
  const pending = entries.toSorted(byDue);
  const order: Entry[] = [];
  let end = entries.reduce((total, { seconds }) => total + seconds, 0);
  while (order.length < entries.length) {
    // The second test only matters when rounding has left `end` a hair above the latest deadline.
    while (pending.length > 0 && (pending.at(-1)!.due >= end || mayBeLast.top === undefined)) {
      mayBeLast.push(pending.pop()!.index);
    }
    const last = entries[mayBeLast.pop()]!;
    order.push(last);
    end -= last.seconds;
  }
  return order.reverse();
}
