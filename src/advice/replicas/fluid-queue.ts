import { sum } from '../../core/statistics.js';
import type { Work } from '../backlog.js';
import type { Fleet } from '../play-backlog.js';
import type { UsualJob } from './coming-jobs.js';

export interface PlanSettings extends Pick<Fleet, 'replicas' | 'concurrency' | 'readyIn'> {
  confidence: number;
  maxReplicas: number;
  startupSeconds: number;
  /** The soonest that a replica could take jobs if it were left to the next advice. */
  leadSeconds: number;
}

/** A queue is checked at no more than this many places, with the most pressing deadline near each. */
const CHECKS = 32;
/** A running job is taken to need at least this share of its mean, or of its age, again. */
const LEAST_LEFT = 1 / 3;

/**
 * A backlog as a fluid: a job starts once the slots have done the work before it, less the half of a job that each is
 * in the middle of. Unlike a simulation, it costs the same for every size of pool. Times are seconds from now.
 */
export class FluidQueue {
  /** The work that waits. No job counts for longer than advice looks ahead. */
  readonly #queuedSeconds: number;
  /** What is left of each running job. */
  readonly #left: number[];
  readonly #half: number;

  constructor(
    readonly work: Work,
    readonly usual: UsualJob,
    readonly settings: PlanSettings,
  ) {
    this.#half = usual.meanSeconds / 2;
    this.#left = work.running.map(({ prediction: { mean }, elapsedSeconds }) =>
      Math.max(mean - elapsedSeconds, LEAST_LEFT * Math.max(mean, elapsedSeconds)),
    );
    const longest = settings.leadSeconds + usual.withinSeconds;
    this.#queuedSeconds = sum(work.queued.map((job) => job.count * Math.min(job.prediction.mean, longest)));
  }

  /** The work of the running and queued jobs that stands in the way of a new job which is to start `by` then. */
  workBefore(by: number, queuedSeconds = this.#queuedSeconds): number {
    return this.#left.reduce((total, left) => total + Math.min(left, by + this.#half), queuedSeconds);
  }

  /** The replicas, not rounded, that get through `work` between `from` and `by`. */
  replicasFor(work: number, from: number, by: number): number {
    const { concurrency, readyIn, maxReplicas } = this.settings;
    const { meanSeconds } = this.usual;
    const { jobs = Infinity, seconds = 1 } = this.work.rateLimit ?? {};
    // No more run at a time than the rate limit starts during one run.
    const most = Math.min(maxReplicas, Math.ceil((jobs * Math.ceil(meanSeconds / seconds)) / concurrency));
    const allowed = jobs * (1 + by / seconds) * meanSeconds;
    let left = work > allowed ? Math.min(work, this.workBefore(by, allowed)) : work;
    for (let replica = 0; replica < most; replica++) {
      const done = concurrency * (Math.max(0, by - Math.max(from, readyIn(replica))) + this.#half);
      if (left <= done) return replica + left / done;
      left -= done;
    }
    return most;
  }

  /** The replicas that a flow of so many jobs a second keeps busy, with the queue spread over `seconds`. */
  keptBusy(perSecond: number, seconds: number): number {
    const { jobs = Infinity, seconds: period = 1 } = this.work.rateLimit ?? {};
    const { meanSeconds } = this.usual;
    const busySlots = perSecond * meanSeconds + this.#queuedSeconds / seconds;
    return Math.min(busySlots, (jobs / period) * meanSeconds) / this.settings.concurrency;
  }

  /** How many jobs the largest pool starts: one a slot at once, and another after each run, less half of one for rounding. */
  mostStarted(seconds: number): number {
    const { maxReplicas, concurrency } = this.settings;
    return maxReplicas * concurrency * Math.max(1, seconds / this.usual.meanSeconds + 0.5);
  }

  /** The replicas that start `count` jobs, which arrive from `from` on, `by` then. */
  forArrivals(count: number, from: number, by: number): number {
    const { maxReplicas, startupSeconds } = this.settings;
    const work = count * this.usual.meanSeconds + (from === 0 ? this.workBefore(by) : 0);
    // It could take any number of late replicas to make up for lost time, so it asks for no more than would have done.
    const ifReady = (maxReplicas * work) / this.usual.meanSeconds / this.mostStarted(by - from);
    const inTime = by < startupSeconds ? this.settings.replicas : Infinity;
    return Math.ceil(Math.min(this.replicasFor(work, from, by), ifReady, inTime));
  }

  /**
   * The replicas that start every queued job in time. No job is to start sooner than in `graceSeconds`: it would take
   * a replica for every few jobs, to save the few at the head of the queue.
   */
  forDeadlines(graceSeconds: number): number {
    const { queued, running } = this.work;
    const { confidence, concurrency } = this.settings;
    const { slackSeconds, meanSeconds } = this.usual;
    const stride = Math.ceil(queued.length / CHECKS);
    let most = 0;
    let jobs = running.length;
    let pressing: { entry: number; jobs: number; by: number } | undefined;
    /** The delayed jobs that fall due at about the same time, which no replica can begin any sooner. */
    let wave = { entry: 0, due: 0 };
    queued.forEach(({ prediction, count, deadlineSeconds, dueSeconds }, entry) => {
      if (dueSeconds > (wave.due && wave.due + meanSeconds)) wave = { entry, due: dueSeconds };
      jobs += count;
      const latest = deadlineSeconds - prediction.quantile(confidence);
      // A job that is late in any case waits as long as any other.
      const start = latest >= dueSeconds ? latest : Math.min(deadlineSeconds, dueSeconds + slackSeconds);
      const by = Math.max(start, dueSeconds, graceSeconds);
      if (by < Infinity && (!pressing || jobs * pressing.by >= pressing.jobs * by))
        pressing = { entry, jobs, by };
      if (!pressing || (queued.length - 1 - entry) % stride !== 0) return;
      const all = this.workBefore(pressing.by, this.#workToStart(0, pressing.entry, pressing.by));
      const due = wave.due > 0 ? this.#workToStart(wave.entry, pressing.entry, pressing.by - wave.due) : 0;
      const replicas = Math.max(
        this.replicasFor(all, 0, pressing.by),
        this.replicasFor(due, wave.due, pressing.by),
      );
      most = Math.max(most, Math.min(replicas, pressing.jobs / concurrency));
      pressing = undefined;
    });
    return Math.ceil(most);
  }

  /** The queued work, from entry `first` on, that it takes to start the last job of entry `last` within `seconds`. */
  #workToStart(first: number, last: number, seconds: number): number {
    let work = 0;
    for (let entry = first; entry <= last; entry++) {
      const { prediction, count } = this.work.queued[entry]!;
      // A job can hold its slot for all of that time, and no more.
      const each = Math.min(prediction.mean, seconds + this.#half);
      work += entry < last ? count * each : (count - 1) * each + Math.min(each, this.#half);
    }
    return work;
  }
}
