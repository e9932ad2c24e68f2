import { succeeded, type Tuple } from '../../core/run.js';
import { JobEstimates } from './estimates.js';
import type { Fleet } from './fleet.js';
import type { Request } from './placement.js';
import type { Task } from './task.js';

/** Until this many jobs have shown what a first run takes, one is given a fixed share of the largest host. */
const [ENOUGH_TRIALS, TRIAL_SHARE] = [5, 0.2];
const UNKNOWN_SECONDS = 60;
/** Tasks whose needs differ by less than a fifth share a lane. */
const LANES_PER_LOG = 5;

/** What the dispatcher sets aside for a task: its estimate where it has one, and otherwise a cautious guess. */
export class Needs {
  readonly #fleet: Fleet;
  /** The first runs of all jobs, as if they were one job's. */
  readonly #trials = new JobEstimates();
  /** The recent mean over the tasks whose time is known. */
  #logSeconds?: number;
  #longestSeconds = 0;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  get knowsAnyTime(): boolean {
    return this.#logSeconds !== undefined;
  }

  get typicalSeconds(): number {
    return Math.exp(this.#logSeconds ?? Math.log(UNKNOWN_SECONDS));
  }

  /** Brings a task's estimate up to date. */
  renew(task: Task, now: number): void {
    const { estimates } = task.kind;
    if (task.version === estimates.version) return;
    task.estimate = estimates.estimate(task.given, now);
    task.version = estimates.version;
    const mean = task.estimate.prediction?.mean;
    if (mean === undefined) return;
    this.#logSeconds = 0.02 * Math.log(mean) + 0.98 * (this.#logSeconds ?? Math.log(mean));
    this.#longestSeconds = Math.max(mean, 0.999 * this.#longestSeconds);
  }

  noteTrial(run: Tuple): void {
    if (succeeded(run) && run.usage?.peakMemory)
      this.#trials.learn({ seconds: run.seconds, usage: { peakMemory: run.usage.peakMemory } });
  }

  /** Whether memory is limited, and nothing tells how much the task takes. */
  isTrial({ given, estimate, kind }: Task): boolean {
    const isUnknown = (given.memory ?? estimate.memory) === undefined && kind.estimates.successes === 0;
    return isUnknown && this.#fleet.summary.memoryPerSlot > 0;
  }

  secondsOf({ estimate }: Task): number {
    return estimate.prediction?.mean ?? this.typicalSeconds;
  }

  /** `later` asks what it will be given once its job's first run has ended. */
  requestOf(task: Task, later = false): Request {
    const { estimate, raisedMemory } = task;
    const { mostMemory, memoryPerSlot } = this.#fleet.summary;
    const known = task.given.memory ?? estimate.memory;
    return {
      task,
      seconds: this.secondsOf(task),
      memory: Math.min(
        Math.max(known ?? (later ? memoryPerSlot : this.#guessMemory(task)), raisedMemory),
        mostMemory,
      ),
      hostMemory: Math.min(Math.max(known ?? 0, raisedMemory), mostMemory),
      cores: task.given.cores ?? estimate.cores ?? 1,
    };
  }

  laneOf(task: Task): string {
    const { memory, cores } = this.requestOf(task);
    const grade = (amount: number): number => Math.round(LANES_PER_LOG * Math.log(amount));
    const { memoryPerSlot } = this.#fleet.summary;
    return `${memoryPerSlot && grade(Math.max(memory, memoryPerSlot / 100))} ${grade(Math.max(cores, 0.1))}`;
  }

  /**
   * In seconds. The critical path goes first, and a task counts as longer if it takes the memory of several slots.
   * An unknown one could be as long as any. Its largest input goes first, which bounds the memory of the others.
   */
  headStartOf(task: Task): number {
    const { memoryPerSlot } = this.#fleet.summary;
    const { seconds, memory } = this.requestOf(task);
    const moreSlots = memoryPerSlot && Math.max(0, memory / memoryPerSlot - 1);
    const doubt = task.estimate.prediction
      ? 0
      : this.#longestSeconds + Math.log1p(task.given.size ?? 0) / 1000;
    return task.path + (seconds * moreSlots) / 2 + doubt;
  }

  #guessMemory(task: Task): number {
    const { largestLimit, memoryPerSlot } = this.#fleet.summary;
    if (!this.isTrial(task)) return memoryPerSlot;
    const { peakMemory } = task.kind.trial;
    if (peakMemory > 0) return Math.max(2 * peakMemory, memoryPerSlot / 2);
    if (this.#trials.successes >= ENOUGH_TRIALS) return this.#trials.estimate({}, 0).memory!;
    return TRIAL_SHARE * largestLimit;
  }
}
