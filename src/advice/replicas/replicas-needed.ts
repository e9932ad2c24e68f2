import { clamp, quantile } from '../../core/statistics.js';
import type { BacklogPlayer, Fleet } from '../play-backlog.js';

/** A deadline that no fleet can meet gives way to the soonest end that is possible, plus this share. */
const HOPELESS_SLACK = 0.1;
const LONG_PRECISION = 0.01;

/** The chance that a backlog meets its deadlines, as a function of the number of replicas. */
export class DeadlineOdds {
  /** The entries of the queue that have a deadline, and as -1 the whole backlog if it has one. */
  readonly #entries: number[];
  readonly #deadlines: number[];
  readonly #plays = new Map<number, number[][]>();

  constructor(
    readonly player: BacklogPlayer,
    private readonly fleet: Omit<Fleet, 'replicas'>,
    deadlineSeconds = Infinity,
  ) {
    const deadlineOf = (entry: number): number =>
      player.work.queued[entry]?.deadlineSeconds ?? deadlineSeconds;
    this.#entries = [-1, ...player.work.queued.keys()].filter((entry) => deadlineOf(entry) < Infinity);
    this.#deadlines = this.#entries.map(deadlineOf);
  }

  /** The chance of the deadline that is least likely to be met. */
  probability(replicas: number, deadlines = this.#deadlines): number {
    if (this.player.work.jobs === 0) return 1;
    if (replicas === 0) return 0;
    return this.#endsWith(replicas)
      .map((ends, index) => ends.filter((end) => end <= deadlines[index]!).length / ends.length)
      .reduce((least, chance) => Math.min(least, chance), 1);
  }

  /**
   * The fewest replicas from `least` to `most` that reach `confidence`. Where a deadline is out of reach, they come
   * close to what `most` can do. One job that is late in any case is worth no replicas, so it may wait as long as
   * those that can still be in time.
   */
  fewest(least: number, most: number, confidence: number): number {
    if (least >= most || this.probability(least) >= confidence) return least;
    const soonest = this.#endsWith(most).map((ends) => quantile(ends, confidence));
    const longestWait = soonest.reduce(
      (most, end, index) => Math.max(most, this.#deadlines[index]! - end),
      0,
    );
    const deadlines = soonest.map((end, index) => {
      const deadline = this.#deadlines[index]!;
      return end > deadline ? Math.max(end * (1 + HOPELESS_SLACK), end + longestWait) : deadline;
    });
    // Doubling before bisecting keeps most plays small when the limit is far above the need.
    let tooFew = least - 1;
    let enough = most;
    // A long backlog needs at least its work over its last deadline, and its plays are too coarse for the last percent.
    const { isLong, workSeconds } = this.player;
    const last = deadlines.reduce((latest, one) => Math.max(latest, one), 0);
    let guess = isLong ? Math.floor(workSeconds / (last * this.fleet.concurrency)) || 0 : 0;
    for (; enough - tooFew > Math.max(1, isLong ? LONG_PRECISION * enough : 0); guess = 0) {
      const next = guess || Math.min(2 * tooFew, (tooFew + enough) >>> 1);
      const replicas = clamp(next, tooFew + 1, enough - 1);
      if (this.probability(replicas, deadlines) >= confidence) enough = replicas;
      else tooFew = replicas;
    }
    return enough;
  }

  /** For each deadline, the end in every play. */
  #endsWith(replicas: number): number[][] {
    const known = this.#plays.get(replicas);
    if (known) return known;
    const ends = this.#deadlines.map((): number[] => []);
    this.player.play({ ...this.fleet, replicas }, (end, entryEnds) =>
      this.#entries.forEach((entry, index) => ends[index]!.push(entry < 0 ? end : entryEnds[entry]!)),
    );
    this.#plays.set(replicas, ends);
    return ends;
  }
}
