import { SCORE_OF_95, scoreOf } from '../../core/distribution.js';
import { Random } from '../../core/random.js';
import { clamp, mean, sum } from '../../core/statistics.js';
import { LEVELS } from '../../model/prediction.js';
import { timeLeft } from '../../model/time-left.js';
import { type EndForecast, endForecast } from '../end-forecast.js';
import { type Capacity, Simulator } from '../simulator.js';
import { ALL_JOBS, type Host, type Run, secondsLeft } from './host.js';
import { scaled } from './placement.js';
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

const EE: Record<string, string | undefined> = { ...process.env };
const E = (name: string, value: number): number => Number(EE[name] ?? value);
const [FEWEST_PLAYS, MOST_PLAYS, TASKS_PER_CALL] = [4, 40, 30_000];
/** Standard deviations of log time: of a job that has never run, and of what the plays leave out. */
const [UNKNOWN_DEVIATION, MODEL_DEVIATION] = [E('UDEV', 1.5), E('MDEV', 0.1)];
/** The share of a task's variance that all of its job's tasks have in common, beyond what few runs leave open. */
const SHARED_BY_JOB = E('SH', 0.1);
/** A probe speaks for no longer than this. */
const PROBE_SECONDS = 300;

/** The dispatcher's tasks, played on its hosts in its order, with their memory, cores, contention and launch time. */
export class Rehearsal {
  /** Whether anything tells how long a task takes. */
  readonly isInformed: boolean;
  readonly #policy: Policy;
  readonly #tasks: Task[];
  readonly #hosts: Host[];
  readonly #capacities: Capacity[];
  readonly #simulator: Simulator;
  /** For each task: its mean seconds, the deviation of their log, and its job's index. */
  readonly #times: { seconds: number; deviation: number; job: number; isRunning: boolean }[];
  readonly #jobs: { name: string; shared: number; onHost: number[]; crowded: number[] }[] = [];
  /** The share that each job has of the work. */
  readonly #mix = Object.create(null) as Record<string, number>;
  readonly #workSeconds: number;
  readonly #horizon: { time: number; isNear: boolean };

