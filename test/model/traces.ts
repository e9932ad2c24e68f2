import { Random } from '../../src/core/random.js';

/** `count` runs from `make(index, noise, random)`, where `noise(spread)` is a log-normal factor. */
export function trace(count, make, seed = 1) {
  const random = new Random(seed);
  const noise = (spread) => Math.exp(spread * random.normal());
  return Array.from({ length: count }, (_, index) => make(index, noise, random));
}

export function steady(count, spread = 0.05, seed = 1) {
  return trace(count, (_, noise) => ({ seconds: 10 * noise(spread) }), seed);
}

/** A job of 7 s of CPU and 3 s of disk, under loads that are drawn afresh for each run. */
export function contended(count, seed = 1) {
  return trace(
    count,
    (index, noise, random) => {
      const [cpu, disk] = [1 + 2 * random.next(), 1 + 2 * random.next()];
      const probe = {
        cpu: 0.03 * cpu * noise(0.02),
        memory: 0.04 * noise(0.1),
        disk: 0.01 * disk * noise(0.02),
      };
      return { time: index * 60_000, probe, seconds: (7 * cpu + 3 * disk) * noise(0.03) };
    },
    seed,
  );
}

export async function taught(learner, runs) {
  for (const run of runs) await learner.learn(run);
  return learner;
}

/** Mean relative error and coverage from run `from` on, predicting each run before it is learnt. */
export async function scored(learner, runs, from) {
  let [error, inside] = [0, 0];
  for (const [index, run] of runs.entries()) {
    if (index >= from) {
      const { seconds, low, high } = learner.predict(run);
      error += Math.abs(seconds / run.seconds - 1);
      inside += Number(low <= run.seconds && run.seconds <= high);
    }
    await learner.learn(run);
  }
  return { error: error / (runs.length - from), coverage: inside / (runs.length - from) };
}

export const throughJson = (value) => JSON.parse(JSON.stringify(value));
export const widthOf = ({ low, high }) => Math.log(high / low);
