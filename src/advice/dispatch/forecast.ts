import { SCORE_OF_95, scoreOf } from '../../core/distribution.js';
import { clamp, groupBy, mean, median, sum } from '../../core/statistics.js';
import { curveOf, curveOfPrediction, type DurationCurve, secondsAt } from '../../model/duration-curve.js';
import { censoredLikelihood } from '../../model/pipeline/job-model.js';
import { LEVELS, type Prediction } from '../../model/prediction.js';
import { type EndForecast, endForecast } from '../end-forecast.js';
import { drawDurations, evidenceOf, type PlacedModel } from '../pipeline/durations.js';
import { type Capacity, Simulator } from '../simulator.js';
import { ALL_JOBS } from './backoff.js';
import { type Host, scaled, secondsLeft } from './host.js';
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

/** The tasks of one job, and how long they take. */
interface Job extends PlacedModel {
  name: string;
  workSeconds: number;
  /** The variance of the log of a factor by which all its tasks may be off. */
  variance: number;
  /** Its pace by host and by the number of other tasks there, worked out when first needed. */
  onHost: number[];
  crowded: number[];
}

/** How a task's time varies round its job's level, and the standard deviation of its logarithm. */
interface Scatter {
  curve: DurationCurve;
  deviation: number;
}

const PLAYS = { least: 4, most: 40, tasksPerCall: 30_000 };
/** Of a task's variance, the share that its job's tasks have in common; and of that, the share that all jobs have. */
const SHARED = { byJob: 0.1, byAll: 0.3 };
/**
 * The standard deviation of a job's level in log time, before its first run and after it. So many runs halve the
 * variance. A level that running tasks have raised may be further off still, in proportion to the rise.
 */
const DOUBT = { unknown: 1.5, young: 0.55, runs: 5, perRise: 1.5, most: 1.8 };
/** The variance counts this much more upwards, since short runs end first and one long task can hold up the end. */
const UPWARDS = 1.4;
/** Standard deviations of log time: of what the plays leave out, and of a time left that the caller has given. */
const [MODEL_DEVIATION, GIVEN_DEVIATION] = [0.1, 0.2];
/** How far a young job's tasks are taken to scatter round its level, and how much further with each run. */
const SCATTER = { first: 0.5, perRun: 0.1 };
/** A job that has never run is taken to last this share of a typical task, and to grow with this power of its size. */
const UNKNOWN = { share: 0.7, exponent: 0.8 };
/** So many of a job's running tasks tell of its level, each with this error beside its own scatter. */
const EVIDENCE = { tasks: 12, error: 0.3 };
/** A probe speaks for no longer than this. */
const PROBE_SECONDS = 300;
const MOST_IN_MIX = 16;

