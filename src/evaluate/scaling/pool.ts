import { Heap } from '../../advice/heap.js';

/** Jobs in the order of their arrival. Times are seconds from the start of the play. */
export interface PoolJobs {
  arrivals: Float64Array;
  seconds: Float64Array;
}

export interface PoolSettings {
  concurrency: number;
  startupSeconds: number;
  drainSeconds: number;
  /** The time between a policy's turns. */
  intervalSeconds: number;
  /** Whether the pool can choose which replicas stop. Otherwise the newest do. */
  spares: boolean;
}

export interface Replica {
  id: string;
  /** The jobs that it runs, by their index. */
  jobs: number[];
  readyAt: number;
  stopped: boolean;
}

/** Gives the size of the pool at each turn. Without `keep`, a pool that can choose spares every busy replica. */
export type Policy = (pool: Pool) => { replicas: number; keep?: readonly string[] };

/**
 * A discrete-event simulation of a first-in, first-out queue and its replicas, which take jobs in turn. A stopped
 * replica takes no more, and what it has not finished after `drainSeconds` is cut and goes to the head of the queue.
 */
export class Pool {
  time = 0;
  /** Oldest first, without those that were stopped. */
  replicas: Replica[] = [];
  /** When each job last started, and when it ends or is cut. */
  readonly starts: Float64Array;
  readonly ends: Float64Array;
  /** The jobs that are done, in the order of their ends. */
  readonly done: number[] = [];
  /** How many jobs have arrived. */
  arrived = 0;
  /** The number of replicas after each turn. */
  readonly sizes: number[] = [];
  /** Replica time counts from a replica's start to the end of its draining. */
  readonly totals = { replicaSeconds: 0, starts: 0, cut: 0, peak: 0 };
  readonly #running: Heap;
  /** The replica of each running job. */
  readonly #places: (Replica | undefined)[];
  /** The first job that has never started. */
  #next = 0;
  readonly #requeued: number[] = [];
  /** Replicas with a free slot, the one that has waited longest first. Stopped ones are skipped when their turn comes. */
  readonly #free: Replica[] = [];
  readonly #starting: Replica[] = [];

  constructor(
    private readonly jobs: PoolJobs,
    private readonly settings: PoolSettings,
  ) {
    const { length } = jobs.arrivals;
    this.starts = new Float64Array(length);
    this.ends = new Float64Array(length);
    this.#running = new Heap(this.ends);
    this.#places = new Array<Replica | undefined>(length).fill(undefined);
  }

  get finished(): boolean {
    return this.done.length === this.ends.length;
  }

  get waiting(): number {
    return this.#requeued.length + this.arrived - this.#next;
  }

  /** The job that waits behind `place` others. */
  waitingAt(place: number): number {
    return this.#requeued[place] ?? this.#next + place - this.#requeued.length;
  }

  /** Obeys the policy, and plays on until its next turn. */
  turn(policy: Policy): void {
    const { replicas, keep } = policy(this);
    while (this.replicas.length < replicas) this.#start();
    if (replicas < this.replicas.length) this.#shrinkTo(replicas, keep);
    const size = this.replicas.length;
    this.sizes.push(size);
    this.totals.peak = Math.max(this.totals.peak, size);
    this.totals.replicaSeconds += size * this.settings.intervalSeconds;
    this.#playUntil(this.sizes.length * this.settings.intervalSeconds);
  }

  #start(): void {
    const readyAt = this.time + this.settings.startupSeconds;
    const replica = { id: String(this.totals.starts++), jobs: [], readyAt, stopped: false };
    this.replicas.push(replica);
    this.#starting.push(replica);
  }

  #shrinkTo(size: number, keep: readonly string[] | undefined): void {
    const { spares, drainSeconds } = this.settings;
    const kept = keep && new Set(keep);
    const mayStop = ({ id, jobs }: Replica): boolean => !spares || (kept ? !kept.has(id) : jobs.length === 0);
    for (const replica of this.replicas.filter(mayStop).slice(size - this.replicas.length)) {
      replica.stopped = true;
      const cut = replica.jobs.filter((job) => this.ends[job]! > this.time + drainSeconds);
      for (const job of cut) this.ends[job] = this.time + drainSeconds;
      // The heap has to be built again once ends have been brought forward.
      const running = Array.from({ length: cut.length && this.#running.size }, () => this.#running.pop());
      for (const job of running) this.#running.push(job);
      this.totals.cut += cut.length;
      this.totals.replicaSeconds += Math.max(0, ...replica.jobs.map((job) => this.ends[job]! - this.time));
    }
    this.replicas = this.replicas.filter(({ stopped }) => !stopped);
  }

  #playUntil(until: number): void {
    for (;;) {
      const ending = this.#running.top;
      const end = ending === undefined ? Infinity : this.ends[ending]!;
      const arrival = this.jobs.arrivals[this.arrived] ?? Infinity;
      const time = Math.min(end, arrival, this.#starting[0]?.readyAt ?? Infinity);
      this.time = Math.min(time, until);
      if (time > until) return;
      if (time === end) this.#end(this.#running.pop());
      else if (time === arrival) this.arrived++;
      else this.#free.push(this.#starting.shift()!);
      while (this.#free.length > 0 && this.waiting > 0) this.#offerTo(this.#free.shift()!);
    }
  }

  #end(job: number): void {
    const replica = this.#places[job]!;
    if (replica.jobs.length === this.settings.concurrency) this.#free.push(replica);
    replica.jobs[replica.jobs.indexOf(job)] = replica.jobs.at(-1)!;
    replica.jobs.pop();
    const wasCut = this.time < this.starts[job]! + this.jobs.seconds[job]!;
    (wasCut ? this.#requeued : this.done).push(job);
  }

  #offerTo(replica: Replica): void {
    if (replica.stopped) return;
    const job = this.#requeued.shift() ?? this.#next++;
    this.starts[job] = this.time;
    this.ends[job] = this.time + this.jobs.seconds[job]!;
    this.#places[job] = replica;
    this.#running.push(job);
    if (replica.jobs.push(job) < this.settings.concurrency) this.#free.push(replica);
  }
}
