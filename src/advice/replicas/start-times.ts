/** Steps that divide a minute, so that a cron job falls at the same point of a step each time. */
const TURN_SECONDS = [1, 2, 5, 10];
export const TURNS_PER_DEADLINE = 10;

/** How often to ask for advice, where jobs have this deadline. */
export function turnSecondsFor(withinSeconds: number): number {
  return TURN_SECONDS.findLast((seconds) => seconds <= withinSeconds / TURNS_PER_DEADLINE) ?? 1;
}

/** Works out, from the pool's sizes so far, how long each replica that is starting has still to go. */
export class StartTimes {
  readonly #startupSeconds: number;
  /** Replicas that were added lately, oldest first: those below `upTo` are ready at `readyAt`. */
  #added: { upTo: number; readyAt: number }[] = [];
  #last: { time: number; replicas: number } | undefined;
  #settled = 0;
  /** The time between the last two calls of `see`. */
  #intervalSeconds = 0;

  constructor(startupSeconds: number) {
    this.#startupSeconds = startupSeconds;
  }

  /** The time between calls, for a call at `time`. 0 at the first. */
  intervalAt(time: number): number {
    return this.#last && time > this.#last.time ? (time - this.#last.time) / 1000 : this.#intervalSeconds;
  }

  /** A rise since the last call is taken to have followed at once on the advice that was given then. */
  see(time: number, replicas: number): void {
    const last = this.#last ?? { time, replicas: (this.#settled = replicas) };
    this.#intervalSeconds = this.intervalAt(time);
    if (replicas > last.replicas)
      this.#added.push({ upTo: replicas, readyAt: last.time + 1000 * this.#startupSeconds });
    // A pool that shrinks loses its newest replicas.
    for (const added of this.#added) added.upTo = Math.min(added.upTo, replicas);
    const settled = this.#added.findLast(({ readyAt }) => readyAt <= time)?.upTo ?? this.#settled;
    this.#settled = Math.min(settled, replicas);
    this.#added = this.#added.filter(({ readyAt }) => readyAt > time);
    this.#last = { time, replicas };
  }

  /** The seconds until a replica takes jobs, counting from 0. Those beyond the pool would be started now. */
  readyIn(replica: number, readyReplicas = this.#settled): number {
    const { time, replicas } = this.#last!;
    if (replica < readyReplicas) return 0;
    if (replica >= replicas) return this.#startupSeconds;
    // One that is overdue is expected by the next call.
    if (replica < this.#settled) return Math.min(this.#intervalSeconds || Infinity, this.#startupSeconds);
    const { readyAt } = this.#added.find(({ upTo }) => replica < upTo)!;
    return Math.min((readyAt - time) / 1000, this.#startupSeconds);
  }
}
