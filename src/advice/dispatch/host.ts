import type { Conditions } from '../../core/run.js';
import type { Prediction } from '../../model/prediction.js';
import { Backoff } from './backoff.js';
import type { DispatchHost, Task } from './task.js';

/** What is set aside for a task. */
export interface Need {
  memory: number;
  cores: number;
}

/** A task in flight. */
export interface Run extends Need, Pick<Conditions, 'probe' | 'signals'> {
  task: Task;
  host: Host;
  time: number;
  /** On this host, beside these runs. */
  prediction?: Prediction;
  /** The mean of `prediction`, or a guess. */
  seconds: number;
  /** How many times slower than its job's recent runs it is expected to be. */
  pace: number;
  /** When the caller last expected it to end. */
  endsAt?: number;
  /** For how long its slot stood empty, though it was ready. */
  lagSeconds: number;
  /** The runs of each job that were on the host at its start. */
  beside: Record<string, number>;
}

const FRESH_READING_MS = 300_000;
/** Helper threads take a program a little over its cores, and a little too much work only slows a host. */
const CORE_SLACK = 1.15;

/** A host, what runs on it, and whether it is fit for use. */
export class Host implements Need {
  readonly id: string;
  slots = 0;
  memory = Infinity;
  cores = Infinity;
  readonly runs = new Set<Run>();
  readonly used: Need = { memory: 0, cores: 0 };
  /** How many runs of each job it has. */
  readonly jobs = Object.create(null) as Record<string, number>;
  reading?: Pick<Conditions, 'probe' | 'signals'> & { time: number };
  /** When a run last ended, until a task takes its place. */
  freedAt?: number;
  readonly backoff = new Backoff();

  constructor(id: string) {
    this.id = id;
  }

  resize({ slots, memory = Infinity, cores = Infinity }: DispatchHost): void {
    this.slots = slots;
    this.memory = memory;
    this.cores = CORE_SLACK * cores;
  }

  readingAt(time: number): Host['reading'] {
    return this.reading && time - this.reading.time <= FRESH_READING_MS ? this.reading : undefined;
  }

  /** Whether the need fits beside `used`. An empty host takes any task that it is offered. */
  hasRoom({ memory, cores }: Need, used = this.used, count = this.runs.size): boolean {
    if (count >= this.slots) return false;
    return count === 0 || (used.memory + memory <= this.memory && used.cores + cores <= this.cores);
  }

  enter(run: Run): void {
    this.runs.add(run);
    this.#count(run, 1);
    this.backoff.noteStart(run.task.job, run.time);
  }

  leave(run: Run): void {
    this.runs.delete(run);
    this.#count(run, -1);
  }

  setAside(run: Run, memory: number): void {
    this.used.memory += memory - run.memory;
    run.memory = memory;
  }

  /** A run was killed when it held `peak`, so the others hold the rest, whatever was set aside for them. */
  noteOutOfMemory(peak: number): void {
    const factor = (this.memory - peak) / this.used.memory;
    if (factor > 1 && factor < Infinity) for (const run of this.runs) this.setAside(run, factor * run.memory);
  }

  #count({ task: { job }, memory, cores }: Run, sign: number): void {
    this.used.memory = this.runs.size && this.used.memory + sign * memory;
    this.used.cores = this.runs.size && this.used.cores + sign * cores;
    if ((this.jobs[job] = (this.jobs[job] ?? 0) + sign) === 0) delete this.jobs[job];
  }
}

/** A quick guess at what is left of a run. The longer one has been overdue, the longer it tends to go on. */
export function secondsLeft({ time, seconds, endsAt }: Run, now: number): number {
  const left = ((endsAt ?? time + 1000 * seconds) - now) / 1000;
  if (endsAt !== undefined && left > 0) return left;
  return Math.max(left, 0.15 * ((now - time) / 1000) - 0.5 * Math.min(0, left));
}

/** Counts of runs by job, each times `factor`. */
export function scaled(counts: Record<string, number>, factor: number): Record<string, number> {
  const result = Object.create(null) as Record<string, number>;
  for (const job in counts) result[job] = factor * counts[job]!;
  return result;
}
