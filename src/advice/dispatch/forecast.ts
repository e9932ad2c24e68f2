import { SCORE_OF_95, scoreOf } from '../../core/distribution.js';
import { Random } from '../../core/random.js';
import { clamp, mean, sum } from '../../core/statistics.js';
import { LEVELS } from '../../model/prediction.js';
import { timeLeft } from '../../model/time-left.js';
import { type EndForecast, endForecast } from '../end-forecast.js';
import { type Capacity, Simulator } from '../simulator.js';
import { ALL_JOBS } from './backoff.js';
import { type Host, type Run, scaled, secondsLeft } from './host.js';
import type { Policy } from './policy.js';
import { byUrgency } from './ready-tasks.js';
import type { Task } from './task.js';

/** Where and when a task is expected to run, in seconds from now. */
export interface PlannedTask {
  id: string;
  host: string;
  startSeconds: number;
  endSeconds: number;
}

/** What the tasks of one job have in common. */
interface Job {
  name: string;
  /** How many runs its predictions rest on. */
  runs: number;
  workSeconds: number;
  /** Its short runs end first, so those still going tell of the rest: the oldest, and all their overruns. */
  oldest?: { elapsed: number; size?: number };
  overruns: number;
  /** Its pace by host and by the number of other tasks there, worked out when first needed. */
  onHost: number[];
  crowded: number[];
  /** Its standard score in the present play. */
  luck: number;
}

/** The mean of what is left of a task, and the standard deviation of its logarithm. */
interface Rest {
  seconds: number;
  deviation: number;
}

const [FEWEST_PLAYS, MOST_PLAYS, TASKS_PER_CALL] = [4, 40, 30_000];
/** Standard deviations of log time: of a job that has never run, and of what the plays leave out. */
const [UNKNOWN_DEVIATION, MODEL_DEVIATION] = [1.5, 0.1];
/** The share of a task's variance that all of its job's tasks have in common, beyond what few runs leave open. */
const SHARED_BY_JOB = 0.1;
/** While jobs have few runs, all may be off together: by this share of their variance, which so many runs halve. */
const DOUBT = { share: 0.6, runs: 10 };
/** A probe speaks for no longer than this. */
const PROBE_SECONDS = 300;
const MOST_IN_MIX = 16;

/** The dispatcher's tasks, played on its hosts in its order, with their memory, cores, contention and launch time. */
export class Rehearsal {
  readonly #policy: Policy;
  readonly #now: number;
  readonly #tasks: Task[];
  readonly #jobs = new Map<string, Job>();
  readonly #rests: (Rest & { job: Job; isRunning: boolean })[];
  readonly #workSeconds: number;
  /** The share that each of the main jobs has of the work. */
  readonly #mix: Record<string, number>;
  /** The fastest first. */
  readonly #hosts: Host[];
  readonly #capacities: Capacity[];
  readonly #simulator: Simulator;

