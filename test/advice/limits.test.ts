import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { adviserOf, enforce, SCENARIOS } from '../../bench/limits/time-loop.js';
import { SHAPES, year } from '../../bench/limits/year-loop.js';
import { Forerun } from '../../src/index.js';
import { Needs } from '../../src/advice/limits/needs.js';
import { recommendLimits } from '../../src/advice/limits/recommend-limits.js';
import { addToLog, newRunLog } from '../../src/advice/limits/run-log.js';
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
const DAY = 86_400_000;

/** The estimator without a store or a model, which long loops would spend their time in. */
function jobOf(runs = []) {
  const log = newRunLog();
  const learn = (run) => addToLog(log, run);
  runs.forEach(learn);
  return {
    log,
    learn,
    ask: (conditions = {}, question = {}) => recommendLimits({ log }, conditions, question),
  };
}

describe('the default limit of a nightly job', () => {
  test.each([
    ['weekly peak', 4, 2],
    ['month end', 3, 3],
    ['empty spells', 0, 2.2],
    ['step down', 0, 3.5],
  ])('%s: at most %d runs are killed in 200 days, within %d times the need', async (shape, kills, slack) => {
    const { ask, learn } = jobOf();
    const policy = {
      limit: (time) => ask({ time }).seconds,
      learn: ({ time, used, killed }) => learn({ time, seconds: used, outcome: killed ? 'timeout' : 'ok' }),
    };
    const result = await year(policy, SHAPES[shape], 'seconds', 4, 200);
    expect(result.kills).toBeLessThanOrEqual(kills);
    expect(result.slack).toBeLessThan(slack);
  });

  test('covers a peak for a quarter of a year, however often the job runs, and then lets it go', () => {
    const { ask, learn, log } = jobOf([{ time: 0, seconds: 1000 }]);
    const until = (from, to) => {
      for (let step = 24 * from; step < 24 * to; step++) learn({ time: (step * DAY) / 24 + 1, seconds: 100 });
      return ask({ time: to * DAY }).seconds;
    };
    expect(until(0, 95)).toBeGreaterThan(1000);
    expect(until(95, 125)).toBeLessThan(150);
    expect(log.runs.length).toBeLessThan(500);
  });
});

test('a step up that comes with a new schedule is not taken for a daily peak', () => {
  const nightly = Array.from({ length: 40 }, (_, day) => ({ time: day * DAY, seconds: 100 }));
  const atNoon = [40, 41, 42, 43].map((day) => ({ time: (day + 0.5) * DAY, seconds: 400 }));
  expect(jobOf([...nightly, ...atNoon]).ask({ time: 43.75 * DAY }).seconds).toBeGreaterThan(400);
});

test('each of 200 commands that has run once gets its own memory', () => {
  const needOf = (index) => GiB * 50 ** (((index * 37) % 200) / 200);
  const runOf = (index) => ({
    seconds: 1,
    labels: { command: `c${index}` },
    usage: { peakMemory: needOf(index) },
  });
  const needs = new Needs(jobOf(Array.from({ length: 200 }, (_, index) => runOf(index))).log);
  for (let index = 0; index < 200; index += 7)
    expect(needs.memory(runOf(index)).amount / needOf(index)).toSatisfy((ratio) => ratio > 1 && ratio < 1.35);
});

test('a kind with few runs is expected to have peaks like those of the other kinds', () => {
  const often = Array.from({ length: 60 }, (_, index) => ({
    seconds: index % 11 === 5 ? 300 : 100,
    labels: { kind: 'often' },
  }));
  const labels = { kind: 'seldom' };
  expect(jobOf([...often, ...times(6, { seconds: 2000, labels })]).ask({ labels }).seconds).toBeGreaterThan(
    5900,
  );
});

test('a label that names each run neither hides the peaks nor raises the limit', () => {
  const runs = Array.from({ length: 60 }, (_, index) => ({
    seconds: index % 9 === 4 ? 500 : 100,
    labels: { commit: `c${index}` },
  }));
  expect(jobOf(runs).ask({ labels: { commit: 'new' } }).seconds).toSatisfy(
    (seconds) => seconds > 500 && seconds < 700,
  );
});

