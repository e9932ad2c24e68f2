import {
  checkFinite,
  checkInteger,
  checkList,
  checkObject,
  checkPositive,
  checkProbability,
  ifGiven,
} from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { checkPrediction, type Prediction } from '../model/prediction.js';
import { standIn } from './backlog.js';
import { Heap } from './heap.js';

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

interface Entry {
  index: number;
  /** How long it holds up the queue. */
  seconds: number;
  /** The latest that the queue may have passed it. */
  due: number;
  weight: number;
}

/**
 * The jobs in the order that meets most deadlines and, within that, keeps the weighted wait short: without
 * deadlines, shortest mean first. A job whose deadline cannot be kept is ordered as if it had none. Ties keep
 * their order. Moore and Hodgson's rule picks the deadlines and Smith's backward rule orders, in O(n log n).
 *
 * It knows nothing of jobs that wait for one another. For those, use the `order` of `Forerun.predictPipeline`.
 */
export function orderQueue<Job extends WaitingJob>(jobs: readonly Job[], options: QueueOptions = {}): Job[] {
  checkOptions('orderQueue', options, ['workers', 'confidence']);
  const workers = checkInteger('workers', options.workers ?? 1, 1);
  const confidence = checkProbability('confidence', options.confidence ?? 0.9);
  const known = checkList('jobs', jobs).map((job) => ({
    prediction: ifGiven(checkObject('a job', job).prediction, (value) =>
      checkPrediction('prediction', value),
    ),
    deadlineSeconds:
      ifGiven(job.deadlineSeconds, (value) => checkFinite('deadlineSeconds', value)) ?? Infinity,
    weight: checkPositive('weight', job.weight ?? 1),
  }));
  const fallback = standIn(known);
  if (!fallback) {
    const order = known.map((job, index) => ({ ...job, index }));
    order.sort((one, other) => one.deadlineSeconds - other.deadlineSeconds || other.weight - one.weight);
    return order.map(({ index }) => jobs[index]!);
  }
  const entries = known.map(({ prediction = fallback, deadlineSeconds, weight }, index): Entry => {
    const seconds = prediction.mean / workers;
    return { index, seconds, due: deadlineSeconds - prediction.quantile(confidence) + seconds, weight };
  });
  giveUpDeadlines(entries);
  return orderBackwards(entries).map(({ index }) => jobs[index]!);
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
