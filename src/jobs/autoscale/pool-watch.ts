import type { QueueState, SourceJob } from './source.js';

/** What a pool can really do. */
export interface PoolCapacity {
  /** How many there should be, starting ones included. */
  replicas: number;
  concurrency: number;
  /** How many replicas take jobs, where the queue shows it. */
  readyReplicas: number | undefined;
  /** Those that have had time to start, and take no jobs. */
  missing: number;
  /** Those that were there before, and have been gone for as long as a start may take. */
  dead: number;
  /** The present slots, where more would not help. */
  usableSlots: number | undefined;
  /** The pool may be larger than it seems, so that any number of replicas might cut jobs. */
  mayCut: boolean;
}

/** What one turn showed of a pool. */
interface Turn {
  time: number;
  replicas: number;
  /** How many replicas are connected, if the queue can tell. */
  workers: number | undefined;
  running: number;
  /** Jobs have been waiting for a while, and nothing but a lack of workers holds them back. */
  saturated: boolean;
}

/** Once a replica has been seen to run so many jobs at once, it is believed able to for this long. */
const PROOF_MS = 3_600_000;
const FULL_TURNS = 3;
/** A pool of at least so many replicas is tried at twice its concurrency once no job has waited for so many patiences. */
const TRIAL = { replicas: 3, patiences: 3 };

/**
 * Works out a pool's capacity from its queue. The jobs that run at once give a lower bound on a replica's concurrency.
 * While jobs wait every slot is taken, so then they give an upper bound too, and show how many replicas are at work.
 */
export class PoolWatch {
  /** How long a replica may take to start before it counts as missing. */
  readonly #patienceMs: number;
  #concurrency: number;
  /** The turns of the last patience, and the one before them. */
  readonly #recent: Turn[] = [];
  /** Jobs that started before this may be on replicas that have since been stopped or have died. */
  #shrankAt = -Infinity;
  /** Since when no job has waited. Infinity once the slots have been seen full. */
  #calmSince: number | undefined;
  #proved = { concurrency: 1, time: -Infinity };
  /** How many replicas have gone unasked since the pool was last whole, and how many of them have stayed away. */
  #gone = 0;
  #dead = 0;
  /** Behind some proxies a queue lists no workers. Undefined until a worker is listed, or a job starts without one. */
  #listsWorkers: boolean | undefined;

  constructor(
    private readonly options: { concurrency?: number; canSpare?: boolean; drainSeconds?: number },
    private readonly intervalSeconds: number,
    leadSeconds: number,
    private readonly pollSeconds = 0,
  ) {
    this.#patienceMs = 1000 * (2 * leadSeconds + pollSeconds);
    this.#concurrency = options.concurrency ?? 1;
  }