  constructor(policy: Policy, now: number) {
    const { fleet, queue, runs } = policy;
    this.#policy = policy;
    this.#now = now;
    this.#tasks = [...queue.tasks.values()];
    for (const { task, time, seconds } of runs.values()) {
      const job = this.#jobOf(task);
      const elapsed = (now - time) / 1000;
      job.oldest ??= { elapsed, size: task.given.size };
      job.overruns += Math.max(0, elapsed / Math.max(seconds, task.estimate.prediction?.mean ?? 0) - 1);
    }
    this.#rests = this.#tasks.map((task) => {
      const job = this.#jobOf(task);
      const run = runs.get(task.id);
      const { seconds, deviation } = (run && restOfRun(run, now)) ?? this.#restOfTask(task, job);
      job.workSeconds += seconds;
      return { seconds, deviation, job, isRunning: run !== undefined };
    });
    const jobs = [...this.#jobs.values()].sort((one, other) => other.workSeconds - one.workSeconds);
    this.#workSeconds = sum(jobs.map((job) => job.workSeconds));
    const main = Object.fromEntries(jobs.slice(0, MOST_IN_MIX).map((job) => [job.name, job.workSeconds]));
    this.#mix = scaled(main, 1 / (sum(Object.values(main)) || 1));

    const all = new Set([...fleet.summary.hosts, ...[...runs.values()].map(({ host }) => host)]);
    const paces = new Map([...all].map((host) => [host, this.#paceOn(jobs[0]?.name ?? '', host)]));
    this.#hosts = [...all].sort((one, other) => paces.get(one)! - paces.get(other)!);
    const works = (host: Host): boolean => !host.backoff.holds(ALL_JOBS, now);
    const anyWorks = fleet.summary.hosts.some(works);
    this.#capacities = this.#hosts.map((host) => ({
      slots: anyWorks && !works(host) ? 0 : host.slots,
      memory: Math.min(host.memory, Number.MAX_VALUE),
      cores: host.cores,
    }));
    this.#simulator = this.#newSimulator();
  }

  /** Undefined if nothing tells how long a task takes. A log-normal law is fitted, as a long batch affords few plays. */
  forecast(): EndForecast | undefined {
    if (this.#tasks.length === 0) return endForecast(LEVELS.map(() => 0));
    if (!this.#policy.needs.knowsAnyTime && !this.#tasks.some((task) => task.estimate.prediction))
      return undefined;
    const count = clamp(Math.round(TASKS_PER_CALL / this.#tasks.length), FEWEST_PLAYS, MOST_PLAYS);
    const random = new Random(1);
    const logs = Array.from({ length: count }, () => Math.log(this.#play(random) || Number.MIN_VALUE));
    const centre = mean(logs);
    const doubts = this.#rests.map(
      ({ seconds, deviation, job }) => (seconds * deviation ** 2) / (1 + job.runs / DOUBT.runs),
    );
    const variance =
      sum(logs.map((log) => (log - centre) ** 2)) / (count - 1) +
      (DOUBT.share * sum(doubts)) / (this.#workSeconds || 1) +
      MODEL_DEVIATION ** 2;
    return endForecast(LEVELS.map((q) => Math.exp(centre + Math.sqrt(variance) * scoreOf(q))));
  }

  /** One play in which every task takes its mean time, in the order of the starts. */
  plan(): PlannedTask[] {
    this.#play();
    const { starts, ends, hostOf } = this.#simulator;
    return [...this.#tasks.entries()]
      .sort(([one, task], [other, otherTask]) => starts[one]! - starts[other]! || byUrgency(task, otherTask))
      .map(([index, { id }]) => {
        const host = this.#hosts[hostOf[index]!]!.id;
        return { id, host, startSeconds: starts[index]!, endSeconds: ends[index]! };
      });
  }

  #jobOf(task: Task): Job {
    const { job: name, kind, given } = task;
    // Its job may have finished a first run since the task was last estimated.
    if (!task.estimate.prediction && task.version !== kind.estimates.version)
      task.estimate = kind.estimates.estimate({ size: given.size }, this.#now);
    const runs = task.estimate.prediction?.runs ?? 0;
    if (!this.#jobs.has(name))
      this.#jobs.set(name, { name, runs, workSeconds: 0, overruns: 0, onHost: [], crowded: [], luck: 0 });
    return this.#jobs.get(name)!;
  }

  #restOfTask(task: Task, { runs, oldest, overruns }: Job): Rest {
    const { prediction } = task.estimate;
    if (!prediction) {
      // Jobs that have yet to finish once tend to be the longer ones. But their largest input went first.
      const share = task.given.size && oldest?.size ? Math.min(1, task.given.size / oldest.size) : 1;
      const seconds = 1.5 * this.#policy.needs.secondsOf(task) + 3 * share * (oldest?.elapsed ?? 0);
      return { seconds, deviation: UNKNOWN_DEVIATION };
    }
    const deviation = Math.log(prediction.high / prediction.low) / (2 * SCORE_OF_95);
    const seconds = prediction.mean * (1 + overruns / (1 + runs));
    return { seconds, deviation: Math.min(deviation, UNKNOWN_DEVIATION) };
  }

  #newSimulator(): Simulator {
    const { runs, needs } = this.#policy;
    const tasks = this.#tasks;
    const indexes = new Map(tasks.map((task, index) => [task, index]));
    const places = new Map(this.#hosts.map((host, index) => [host, index]));
    const most = this.#capacities.reduce(
      (all, { slots, memory }) => (slots ? Math.max(all, memory!) : all),
      0,
    );
    const wants = tasks.map((task) => runs.get(task.id) ?? needs.requestOf(task, true));
    const waiting = tasks.filter(({ state }) => state !== 'running').sort(byUrgency);
    const hasEdges = tasks.some(({ next }) => next.length > 0);
    return new Simulator(
      {
        count: tasks.length,
        waiting: waiting.map((task) => indexes.get(task)!),
        running: [...runs.values()].map(({ task, host }) => [indexes.get(task)!, places.get(host)!]),
        next: hasEdges
          ? tasks.map(({ next }) => next.flatMap((later) => indexes.get(later) ?? []))
          : undefined,
        memory: wants.map(({ memory }) => Math.min(memory, most)),
        cores: wants.map(({ cores }) => cores),
      },
      this.#capacities,
    );
  }

  #play(random?: Random): number {
    const { launchSeconds, fleet } = this.#policy;
    const { slots } = fleet.summary;
    for (const job of this.#jobs.values()) job.luck = random?.normal() ?? 0;
    const fastest = this.#capacities.findIndex((capacity) => capacity.slots > 0);
    let workLeft = this.#workSeconds;
    return this.#simulator.play((task, host, _, others) => {
      const { seconds, deviation, job, isRunning } = this.#rests[task]!;
      const here = isRunning ? seconds : seconds * this.#pace(job, host, others) + launchSeconds;
      // A slow host is passed over once the others could do all that is left, and then this task, much sooner.
      if (!isRunning && host !== fastest && this.#hosts[host]!.memory <= this.#hosts[fastest]!.memory)
        if (here > 2 * (seconds * this.#pace(job, fastest, others) + launchSeconds) + workLeft / slots)
          return Infinity;
      workLeft -= seconds;
      if (!random) return here;
      const shared = Math.min(0.9, SHARED_BY_JOB + 1 / (1 + job.runs));
      const score = Math.sqrt(shared) * job.luck + Math.sqrt(1 - shared) * random.normal();
      return here * Math.exp(deviation * score - deviation ** 2 / 2);
    });
  }

  /** Beside `others` tasks of the usual mix. */
  #pace({ name, onHost, crowded }: Job, host: number, others: number): number {
    const { speeds } = this.#policy.fleet;
    onHost[host] ??= this.#paceOn(name, this.#hosts[host]!);
    crowded[others] ??= Math.exp(
      speeds.slowdown(name, { host: '', time: 0, beside: scaled(this.#mix, others) }).beside,
    );
    return onHost[host] * crowded[others];
  }

  /** Halfway through the work. */
  #paceOn(job: string, host: Host): number {
    const { speeds, summary } = this.#policy.fleet;
    const seconds = this.#workSeconds / (summary.slots || 1) / 2;
    const probe = seconds < PROBE_SECONDS ? host.readingAt(this.#now)?.probe : undefined;
    const slowdown = speeds.slowdown(job, { host: host.id, time: this.#now + 1000 * seconds, probe });
    return Math.exp(slowdown.host + slowdown.probe);
  }
}

/** Undefined if nothing tells. */
function restOfRun(run: Run, now: number): Rest | undefined {
  if (run.endsAt !== undefined) return { seconds: secondsLeft(run, now), deviation: 2 * MODEL_DEVIATION };
  // The job may be better known by now than it was at the run's start.
  const { prediction } = run.task.estimate;
  if (!prediction) return undefined;
  const { mean, seconds, high } = timeLeft(prediction, Math.max(0, now - run.time) / 1000 / run.pace);
  const deviation = Math.min(Math.log(high / seconds) / SCORE_OF_95 || 0, UNKNOWN_DEVIATION);
  return { seconds: run.pace * Math.min(mean, seconds * Math.exp(deviation ** 2 / 2)), deviation };
}
