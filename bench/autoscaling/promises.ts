import { predictBacklog, RuntimeModel } from '../../src/index.js';
import { type Recording, WARM_UP_RUNS } from './recordings.js';

export const BACKLOGS = [
  { jobs: 1, replicas: 1 },
  { jobs: 10, replicas: 1 },
  { jobs: 10, replicas: 4 },
  { jobs: 50, replicas: 4 },
];
const EVERY_RUNS = 4;

/**
 * For each of `BACKLOGS`, the share of deadlines promised at 90 % that were met. At every fourth run of one half of
 * a recording, a model that has learnt the earlier runs promises an end for the next ones, all on one host.
 */
export async function promisesKept(
  recording: Recording,
  half: 'first' | 'second',
  correlation?: number,
): Promise<number[]> {
  const { all } = recording;
  const middle = Math.floor(all.length / 2);
  const [from, to] = half === 'first' ? [WARM_UP_RUNS, middle] : [middle, all.length];
  const tallies = BACKLOGS.map((shape) => ({ ...shape, made: 0, kept: 0 }));
  const model = new RuntimeModel();
  for (let origin = 0; origin < to; await model.learn(all[origin++]!)) {
    if (origin < from || origin % EVERY_RUNS !== 0) continue;
    for (const tally of tallies) {
      const { jobs, replicas } = tally;
      if (origin + jobs > to) continue;
      const runs = all.slice(origin, origin + jobs);
      const queued = runs.map(({ size }) => ({ prediction: model.predict({ size }) }));
      const promised = predictBacklog(
        { queued },
        { replicas, replicasPerHost: replicas, correlation },
      )!.quantile(0.9);
      const freeAt = Array.from({ length: replicas }, () => 0);
      for (const { seconds } of runs) freeAt[freeAt.indexOf(Math.min(...freeAt))]! += seconds;
      tally.made++;
      if (Math.max(...freeAt) <= promised) tally.kept++;
    }
  }
  return tallies.map(({ made, kept }) => kept / made);
}