/** The dispatcher's tasks, played on its hosts in its order, with their memory, cores, contention and launch time. */
export class Rehearsal {
  readonly #policy: Policy;
  readonly #now: number;
  readonly #tasks: Task[];
  /** For each task: the mean of what is left of it, and the time that it has run unless the caller knows its end. */
  readonly #rests: { job: Job; seconds: number; elapsedSeconds: number }[] = [];
  /** The one with the most work first. */
  readonly #jobs: Job[];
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
    const jobs = [...groupBy(this.#tasks.keys(), (index) => this.#tasks[index]!.job)].map(([name, indexes]) =>
      this.#model(name, indexes),
    );
    this.#jobs = jobs.sort((one, other) => other.workSeconds - one.workSeconds);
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

  /**
   * Undefined if nothing tells how long a task takes. A long batch affords few plays, so a log-normal law is fitted to
   * each side of their median. Doubt about the jobs' levels only widens it: drawn in the plays, it would delay the end.
   */
  forecast(): EndForecast | undefined {
    if (this.#tasks.length === 0) return endForecast(LEVELS.map(() => 0));
    if (!this.#policy.needs.knowsAnyTime && !this.#tasks.some((task) => task.estimate.prediction))
      return undefined;
    const count = clamp(Math.round(PLAYS.tasksPerCall / this.#tasks.length), PLAYS.least, PLAYS.most);
    const logs = Array.from(drawDurations(this.#jobs, this.#rests, SHARED.byAll, count), (seconds) =>
      Math.log(this.#play(seconds) || Number.MIN_VALUE),
    );
    const centre = median(logs);
    const doubt = sum(this.#jobs.map((job) => job.workSeconds * job.variance)) / (this.#workSeconds || 1);
    const secondsAtLevel = (q: number): number => {
      const played = 2 * mean(logs.map((log) => (log < centre === q < 0.5 ? (log - centre) ** 2 : 0)));
      const variance = (played + doubt + MODEL_DEVIATION ** 2) * (q > 0.5 ? UPWARDS : 1);
      return Math.exp(centre + Math.sqrt(variance) * scoreOf(q));
    };
    return endForecast(LEVELS.map(secondsAtLevel));
  }

  /** One play in which every task takes its mean time, in the order of the starts. */
  plan(): PlannedTask[] {
    this.#play(this.#rests.map(({ seconds }) => seconds));
    const { starts, ends, hostOf } = this.#simulator;
    return [...this.#tasks.entries()]
      .sort(([one, task], [other, otherTask]) => starts[one]! - starts[other]! || byUrgency(task, otherTask))
      .map(([index, { id }]) => {
        const host = this.#hosts[hostOf[index]!]!.id;
        return { id, host, startSeconds: starts[index]!, endSeconds: ends[index]! };
      });
  }

  /** A job's short runs end first, so those that are still going may show that its level is higher than predicted. */
  #model(name: string, indexes: number[]): Job {
    const now = this.#now;
    const tasks = indexes.map((index) => this.#tasks[index]!);
    const guess = UNKNOWN.share * this.#policy.needs.typicalSeconds;
    const meanSize = mean(tasks.map(({ given }) => given.size ?? 0));
    const scatters = new Map<Prediction | undefined, Scatter>();
    let runs = 0;
    const steps = tasks.map((task) => {
      const { size } = task.given;
      const run = this.#policy.runs.get(task.id);
      if (run?.endsAt !== undefined)
        return { ...logNormal(1, GIVEN_DEVIATION), scale: secondsLeft(run, now), elapsedSeconds: 0, run };
      // Its job may have finished a first run since the task was last estimated.
      if (!task.estimate.prediction && task.version !== task.kind.estimates.version)
        task.estimate = task.kind.estimates.estimate({ size }, now);
      const { prediction } = task.estimate;
      runs = Math.max(runs, prediction?.runs ?? 0);
      if (!scatters.has(prediction))
        scatters.set(prediction, prediction ? scatterOf(prediction) : logNormal(guess, SCATTER.first));
      const { curve, deviation } = scatters.get(prediction)!;
      const ofSize = prediction || !size ? 1 : (size / meanSize) ** UNKNOWN.exponent;
      const elapsedSeconds = run ? Math.max(0, now - run.time) / 1000 : 0;
      return { curve, deviation, scale: (run?.pace ?? 1) * ofSize * curve.toMean, elapsedSeconds, run };
    });
    const prior = runs > 0 ? DOUBT.young / Math.sqrt(1 + runs / DOUBT.runs) : DOUBT.unknown;
    const rise = riseOf(steps.filter((step) => step.elapsedSeconds > 0).slice(0, EVIDENCE.tasks), prior);
    // Runs that agree with each other leave little doubt, however few they are.
    const doubt = runs > 0 ? Math.min(prior, mean(steps.map((step) => step.deviation))) : prior;
    const model = { loading: Math.sqrt(SHARED.byJob), steps, likelihood: undefined };
    const variance = Math.min(Math.hypot(doubt, DOUBT.perRise * rise), DOUBT.most) ** 2;
    const job = { name, indexes, model, variance, workSeconds: 0, onHost: [], crowded: [] };
    steps.forEach((step, place) => {
      const { curve, run, elapsedSeconds } = step;
      if (run?.endsAt === undefined) step.scale *= Math.exp(rise);
      const seconds = run ? secondsLeft(run, now) : (step.scale * curve.mean) / curve.toMean;
      this.#rests[indexes[place]!] = { job, seconds, elapsedSeconds };
      job.workSeconds += seconds;
    });
    return job;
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

  /** `drawn` has what is left of each task, at its job's usual pace unless it is running. */
  #play(drawn: ArrayLike<number>): number {
    const { launchSeconds, fleet } = this.#policy;
    const fastest = this.#capacities.findIndex((capacity) => capacity.slots > 0);
    let workLeft = this.#workSeconds;
    return this.#simulator.play((task, host, _, others) => {
      const { seconds, job } = this.#rests[task]!;
      const isRunning = this.#tasks[task]!.state === 'running';
      const on = (place: number, work: number): number =>
        work * this.#pace(job, place, others) + launchSeconds;
      // A slow host is passed over once the others could do all that is left, and then this task, much sooner.
      if (!isRunning && host !== fastest && this.#hosts[host]!.memory <= this.#hosts[fastest]!.memory)
        if (on(host, seconds) > 2 * on(fastest, seconds) + workLeft / fleet.summary.slots) return Infinity;
      workLeft -= seconds;
      return isRunning ? drawn[task]! : on(host, drawn[task]!);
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

function logNormal(middle: number, deviation: number): Scatter {
  const expected = middle * Math.exp(deviation ** 2 / 2);
  return { curve: curveOf(expected, (score) => middle * Math.exp(deviation * score)), deviation };
}

/** A young job's wide range is mostly doubt about its level. Taken as scatter, it would inflate the sum of its tasks. */
function scatterOf(prediction: Prediction): Scatter {
  const deviation = Math.log(prediction.high / prediction.low) / (2 * SCORE_OF_95);
  const most = SCATTER.first + SCATTER.perRun * prediction.runs;
  if (deviation <= most) return { curve: curveOfPrediction(prediction), deviation };
  return logNormal(Math.min(prediction.quantile(0.5), prediction.mean), most);
}

/** The log of the factor by which running tasks raise their job's level, whose prior has this standard deviation. */
function riseOf(running: (Scatter & { scale: number; elapsedSeconds: number })[], prior: number): number {
  if (running.length === 0) return 0;
  const reached = running.map((task) =>
    Math.log(task.elapsedSeconds / task.scale / secondsAt(task.curve, 0)),
  );
  const spread = Math.hypot(EVIDENCE.error, mean(running.map((task) => task.deviation)));
  const seen = evidenceOf((score) =>
    censoredLikelihood({ runs: 0, total: 0, reached }, prior * score, spread),
  );
  return (prior * seen.score) / (1 + seen.variance);
}
