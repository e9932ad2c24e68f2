import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { adviserOf, enforce, quantileAdviserOf, SCENARIOS } from '../../bench/limits/time-loop.js';
import { Random } from '../../src/core/random.js';
import { mean } from '../../src/core/statistics.js';
import { open } from '../jobs/support.js';

const MiB = 2 ** 20;
const GiB = 2 ** 30;
const USUAL = { seconds: 100, usage: { peakMemory: GiB, cpuSeconds: 380 } };

async function knowing(runs) {
  const { forerun } = await open();
  for (const run of runs) await forerun.record('job', run);
  return forerun;
}
const times = (count, run) => Array(count).fill(run);

describe('a time limit at confidence 0.95, enforced for 400 runs', () => {
  test.each([
    ['steady', { noise: 0.15, storeLimit: true }, adviserOf],
    ['step 1.3×', { noise: 0.03 }, adviserOf],
    ['step 8×', { noise: 0.1, storeLimit: true }, adviserOf],
    ['growth 1 %', { noise: 0.15, passAfter: true }, adviserOf],
    ['hangs 1 in 50', { noise: 0.1, passAfter: true }, adviserOf],
    ['step 1.3×', { noise: 0.05 }, quantileAdviserOf],
  ])('ends at most 8 in 100 and stays within 1.5×: %s, %j', async (name, options, adviser) => {
    const { forerun } = await open();
    const result = await enforce(adviser(forerun, 'job', 0.95), SCENARIOS[name], { seed: 11, ...options });
    expect(result.timeouts).toBeLessThanOrEqual(0.08);
    expect(result.meanLimit).toBeLessThan(1.5);
  });
});

describe('timeouts', () => {
  test("a rare kind of run gets more time although others' successes come between", async () => {
    const [quick, slow] = [{ codec: 'lz4' }, { codec: 'xz' }];
    const forerun = await knowing(times(30, { seconds: 100, labels: quick }));
    let timeouts = 0;
    for (let round = 0; round < 12; round++) {
      const { seconds } = await forerun.recommend('job', { labels: slow });
      if (seconds < 5000) timeouts++;
      await forerun.record('job', {
        labels: slow,
        seconds: Math.min(seconds, 5000),
        outcome: seconds < 5000 ? 'timeout' : 'ok',
      });
      for (const run of times(10, { seconds: 100, labels: quick })) await forerun.record('job', run);
    }
    expect(timeouts).toBeLessThanOrEqual(7);
    expect((await forerun.recommend('job', { labels: quick })).seconds).toBeLessThan(150);
  });

  test('one hang under a far longer limit raises nothing', async () => {
    const forerun = await knowing([...times(30, USUAL), { seconds: 86_400, outcome: 'timeout' }]);
    expect((await forerun.recommend('job')).seconds).toBeLessThan(150);
  });

  test('a job that has only timed out gets twice as long, up to limitSeconds', async () => {
    const forerun = await knowing([{ seconds: 60, outcome: 'timeout' }]);
    expect((await forerun.recommend('job')).seconds).toBe(120);
    expect(await forerun.recommend('job', { limitSeconds: 90 })).toMatchObject({
      seconds: 90,
      reason: expect.stringContaining('the most allowed'),
    });
  });
});

describe('an enforced memory limit', () => {
  test.each([
    ['steady', () => 1],
    ['a step of 3×', (index) => (index < 100 ? 1 : 3)],
    ['growth of 1 % a run', (index) => 1.01 ** index],
    ['in proportion to size', (_, size) => size],
  ])('kills at most 9 of 300 runs and stays within 1.35×: %s', async (_, factor) => {
    const random = new Random(5);
    const { forerun } = await open();
    const ratios = [];
    for (let index = 0; index < 300; index++) {
      const size = 1 + 9 * random.next();
      const needed = Math.round(GiB * factor(index, size) * Math.exp(0.05 * random.normal()));
      const { memory = needed } = await forerun.recommend('job', { size });
      const outOfMemory = needed > memory;
      const usage = { peakMemory: Math.min(needed, memory), outOfMemory };
      await forerun.record('job', { size, seconds: 10, outcome: outOfMemory ? 'killed' : 'ok', usage });
      ratios.push(memory / needed);
    }
    expect(ratios.filter((ratio) => ratio < 1).length).toBeLessThanOrEqual(9);
    expect(mean(ratios)).toBeLessThan(1.35);
  });

  test('one large run among small ones is not extrapolated to many times itself', async () => {
    const runs = [20 * GiB, ...times(5, 100 * MiB)].map((peakMemory) => ({
      seconds: 1,
      usage: { peakMemory },
    }));
    const { memory } = await (await knowing(runs)).recommend('job');
    expect(memory).toSatisfy((bytes) => bytes > 20 * GiB && bytes < 60 * GiB);
  });
});

test('cores do not spiral down for a job with a serial part', async () => {
  const { forerun } = await open();
  const asked = [];
  for (let index = 0; index < 100; index++) {
    const { cores = 16 } = await forerun.recommend('job');
    await forerun.record('job', { seconds: 10 + 90 / cores, usage: { cpuSeconds: 100 } });
    asked.push(cores);
  }
  expect(new Set(asked.slice(1))).toEqual(new Set([7]));
});

describe('recommend', () => {
  test('leaves out what is unknown', async () => {
    expect(Object.keys(await (await knowing([])).recommend('job'))).toEqual(['reason']);
    expect(Object.keys(await (await knowing([{ seconds: 5 }])).recommend('job'))).toEqual([
      'seconds',
      'reason',
    ]);
  });

  test('after a failed attempt, raises only what ran out', async () => {
    const forerun = await knowing(times(30, USUAL));
    const ask = async (after) => ({ ...(await forerun.recommend('job', { after })), reason: undefined });
    const usual = await ask();
    expect(usual).toMatchObject({ cores: 4, memory: expect.toSatisfy((bytes) => bytes % MiB === 0) });
    expect(await ask({ outcome: 'timeout', seconds: usual.seconds })).toEqual({
      ...usual,
      seconds: 2 * usual.seconds,
    });
    const usage = { peakMemory: usual.memory, outOfMemory: true };
    expect(await ask({ outcome: 'killed', seconds: 20, usage })).toEqual({
      ...usual,
      memory: 2 * usual.memory,
    });
    expect(await ask({ outcome: 'failed', seconds: 20 })).toEqual(usual);
  });

  test.each([
    [{ confidence: 95 }, /confidence/],
    [{ confidence: 1 }, /confidence/],
    [{ after: { outcome: 'oom' } }, /after\.outcome/],
  ])('refuses %j', async (options, message) => {
    await expect((await knowing([USUAL])).recommend('job', options)).rejects.toThrow(message);
  });
});
