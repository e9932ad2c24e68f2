// The runs of a batch end in the order of their length, which must not be taken for a trend.
import { expect, it } from 'vitest';
import { Random } from '../../src/core/random.js';
import { median } from '../../src/core/statistics.js';
import { RuntimeModel } from '../../src/model/index.js';

const SLOTS = 32;

/** Teaches batches of three rounds of runs, one for each of `levels`, and gives what the model says after the last. */
async function afterBatches(seed, levels, scatter) {
  const [model, random] = [new RuntimeModel(), new Random(7919 * seed)];
  const shifts = new Set();
  let now = 1.7e12;
  for (const level of levels) {
    const free = Array(SLOTS).fill(now);
    const runs = Array.from({ length: 3 * SLOTS }, () => {
      const [time, seconds] = [Math.min(...free), level * scatter(random)];
      free[free.indexOf(time)] += 1000 * seconds;
      return { time, seconds };
    });
    for (const run of runs.sort(
      (one, other) => one.time - other.time + 1000 * (one.seconds - other.seconds),
    )) {
      await model.learn(run);
      if (model.shift) shifts.add(model.shift.since);
    }
    now = Math.max(...free) + 5000;
  }
  return { shifts: shifts.size, ratio: model.predict({ time: now }).quantile(0.5) / levels.at(-1) };
}

const stragglers = (random) => Math.exp(0.1 * random.normal()) * (random.next() < 0.05 ? 6 : 1);
const wide = (random) => Math.exp(0.5 * random.normal());
const overSeeds = (levels, scatter) =>
  Promise.all([1, 2, 3, 4, 5].map((seed) => afterBatches(seed, levels, scatter)));

it.each([stragglers, wide])('sees no change in the last runs of a batch to end: %o', async (scatter) => {
  const results = await overSeeds([40, 40], scatter);
  expect(results.map(({ shifts }) => shifts)).toEqual([0, 0, 0, 0, 0]);
  expect(median(results.map(({ ratio }) => ratio))).toBeLessThan(1.3);
});

it('sees a whole batch that is slower', async () => {
  for (const { shifts, ratio } of await overSeeds([40, 40, 120], (random) => Math.exp(0.1 * random.normal())))
    expect({ shifts, isRight: Math.abs(ratio - 1) < 0.1 }).toEqual({ shifts: 1, isRight: true });
});
