import type { RunningJob } from '../backlog.js';

/** A job might be cut if it has more than this chance of outlasting the time that a stopped replica gets. */
const NEGLIGIBLE_RISK = 0.001;

/** What stands in the way of a smaller pool. */
export interface Hold {
  /** How many running jobs might be cut if their replica were stopped now. */
  jobs: number;
  /** The replicas that they name. */
  keep: string[];
  /** The fewest replicas that cut none of them. */
  replicas: number;
}

/** Unless every job names its replica, any replica may be the one that is stopped, so one such job holds them all. */
export function holdOf(running: readonly RunningJob[], replicas: number, drainSeconds: number): Hold {
  const atRisk = running.filter((job) => chanceOfOutlasting(job, drainSeconds) > NEGLIGIBLE_RISK);
  const keep = [...new Set(atRisk.flatMap(({ replica }) => replica ?? []))];
  const canSpare = atRisk.length === 0 || running.every(({ replica }) => replica !== undefined);
  return { jobs: atRisk.length, keep, replicas: canSpare ? Math.min(keep.length, replicas) : replicas };
}

/** The chance that a job goes on for another `seconds`. */
function chanceOfOutlasting({ prediction, elapsedSeconds }: RunningJob, seconds: number): number {
  if (seconds === Infinity) return 0;
  // A job that has outlasted nearly all runs like it is one of which nothing is known.
  const stillRunning = prediction ? 1 - prediction.probabilityWithin(elapsedSeconds) : 0;
  if (!prediction || stillRunning < NEGLIGIBLE_RISK) return 1;
  return (1 - prediction.probabilityWithin(elapsedSeconds + seconds)) / stillRunning;
}
