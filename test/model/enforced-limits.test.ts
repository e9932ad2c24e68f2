import { describe, expect, it } from 'vitest';
import { Random } from '../../src/core/random.js';
import { median } from '../../src/core/statistics.js';
import { RuntimeModel } from '../../src/model/index.js';
import { steady, taught, throughJson } from './traces.js';

const modelOf = (runs) => taught(new RuntimeModel(), runs);
const timeouts = (count, seconds) => Array(count).fill({ seconds, outcome: 'timeout' });

/** 400 runs, each ended at its own predicted 95 % quantile. `usual(index)` is the job's time, before noise. */
async function enforced(usual, { hangs = 0, hosts = 1 } = {}) {
  const random = new Random(1);
  let model = new RuntimeModel();
  let ended = 0;
  const limits = [];
  for (let index = -20; index < 400; index++) {
    if (index % 37 === 0) model = RuntimeModel.fromJSON(throughJson(model));
    const run = {
      host: `h${random.below(hosts)}`,
      seconds: usual(Math.max(index, 0)) * Math.exp(0.05 * random.normal()),
    };
    const limit = index < 0 ? Infinity : model.predict(run).quantile(0.95);
    if (index >= 0) limits.push(limit / usual(index));
    const timedOut = index >= 0 && (run.seconds > limit || random.next() < hangs);
    ended += Number(timedOut);
    await model.learn(timedOut ? { ...run, seconds: limit, outcome: 'timeout' } : run);
  }
  return { lost: ended / 400, limits };
}

describe('a limit of quantile(0.95) that is enforced and fed back', () => {
  it.each([
    ['a steady job', () => 100, {}],
    ['a step of 1.3 times', (index) => (index < 100 ? 100 : 130), {}],
    ['a step of 8 times', (index) => (index < 100 ? 100 : 800), {}],
    ['a step of 8 times on five hosts', (index) => (index < 100 ? 100 : 800), { hosts: 5 }],
    ['growth of 1 % a run', (index) => 100 * 1.01 ** index, {}],
  ])('ends at most 8 runs in 100 of %s', async (_, usual, options) => {
    const { lost, limits } = await enforced(usual, options);
    expect(lost).toBeLessThanOrEqual(0.08);
    expect(median(limits.slice(-100))).toBeLessThan(1.25);
  });

  it('is not inflated by one run in 50 that hangs', async () => {
    const { lost, limits } = await enforced(() => 100, { hangs: 0.02 });
    expect(lost).toBeLessThanOrEqual(0.08);
    expect(Math.max(...limits)).toBeLessThan(1.5);
  });
});

describe('timeouts under a fixed limit', () => {
  it('predicts well above the limit after ten in a row, and counts only finished runs', async () => {
    const model = await modelOf([...steady(20, 0.02), ...timeouts(10, 12)]);
    expect(model.predict()).toSatisfy(
      ({ low, high, runs }) => low > 12 && high > 24 && high < 48 && runs === 20,
    );
  });

  it('takes the first run to finish after them as the new level', async () => {
    const { seconds, high } = (await modelOf([...steady(60), ...timeouts(4, 12), { seconds: 80 }])).predict();
    expect([seconds > 70, high < 120]).toEqual([true, true]);
  });

  it('hardly moves for a hang that ran for a day', async () => {
    const { seconds, high } = (await modelOf([...steady(30), ...timeouts(1, 86_400)])).predict();
    expect([seconds < 10.5, high < 13]).toEqual([true, true]);
  });

  it('finds the median of a job whose limit cuts off its slower half', async () => {
    const runs = steady(400, 0.3).map((run) => (run.seconds > 10 ? timeouts(1, 10)[0] : run));
    const model = await modelOf(runs.slice(0, runs.findLastIndex(({ outcome }) => !outcome) + 1));
    expect(model.predict().quantile(0.5) / 10).toBeCloseTo(1, 0.6);
  });

  it('learns nothing from a run that was ended early, or before any has finished', async () => {
    const model = await modelOf(steady(30));
    const before = model.toJSON();
    expect((await taught(model, [...timeouts(5, 1), ...timeouts(1, 0)])).toJSON()).toEqual(before);
    expect((await modelOf(timeouts(3, 60))).predict()).toBeUndefined();
  });
});