test('a limit is finite and never falls as confidence rises', () => {
  const run = fc.record({
    seconds: fc.double({ min: 1e-3, max: 1e7, noNaN: true }),
    outcome: fc.constantFrom('ok', 'ok', 'ok', 'failed', 'timeout'),
    size: fc.option(fc.nat(), { nil: undefined }),
  });
  const confidence = fc.double({ min: 0.01, max: 0.9999, noNaN: true });
  fc.assert(
    fc.property(
      fc.array(run, { maxLength: 60, size: 'max' }),
      fc.nat(),
      confidence,
      confidence,
      (runs, size, ...both) => {
        const { ask } = jobOf([{ seconds: 1 }, ...runs]);
        const [low, high] = both
          .sort((a, b) => a - b)
          .map((confidence) => ask({ size }, { confidence }).seconds);
        return Number.isFinite(high) && low <= high;
      },
    ),
    { seed: 1, numRuns: 60 },
  );
});

describe('a time limit at confidence 0.95, enforced for 400 runs', () => {
  test.each([
    ['step 8×', { noise: 0.1, storeLimit: true }],
    ['growth 1 %', { noise: 0.15, passAfter: true }],
    ['hangs 1 in 50', { noise: 0.1 }],
  ])('ends at most 8 in 100 and stays within 1.5×: %s, %j', async (name, options) => {
    const { forerun } = await open();
    const result = await enforce(adviserOf(forerun, 'job', 0.95), SCENARIOS[name], { seed: 11, ...options });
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

  test('a job that computes only to start is not taken to hang when it waits longer', async () => {
    const forerun = await Forerun.open({ store: ':memory:', probe: false });
    for (let run = 0; run < 5; run++)
      await forerun.record('job', { seconds: 3, usage: { cpuSeconds: 0.15 } });
    await forerun.record('job', { seconds: 60, outcome: 'timeout', usage: { cpuSeconds: 0.15 } });
    expect((await forerun.recommend('job')).seconds).toBeGreaterThan(120);
  });

  test('one hang under a far longer limit raises nothing', async () => {
    const forerun = await knowing([...times(30, { seconds: 100 }), { seconds: 86_400, outcome: 'timeout' }]);
    expect((await forerun.recommend('job')).seconds).toBeLessThan(150);
  });

  test('hangs in a row raise neither the limit nor the prediction', async () => {
    const hang = { seconds: 125, outcome: 'timeout', usage: { cpuSeconds: 2 } };
    const forerun = await knowing(times(30, USUAL));
    const { seconds } = await forerun.recommend('job');
    for (const run of times(8, hang)) await forerun.record('job', run);
    expect((await forerun.recommend('job')).seconds).toBe(seconds);
    expect((await forerun.predict('job')).high).toBeLessThan(110);
  });

  test('one that used hardly any CPU raises nothing, and one that worked stays open', () => {
    const after = (cpuSeconds) =>
      jobOf([
        ...times(30, USUAL),
        { seconds: 200, outcome: 'timeout', usage: { cpuSeconds } },
        ...times(10, USUAL),
      ]).ask().seconds;
    expect(after(2)).toBe(jobOf(times(40, USUAL)).ask().seconds);
    expect(after(700)).toBeGreaterThan(400);
  });

  test('a failure just under the limit counts as one, and an earlier failure does not', () => {
    const after = (seconds) =>
      jobOf([...times(30, { seconds: 100 }), { seconds, limitSeconds: 300, outcome: 'failed' }]).ask()
        .seconds;
    expect(after(295)).toBeGreaterThan(590);
    expect(after(200)).toSatisfy((seconds) => seconds > 200 && seconds < 300);
    expect(after(5)).toBeLessThan(150);
  });

  test('a job that has only timed out gets twice as long, up to limitSeconds', async () => {
    const forerun = await knowing([{ seconds: 60, outcome: 'timeout' }]);
    expect((await forerun.recommend('job')).seconds).toSatisfy((seconds) => seconds >= 120 && seconds < 150);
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
  ])('kills at most 3 of 200 runs and stays within 1.35×: %s', (_, factor) => {
    const random = new Random(6);
    const { ask, learn } = jobOf();
    const ratios = [];
    for (let index = 0; index < 200; index++) {
      const size = 1 + 9 * random.next();
      const needed = Math.round(GiB * factor(index, size) * Math.exp(0.05 * random.normal()));
      const { memory = needed } = ask({ size });
      const outOfMemory = needed > memory;
      const usage = { peakMemory: Math.min(needed, memory), outOfMemory };
      learn({ size, seconds: 10, outcome: outOfMemory ? 'killed' : 'ok', usage });
      ratios.push(memory / needed);
    }
    expect(ratios.filter((ratio) => ratio < 1).length).toBeLessThanOrEqual(3);
    expect(mean(ratios)).toBeLessThan(1.35);
  });

  test('learns from a run that was lost near its limit, or killed where we would have set one', () => {
    const after = (usage) =>
      jobOf([...times(30, USUAL), { seconds: 50, outcome: 'killed', usage }]).ask().memory / GiB;
    expect(after({ peakMemory: 1.9 * GiB, memoryLimit: 2 * GiB })).toBeGreaterThan(3.8);
    expect(after({ peakMemory: 1.08 * GiB })).toBeGreaterThan(2);
    expect(after({ peakMemory: GiB })).toBeLessThan(1.2);
  });

  test('is not driven up by file cache, which fills any request', () => {
    const { ask, learn } = jobOf();
    for (let run = 0; run < 50; run++) {
      const { memory: memoryLimit = 10 * GiB } = ask();
      learn({ seconds: 600, usage: { peakMemory: (0.96 + (run % 4) / 100) * memoryLimit, memoryLimit } });
    }
    expect(ask().memory).toBe(10 * GiB);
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

test('cores do not spiral down for a job with a serial part', () => {
  const { ask, learn } = jobOf();
  const asked = [];
  for (let index = 0; index < 100; index++) {
    const { cores = 16 } = ask();
    learn({ seconds: 10 + 90 / cores, usage: { cpuSeconds: 100 } });
    asked.push(cores);
  }
  expect(new Set(asked.slice(1))).toEqual(new Set([7]));
});

test('cores come down for a job that has come to use half of them', () => {
  const on = (cores) => ({ seconds: 100, usage: { cpuSeconds: 100 * cores } });
  expect(jobOf([...times(50, on(16)), ...times(40, on(8))]).ask().cores).toBe(8);
});

test.each([{}, { cores: 8 }])('the time fits the cores that are advised: %j', (given) => {
  // Ten minutes alone, and an hour of work that eight cores shared.
  const { seconds, cores } = jobOf(times(20, { seconds: 1050, usage: { cpuSeconds: 4200, ...given } })).ask();
  expect(seconds / (600 + 3600 / cores)).toSatisfy((ratio) => ratio > 1.1 && ratio < 1.4);
});

test('a job of many tasks gets cores for one, and memory per core if it asked so', () => {
  const usage = { cpuSeconds: 6300, tasks: 64, nodes: 2, peakMemory: 32 * GiB, memoryPerCore: true };
  const { cores, memory, memoryPerCore } = jobOf(times(9, { seconds: 100, usage })).ask();
  expect([cores, Math.round((32 * memoryPerCore) / memory)]).toEqual([1, 1]);
});

describe('recommend', () => {
  test('lends a new job the memory and cores of those that share a label, and says so', async () => {
    const { forerun } = await open();
    for (const run of times(5, { ...USUAL, labels: { tool: 'bwa' } })) await forerun.record('old', run);
    await forerun.record('other', { seconds: 5, labels: { tool: 'star' }, usage: { peakMemory: 30 * GiB } });
    expect(await forerun.recommend('new', { labels: { tool: 'bwa' } })).toMatchObject({
      memory: expect.toSatisfy((bytes) => bytes > GiB && bytes < 2 * GiB),
      cores: 4,
      reason: expect.stringContaining('a guess from 5 runs of other jobs'),
    });
  });

  test('names a share of runs only where there are enough to show it', () => {
    const reason = (count) => jobOf(times(count, USUAL)).ask({}, { confidence: 0.9 }).reason;
    expect(reason(1)).not.toContain('%');
    expect(reason(20)).toContain('enough for 90 % of runs, going by 20 runs');
  });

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
