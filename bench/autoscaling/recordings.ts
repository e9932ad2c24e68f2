import { join } from 'node:path';
import { predictBacklog, RuntimeModel } from '../../src/index.js';
import { readFolder } from '../scheduling/csv.js';

export type Recording = { seconds: number; size?: number }[];

/** Two recordings open with runs of about 400 days. */
const LONGEST_REAL_RUN_SECONDS = 86_400;

/** Run times and sizes only: an autoscaler is not on the workers' machine, so it has no probes. */
export function readRecordings(data: string, folder: string): Recording[] {
  return readFolder(join(data, 'runs', folder)).map(({ rows }) =>
    rows
      .map((row) => ({ seconds: row.t_app!, size: row.size }))
      .filter(({ seconds }) => seconds > 0 && seconds < LONGEST_REAL_RUN_SECONDS),
  );
}

export const BACKLOGS = [
  { jobs: 1, replicas: 1 },
  { jobs: 10, replicas: 1 },
  { jobs: 10, replicas: 4 },
  { jobs: 50, replicas: 4 },
];
const EVERY_RUNS = 4;

/**
 * For each of `BACKLOGS`, the share of deadlines promised at 90 % that were met. At every fourth run of the second half of
 * a recording, a model that has learnt the earlier runs promises an end for the next ones, all on one host.
 */
export async function promisesKept(all: Recording): Promise<number[]> {
  const [from, to] = [Math.floor(all.length / 2), all.length];
  const tallies = BACKLOGS.map((shape) => ({ ...shape, made: 0, kept: 0 }));
  const model = new RuntimeModel();
  for (let origin = 0; origin < to; await model.learn(all[origin++]!)) {
    if (origin < from || origin % EVERY_RUNS !== 0) continue;
    for (const tally of tallies) {
      const { jobs, replicas } = tally;
      if (origin + jobs > to) continue;
      const runs = all.slice(origin, origin + jobs);
      const queued = runs.map(({ size }) => ({ prediction: model.predict({ size }) }));
      const promised = predictBacklog({ queued }, { replicas, replicasPerHost: replicas })!.quantile(0.9);
      const freeAt = Array.from({ length: replicas }, () => 0);
      for (const { seconds } of runs) freeAt[freeAt.indexOf(Math.min(...freeAt))]! += seconds;
      tally.made++;
      if (Math.max(...freeAt) <= promised) tally.kept++;
    }
  }
  return tallies.map(({ made, kept }) => kept / made);
}
