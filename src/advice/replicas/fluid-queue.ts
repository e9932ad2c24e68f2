import type { CheckedBacklog } from '../backlog.js';
import type { Fleet } from '../play-backlog.js';
import type { Inflow } from './coming-jobs.js';

export interface PlanSettings extends Pick<Fleet, 'concurrency' | 'readyIn'> {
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
 * in the middle of. Unlike a simulation, it costs the same for every size of pool.
 */
export class FluidQueue {
  /** The work that waits. No job counts for longer than advice looks ahead. */
  readonly queuedSeconds: number;
  readonly #backlog: CheckedBacklog;
  readonly #inflow: Inflow;
  readonly #settings: PlanSettings;
  /** What is left of each running job. */
  readonly #left: number[];

  constructor(backlog: CheckedBacklog, inflow: Inflow, settings: PlanSettings) {
    [this.#backlog, this.#inflow, this.#settings] = [backlog, inflow, settings];
    this.#left = backlog.running.map(({ prediction, elapsedSeconds }) =>
      Math.max(prediction!.mean - elapsedSeconds, LEAST_LEFT * Math.max(prediction!.mean, elapsedSeconds)),
    );
    const longest = settings.leadSeconds + inflow.withinSeconds;
    this.queuedSeconds = backlog.queued.reduce(
      (total, job) => total + job.count * Math.min(job.prediction!.mean, longest),
      0,
    );
  }

  /** The work of the running jobs that stands in the way of a job which is to start in `seconds`. */
  runningSeconds(seconds: number): number {
    const most = seconds + this.#inflow.meanSeconds / 2;
    return this.#left.reduce((total, left) => total + Math.min(left, most), 0);
  }

  /** The replicas, not rounded, that get through `work` between `from` and `by` seconds from now. */
  replicasFor(work: number, by: number, from = 0): number {
    const { concurrency, readyIn, maxReplicas } = this.#settings;
    const { meanSeconds } = this.#inflow;
    const { rateLimit } = this.#backlog;
    const allowed = rateLimit
      ? rateLimit.jobs * (1 + by / rateLimit.seconds) * meanSeconds + this.runningSeconds(by)
      : Infinity;
    // No more run at a time than the rate limit starts during one run.
    const slots = rateLimit ? rateLimit.jobs * Math.ceil(meanSeconds / rateLimit.seconds) : Infinity;
    const most = Math.min(maxReplicas, Math.ceil(slots / concurrency));
    let left = Math.min(work, allowed);
    for (let replica = 0; replica < most; replica++) {
      const done = concurrency * (Math.max(0, by - Math.max(from, readyIn(replica))) + meanSeconds / 2);
      if (left <= done) return replica + left / done;
      left -= done;
    }
    return most;
  }

  /**
   * The replicas that start every queued job in time. No job is to start sooner than in `graceSeconds`: it would take
   * a replica for every few jobs, to save the few at the head of the queue.
   */
  forDeadlines(graceSeconds: number): number {
    const { queued, running } = this.#backlog;
    const { confidence, concurrency } = this.#settings;
    const { slackSeconds, meanSeconds } = this.#inflow;
    const stride = Math.ceil(queued.length / CHECKS);
    let [most, jobs] = [0, running.length];
    let pressing: { entry: number; jobs: number; by: number } | undefined;
    /** The delayed jobs that fall due at about the same time, which no replica can begin any sooner. */
    let wave = { entry: 0, due: 0 };
    queued.forEach(({ prediction, count, deadlineSeconds = Infinity, dueSeconds = 0 }, entry) => {
      if (dueSeconds > (wave.due && wave.due + meanSeconds)) wave = { entry, due: dueSeconds };
      jobs += count;
      const latest = deadlineSeconds - prediction!.quantile(confidence);
      // A job that is late in any case waits as long as any other.
      const start = latest >= dueSeconds ? latest : Math.min(deadlineSeconds, dueSeconds + slackSeconds);
      const by = Math.max(start, dueSeconds, graceSeconds);
      if (by < Infinity && (!pressing || jobs * pressing.by >= pressing.jobs * by))
        pressing = { entry, jobs, by };
      if (!pressing || (queued.length - 1 - entry) % stride !== 0) return;
      const all = this.runningSeconds(pressing.by) + this.#workToStart(0, pressing.entry, pressing.by);
      const due = wave.due > 0 ? this.#workToStart(wave.entry, pressing.entry, pressing.by - wave.due) : 0;
      const replicas = Math.max(
        this.replicasFor(all, pressing.by),
        this.replicasFor(due, pressing.by, wave.due),
      );
      most = Math.max(most, Math.min(replicas, pressing.jobs / concurrency));
      pressing = undefined;
    });
    return most;
  }

  /** The queued work, from entry `first` on, that it takes to start the last job of entry `last` within `seconds`. */
  #workToStart(first: number, last: number, seconds: number): number {
    const half = this.#inflow.meanSeconds / 2;
    let work = 0;
    for (let entry = first; entry <= last; entry++) {
      const { prediction, count } = this.#backlog.queued[entry]!;
      // A job can hold its slot for all of that time, and no more.
      const each = Math.min(prediction!.mean, seconds + half);
      work += entry < last ? count * each : (count - 1) * each + Math.min(each, half);
    }
    return work;
  }
}
