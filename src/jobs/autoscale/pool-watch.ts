/** What one turn showed of a pool. */
export interface PoolSighting {
  time: number;
  /** How many replicas there should be, starting ones included. */
  replicas: number;
  /** How many workers are connected, if the queue can tell. */
  workers: number | undefined;
  /** The jobs that hold a worker. */
  jobs: { startedAt: number; replica?: string }[];
  /** Jobs have been waiting for a while, and nothing but a lack of workers holds them back. */
  saturated: boolean;
}

/** What a pool can really do. */
export interface PoolCapacity {
  concurrency: number;
  /** How many replicas take jobs, where the queue shows it. */
  readyReplicas: number | undefined;
  /** Those that have had time to start, and take no jobs. */
  missing: number;
  /** Those that were there before, and have been gone for as long as a start may take. */
  dead: number;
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
  /** The turns of the last `patienceMs`, and the one before them. */
  readonly #recent: (Omit<PoolSighting, 'jobs'> & { running: number })[] = [];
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

  /**
   * @param patienceMs - How long a replica may take to start before it counts as missing.
   * @param isGuess - The concurrency was not given.
   */
  constructor(
    public concurrency: number,
    private readonly patienceMs: number,
    private readonly isGuess: boolean,
  ) {}

  see({ jobs, ...sighting }: PoolSighting): PoolCapacity {
    const { time, replicas } = sighting;
    const [recent, last] = [this.#recent, this.#recent.at(-1)];
    if (sighting.workers) this.#listsWorkers = true;
    else if (jobs.some(({ startedAt }) => startedAt > (last?.time ?? time))) this.#listsWorkers ??= false;
    const named = jobs.length > 0 && jobs.every(({ replica }) => replica !== undefined);
    const listed = this.#listsWorkers === false ? undefined : sighting.workers;
    const counted =
      listed ?? (named && sighting.saturated ? new Set(jobs.map((job) => job.replica)).size : undefined);
    // A replica may hold several workers.
    const workers = counted === undefined ? undefined : Math.min(counted, replicas);
    if (last && (replicas < last.replicas || (workers ?? Infinity) < (last.workers ?? 0)))
      this.#shrankAt = time;
    if (workers === replicas) this.#gone = this.#dead = 0;
    else this.#gone += Math.max(0, Math.min(last?.workers ?? 0, replicas) - (workers ?? Infinity));
    recent.push({ ...sighting, workers, running: jobs.length });
    while (recent.length > 1 && time - recent[1]!.time >= this.patienceMs) recent.shift();

    // A worker that is starting can take jobs before it is listed, so the count is trusted only while it stands still.
    const mostReady =
      recent.length > 1 && recent.every((turn) => turn.workers === workers) ? workers : undefined;
    const perReplica = (since: number): number =>
      jobs.filter(({ startedAt }) => startedAt > since).length / ((mostReady ?? replicas) || Infinity);
    // Rounded down, since a few of the jobs may belong to workers that are closing or have died.
    const atLeast = Math.floor(perReplica(this.#shrankAt));
    if (atLeast >= this.#proved.concurrency || time - this.#proved.time > PROOF_MS)
      this.#proved = { concurrency: Math.max(1, atLeast), time };
    // A pool that is too large never fills up, so one recent job too many counts as a hint, until jobs that wait refute it.
    const isSettled = time - this.#shrankAt >= this.patienceMs && !sighting.saturated;
    const hinted = isSettled ? Math.ceil(perReplica(time - this.patienceMs)) : 0;
    this.concurrency = Math.max(this.concurrency, atLeast, hinted);

    // Where workers are counted, a short burst is enough to show what they can run.
    const lastTurns = recent.slice(-FULL_TURNS);
    if (
      lastTurns.length === FULL_TURNS &&
      lastTurns.every((turn) => turn.saturated && turn.workers && turn.running)
    ) {
      const atMost = Math.round(Math.max(...lastTurns.map((turn) => turn.running / turn.workers!)));
      this.concurrency = Math.min(this.concurrency, Math.max(1, atMost));
    }

    const waited = time - recent[0]!.time >= this.patienceMs;
    const overdue = waited ? Math.min(...recent.map((turn) => turn.replicas)) : 0;
    let atWork = workers === undefined ? undefined : Math.max(...recent.map((turn) => turn.workers ?? 0));
    if (workers === undefined && overdue > 0 && recent.every(({ saturated }) => saturated)) {
      const slots = Math.max(...recent.map(({ running }) => running));
      const atMost = Math.round(slots / overdue);
      // Without a count of workers, too few slots are blamed on missing replicas as far as the concurrency was proved.
      const floor = Math.min(slots, this.#proved.concurrency);
      if (slots > 0) this.concurrency = Math.min(this.concurrency, Math.max(atMost, floor));
      atWork = Math.ceil(slots / this.concurrency);
    }
    const missing = Math.max(0, overdue - (atWork ?? overdue));
    this.#dead = Math.min(
      Math.max(this.#dead, Math.min(missing, this.#gone)),
      replicas - (workers ?? replicas),
    );
    // Replicas that are sized by too low a guess never fill up, so nothing would ever show it to be wrong.
    this.#calmSince = sighting.saturated && jobs.length > 0 ? Infinity : (this.#calmSince ?? time);
    const isTried =
      this.isGuess &&
      replicas >= TRIAL.replicas &&
      time - this.#calmSince >= TRIAL.patiences * this.patienceMs;
    return {
      concurrency: isTried ? 2 * this.concurrency : this.concurrency,
      readyReplicas: workers ?? (missing > 0 ? atWork : undefined),
      missing,
      dead: this.#dead,
    };
  }
}