  constructor(policy: Policy, now: number) {
    const { fleet, queue, needs, runs } = (this.#policy = policy);
    const tasks = (this.#tasks = [...queue.tasks.values()]);
    const indexes = new Map(tasks.map((task, index) => [task, index]));
    const jobs = new Map<string, number>();
    for (const task of tasks)
      if (!task.estimate.prediction && task.version !== task.kind.estimates.version)
        task.estimate = task.kind.estimates.estimate({ size: task.given.size }, now);
    this.isInformed =
      tasks.length === 0 || needs.knowsAnyTime || tasks.some((task) => task.estimate.prediction);
    // A job that has yet to finish once takes at least as long as its runs have taken so far.
    const elapsed = new Map<string, number>();
    for (const { task, time } of runs.values()) if (!elapsed.has(task.job)) elapsed.set(task.job, now - time);
    this.#times = tasks.map((task) => {
      const { prediction } = task.estimate;
      if (!jobs.has(task.job)) {
        const shared = Math.min(0.9, SHARED_BY_JOB + 1 / (1 + (prediction?.runs ?? 0)));
        jobs.set(task.job, this.#jobs.push({ name: task.job, shared, onHost: [], crowded: [] }) - 1);
      }
      const run = runs.get(task.id);
      const guess = needs.secondsOf(task) + ((run ? 1 : E('EL', 2)) * (elapsed.get(task.job) ?? 0)) / 1000;
      const time =
        (run && restOf(run, now)) ??
        (prediction
          ? { seconds: prediction.mean, deviation: deviationOf(prediction) }
          : {
              seconds: guess * Math.exp((E('UM', 1) * UNKNOWN_DEVIATION ** 2) / 2),
              deviation: UNKNOWN_DEVIATION,
            });
      this.#mix[task.job] = (this.#mix[task.job] ?? 0) + time.seconds;
      return { ...time, job: jobs.get(task.job)!, isRunning: run !== undefined };
    });
    this.#workSeconds = sum(this.#times.map(({ seconds }) => seconds));
    const common = Object.entries(this.#mix).sort((one, other) => other[1] - one[1]);
    for (const [job] of common.splice(16)) delete this.#mix[job];
    this.#mix = scaled(this.#mix, 1 / sum(common.map(([, seconds]) => seconds)));
    const seconds = this.#workSeconds / (fleet.summary.slots || 1) / 2;
    this.#horizon = { time: now + 1000 * seconds, isNear: seconds < PROBE_SECONDS };

    const all = new Set([...fleet.summary.hosts, ...[...runs.values()].map(({ host }) => host)]);
    const paces = new Map([...all].map((host) => [host, this.#paceOn(common[0]?.[0] ?? '', host)]));
    const hosts = (this.#hosts = [...all].sort((one, other) => paces.get(one)! - paces.get(other)!));
    const places = new Map(hosts.map((host, index) => [host, index]));
    const working = fleet.summary.hosts.filter((host) => !host.isBackedOff(ALL_JOBS, now));
    const usable = new Set(working.length > 0 ? working : fleet.summary.hosts);
    const most = [...usable].reduce((largest, { memory }) => Math.max(largest, memory), 0);
    const capacities = (this.#capacities = hosts.map((host) => ({
      slots: usable.has(host) ? host.slots : 0,
      memory: Math.min(host.memory, Number.MAX_VALUE),
      cores: host.cores,
    })));
    const wants = tasks.map((task) => runs.get(task.id) ?? needs.requestOf(task, true));
    const waiting = tasks.filter(({ state }) => state !== 'running').sort(byUrgency);
    this.#simulator = new Simulator(
      {
        count: tasks.length,
        waiting: waiting.map((task) => indexes.get(task)!),
        running: [...runs.values()].map(({ task, host }) => [indexes.get(task)!, places.get(host)!]),
        next: tasks.map(({ next }) => next.flatMap((later) => indexes.get(later) ?? [])),
        memory: wants.map(({ memory }) => Math.min(memory, most)),
        cores: wants.map(({ cores }) => cores),
      },
      capacities,
    );
  }

  /** A log-normal law is fitted to the plays, since a long batch can afford only a few. */
  forecast(): EndForecast {
    const count = clamp(Math.round(TASKS_PER_CALL / this.#tasks.length), FEWEST_PLAYS, MOST_PLAYS);
    const random = new Random(1);
    const logs = Array.from({ length: count }, () => Math.log(this.#play(() => random.normal()) || 1e-9));
    const centre = mean(logs);
    const variance = sum(logs.map((log) => (log - centre) ** 2)) / (count - 1) + MODEL_DEVIATION ** 2;
    const at = (q: number): number => Math.exp(centre + Math.sqrt(variance) * scoreOf(q));
    return endForecast(LEVELS.map((q) => (this.#tasks.length > 0 ? at(q) : 0)));
  }

  /** One play in which every task takes its mean time, in the order of the starts. */
  plan(): PlannedTask[] {
    this.#play();
    const { starts, ends, hostOf } = this.#simulator;
    const planned = this.#tasks.map((task, index) => ({ task, index }));
    return planned
      .sort((one, other) => starts[one.index]! - starts[other.index]! || byUrgency(one.task, other.task))
      .map(({ task: { id }, index }) => {
        const host = this.#hosts[hostOf[index]!]!.id;
        return { id, host, startSeconds: starts[index]!, endSeconds: ends[index]! };
      });
  }

  #play(normal?: () => number): number {
    const { launchSeconds, fleet } = this.#policy;
    const luck = this.#jobs.map(() => normal?.() ?? 0);
    const fastest = this.#capacities.findIndex(({ slots }) => slots > 0);
    let workLeft = this.#workSeconds;
    return this.#simulator.play((task, host, _, others) => {
      const { seconds, deviation, job, isRunning } = this.#times[task]!;
      const pace = isRunning ? 1 : this.#pace(job, host, others);
      // A slow host is passed over once the others could do all that is left, and then this task, sooner.
      if (!isRunning && host !== fastest && this.#hosts[host]!.memory <= this.#hosts[fastest]!.memory) {
        const quickest = this.#pace(job, fastest, others);
        if (seconds * pace > quickest * 2 * seconds + workLeft / fleet.summary.slots) return Infinity;
      }
      workLeft -= seconds;
      const { shared } = this.#jobs[job]!;
      const score = normal && Math.sqrt(shared) * luck[job]! + Math.sqrt(1 - shared) * normal();
      const factor = score === undefined ? 1 : Math.exp(deviation * score - deviation ** 2 / 2);
      return seconds * pace * factor + (isRunning ? 0 : launchSeconds);
    });
  }

  /** Beside `others` tasks of the usual mix. */
  #pace(job: number, host: number, others: number): number {
    const { name, onHost, crowded } = this.#jobs[job]!;
    const { speeds } = this.#policy.fleet;
    onHost[host] ??= this.#paceOn(name, this.#hosts[host]!);
    crowded[others] ??= Math.exp(
      speeds.slowdown(name, { host: '', time: 0, beside: scaled(this.#mix, others) }).beside,
    );
    return onHost[host] * crowded[others];
  }

  /** Halfway through the work. */
  #paceOn(job: string, host: Host): number {
    const { time, isNear } = this.#horizon;
    const probe = isNear ? host.reading?.probe : undefined;
    const slowdown = this.#policy.fleet.speeds.slowdown(job, { host: host.id, time, probe });
    return Math.exp(slowdown.host + slowdown.probe);
  }
}

function deviationOf({ low, high }: { low: number; high: number }): number {
  return Math.min(Math.log(high / low) / (2 * SCORE_OF_95), UNKNOWN_DEVIATION);
}

/** What is left of a run, if anything tells. */
function restOf(run: Run, now: number): { seconds: number; deviation: number } | undefined {
  if (run.endsAt !== undefined) return { seconds: secondsLeft(run, now), deviation: 2 * MODEL_DEVIATION };
  const prediction = run.prediction ?? run.task.estimate.prediction;
  if (!prediction) return undefined;
  const { mean, seconds, high } = timeLeft(prediction, Math.max(0, now - run.time) / 1000);
  return { seconds: mean, deviation: Math.min(Math.log(high / seconds) / SCORE_OF_95 || 0, 1) };
}