  /** `size` is the number of replicas, if it is known. */
  see(state: QueueState, finished: readonly SourceJob[], size = state.workers || undefined): PoolCapacity {
    const { paused, throttled, rateLimit, maxRunning = Infinity } = state;
    const time = Date.now();
    // A worker that polls is held by a short job until its next poll.
    const polled = finished.filter(
      (job) => this.pollSeconds && +job.startedAt! > time - 1000 * this.pollSeconds,
    );
    const jobs = [...state.running, ...polled];
    const startedSince = (since: number): number => jobs.filter((job) => +job.startedAt! > since).length;
    const fetchedBy = time - 1000 * (this.intervalSeconds + this.pollSeconds);
    const hasWaited = state.waiting.some(({ readyAt }) => +readyAt < fetchedBy);
    const saturated = hasWaited && !paused && !throttled && !rateLimit && state.running.length < maxRunning;
    const replicas = size ?? Math.ceil(jobs.length / this.#concurrency);

    if (state.workers) this.#listsWorkers = true;
    else if (startedSince(this.#recent.at(-1)?.time ?? time) > 0) this.#listsWorkers ??= false;
    const named = new Set(jobs.map(({ replica }) => (this.options.canSpare && replica) || undefined));
    const listed = this.#listsWorkers === false ? undefined : state.workers;
    const counted = listed ?? ((saturated && !named.has(undefined) && named.size) || undefined);
    // A replica may hold several workers.
    const workers = counted && Math.min(counted, replicas);
    const { missing, atWork } = this.#add(
      { time, replicas, workers, running: jobs.length, saturated },
      startedSince,
    );

    // Replicas that are sized by too low a guess never fill up, so nothing would ever show it to be wrong.
    this.#calmSince = saturated && jobs.length > 0 ? Infinity : (this.#calmSince ?? time);
    const isCalm = replicas >= TRIAL.replicas && time - this.#calmSince >= TRIAL.patiences * this.#patienceMs;
    const concurrency = isCalm && !this.options.concurrency ? 2 * this.#concurrency : this.#concurrency;
    const readyReplicas = workers ?? (missing > 0 ? atWork : undefined);
    const slots = (readyReplicas ?? 0) * concurrency;
    return {
      ...{ replicas, concurrency, readyReplicas, missing, dead: this.#dead },
      // The queue holds jobs back while half of the slots are idle.
      usableSlots: throttled && !rateLimit && hasWaited && 2 * jobs.length < slots ? slots : undefined,
      // Unless every slot is taken, the running jobs do not show the pool's size.
      mayCut:
        size === undefined && !saturated && this.options.drainSeconds !== Infinity && named.has(undefined),
    };
  }

  /** Brings the concurrency and the count of dead replicas up to date. */
  #add(turn: Turn, startedSince: (time: number) => number): { missing: number; atWork: number } {
    const { time, replicas, workers, saturated } = turn;
    const recent = this.#recent;
    const last = recent.at(-1) ?? turn;
    if (replicas < last.replicas || (workers ?? Infinity) < (last.workers ?? 0)) this.#shrankAt = time;
    if (workers === replicas) this.#gone = this.#dead = 0;
    else this.#gone += Math.max(0, Math.min(last.workers ?? 0, replicas) - (workers ?? Infinity));
    recent.push(turn);
    while (recent.length > 1 && time - recent[1]!.time >= this.#patienceMs) recent.shift();

    // A worker that is starting can take jobs before it is listed, so the count is trusted only while it stands still.
    const isStill = recent.length > 1 && recent.every((each) => each.workers === workers);
    const mostReady = (isStill ? (workers ?? replicas) : replicas) || Infinity;
    // Rounded down, since a few of the jobs may belong to workers that are closing or have died.
    const atLeast = Math.floor(startedSince(this.#shrankAt) / mostReady);
    if (atLeast >= this.#proved.concurrency || time - this.#proved.time > PROOF_MS)
      this.#proved = { concurrency: Math.max(1, atLeast), time };
    // A pool that is too large never fills up, so one recent job too many counts as a hint, until jobs that wait refute it.
    const isSettled = time - this.#shrankAt >= this.#patienceMs && !saturated;
    const hinted = isSettled ? Math.ceil(startedSince(time - this.#patienceMs) / mostReady) : 0;
    this.#concurrency = Math.max(this.#concurrency, atLeast, hinted);

    const overdue =
      time - recent[0]!.time >= this.#patienceMs ? Math.min(...recent.map((each) => each.replicas)) : 0;
    let atWork = workers === undefined ? overdue : Math.max(...recent.map((each) => each.workers ?? 0));
    // Where workers are counted, a short burst is enough to show what they can run.
    const burst = recent.slice(-FULL_TURNS).filter((each) => each.saturated && each.workers && each.running);
    if (burst.length === FULL_TURNS) {
      const atMost = Math.round(Math.max(...burst.map((each) => each.running / each.workers!)));
      this.#concurrency = Math.min(this.#concurrency, Math.max(1, atMost));
    } else if (workers === undefined && overdue > 0 && recent.every((each) => each.saturated)) {
      const slots = Math.max(...recent.map(({ running }) => running));
      // Without a count of workers, too few slots are blamed on missing replicas as far as the concurrency was proved.
      const atMost = Math.max(Math.round(slots / overdue), Math.min(slots, this.#proved.concurrency));
      if (slots > 0) this.#concurrency = Math.min(this.#concurrency, atMost);
      atWork = Math.ceil(slots / this.#concurrency);
    }
    const missing = Math.max(0, overdue - atWork);
    this.#dead = Math.min(
      Math.max(this.#dead, Math.min(missing, this.#gone)),
      replicas - (workers ?? replicas),
    );
    return { missing, atWork };
  }
}
