import type { RunningJob } from '../backlog.js';

/** A job might be cut if it has more than this chance of outlasting the time that a stopped replica gets. */
const NEGLIGIBLE_RISK = 0.0003;
/** Nothing is known of a job that has outlasted all but this share of the runs like it. */
const UNLIKE_OTHERS = 0.001;

/** What stands in the way of a smaller pool. */
interface Hold {
  /** How many running jobs might be cut if their replica were stopped now. */
  jobs: number;
  /** The replicas that they name. */
  keep: string[];
  /** The fewest replicas that cut none of them. */
  replicas: number;
}

/** Unless every job names its replica, any replica may be the one that is stopped, so one such job holds them all. */
export function holdOf(running: readonly RunningJob[], replicas: number, drainSeconds: number): Hold {
  const atRisk = running.filter((job) => mightOutlast(job, drainSeconds));
  const keep = [...new Set(atRisk.flatMap(({ replica }) => replica ?? []))];
  const canSpare = atRisk.length === 0 || running.every(({ replica }) => replica !== undefined);
  return { jobs: atRisk.length, keep, replicas: canSpare ? Math.min(keep.length, replicas) : replicas };
}

/**
 * Whether a job might go on for another `seconds`. That a long job is nearly done is not relied on: on recorded
 * requests, a quarter of those that seemed sure to end in time did not.
 */
function mightOutlast({ prediction, elapsedSeconds }: RunningJob, seconds: number): boolean {
  if (seconds === Infinity) return false;
  if (!prediction || prediction.high > seconds) return true;
  const stillRunning = 1 - prediction.probabilityWithin(elapsedSeconds);
  const runningThen = 1 - prediction.probabilityWithin(elapsedSeconds + seconds);
  return stillRunning < UNLIKE_OTHERS || runningThen > NEGLIGIBLE_RISK * stillRunning;
}

/** Damps a number of replicas as the Kubernetes Horizontal Pod Autoscaler does. */
export class Stabilizer {
  /** Falling in replicas, so the first is the highest of the window. */
  #recent: { time: number; replicas: number }[] | undefined;

  constructor(
    private readonly tolerance: number,
    private readonly windowSeconds: number,
  ) {}

  /** Ignores a change within the tolerance, and scales down only to the highest wish of the window. */
  next(time: number, current: number, needed: number): number {
    const wish = Math.abs(needed - current) <= this.tolerance * current ? current : needed;
    // What is running at first sight counts as a wish, so that a restart does not scale down at once.
    const earlier = this.#recent ?? [{ time, replicas: current }];
    this.#recent = earlier.filter(
      (past) => past.time > time - 1000 * this.windowSeconds && past.replicas > wish,
    );
    this.#recent.push({ time, replicas: wish });
    return Math.max(wish, Math.min(current, this.#recent[0]!.replicas));
  }
}
