import fc from 'fast-check';
import { expect, it } from 'vitest';
import { predictBacklog, Prediction, RuntimeModel } from '../../src/index.js';
import { Random } from '../../src/core/random.js';
import { around } from './predictions.js';

const alike = (prediction, count) => ({ queued: [{ prediction, count }] });

it('works in whole jobs', () => {
  expect(predictBacklog(alike(around(10), 10), { replicas: 3 }).seconds).toBeCloseTo(40, 1);
  expect(predictBacklog(alike(around(10), 10), { replicas: 5, concurrency: 2 }).seconds).toBeCloseTo(10, 1);
});

it('gives one job its own distribution', () => {
  const prediction = around(10, 0.2);
  const forecast = predictBacklog(alike(prediction, 1), { replicas: 4 });
  for (const q of [0.1, 0.5, 0.9])
    expect(prediction.probabilityWithin(forecast.quantile(q))).toBeCloseTo(q, 1);
});

it('adds up means, not medians', () => {
  const skewed = around(10, 0.4);
  const forecast = predictBacklog(alike(skewed, 1_000_000), { replicas: 10, correlation: 0 });
  expect(skewed.mean).toBeGreaterThan(12);
  expect(forecast.workSeconds).toBeCloseTo(1e6 * skewed.mean);
  expect(forecast.mean / (1e5 * skewed.mean)).toBeCloseTo(1, 1);
});

it('does not average out what slows down together', () => {
  const width = (options) => {
    const { low, high } = predictBacklog(alike(around(10, 0.2), 2000), { replicas: 8, ...options });
    return high - low;
  };
  expect(width({})).toBeGreaterThan(5 * width({ correlation: 0 }));
  expect(width({ replicasPerHost: 8 })).toBeGreaterThan(1.2 * width({}));
});

it('keeps a 90 % promise on independent jobs about 90 % of the time', () => {
  const prediction = around(10, 0.25);
  const promised = predictBacklog(alike(prediction, 60), { replicas: 4, correlation: 0 }).quantile(0.9);
  const random = new Random(1);
  let kept = 0;
  for (let trial = 0; trial < 1000; trial++) {
    const free = [0, 0, 0, 0];
    for (let job = 0; job < 60; job++)
      free[free.indexOf(Math.min(...free))] += prediction.quantile(random.next());
    if (Math.max(...free) <= promised) kept++;
  }
  expect(kept).toBeGreaterThan(820);
  expect(kept).toBeLessThan(950);
});

it('counts what is left of running jobs, even beyond the replicas', () => {
  const running = [70, 10].map((elapsedSeconds) => ({ prediction: around(100), elapsedSeconds }));
  const forecast = predictBacklog({ ...alike(around(5), 2), running });
  expect(forecast.workSeconds).toBeCloseTo(130, 0);
  expect(forecast.seconds).toBeCloseTo(90, 0);
});

it('never takes unknown jobs for no work', () => {
  expect(predictBacklog(alike(undefined, 3))).toBeUndefined();
  const queued = [
    { prediction: undefined, count: 3 },
    { prediction: around(1) },
    { prediction: around(10), count: 2 },
  ];
  expect(predictBacklog({ queued })).toMatchObject({ jobs: 6, unknownJobs: 3, workSeconds: 51 });
});

it('times a paused queue from when it resumes', () => {
  expect(predictBacklog({ ...alike(around(10), 4), maxRunning: 0 }, { replicas: 2 }).seconds).toBeCloseTo(
    20,
    1,
  );
});

it('is done at once with an empty backlog', () => {
  const forecast = predictBacklog(alike(undefined, 0));
  expect([forecast.jobs, forecast.high, forecast.probabilityWithin(0)]).toEqual([0, 0, 1]);
});

it('stays within the bounds of list scheduling', () => {
  const entry = fc.record({
    seconds: fc.integer({ min: 1, max: 500 }),
    count: fc.integer({ min: 1, max: 300 }),
  });
  fc.assert(
    fc.property(
      fc.array(entry, { minLength: 1, maxLength: 5 }),
      fc.integer({ min: 1, max: 20 }),
      (entries, replicas) => {
        const queued = entries.map(({ seconds, count }) => ({ prediction: around(seconds), count }));
        const { seconds, workSeconds } = predictBacklog({ queued }, { replicas });
        const longest = Math.max(...entries.map((job) => job.seconds));
        expect(seconds).toBeGreaterThan(0.99 * Math.max(longest, workSeconds / replicas));
        expect(seconds).toBeLessThan(1.01 * (workSeconds / replicas + longest));
      },
    ),
    { numRuns: 50 },
  );
});

it.each([
  [{ queued: [{ prediction: { mean: 1 } }] }, {}, 'prediction must be a Prediction'],
  [alike(around(1), -1), {}, 'count'],
  [alike(around(1), 1), { replicas: 0 }, 'replicas'],
  [{}, {}, 'queued must be an array'],
])('names what is wrong with bad input %#', (backlog, options, text) => {
  expect(() => predictBacklog(backlog, options)).toThrow(text);
});

it('expects the neighbours back in a long backlog, but not for the next job', async () => {
  const random = new Random(1);
  const model = new RuntimeModel();
  // Spells of 15 runs at 10 s and at 30 s, ending well into a quiet one.
  for (let run = 0; run < 132; run++)
    await model.learn({ seconds: (run % 30 < 15 ? 10 : 30) * Math.exp(0.02 * random.normal()) });
  const prediction = Prediction.fromJSON(JSON.parse(JSON.stringify(model.predict())));
  expect(predictBacklog(alike(prediction, 1)).seconds).toBeLessThan(13);
  const long = predictBacklog(alike(prediction, 300));
  expect(long.workSeconds / 300).toBeCloseTo(20, -0.5);
  expect(Math.abs(long.mean / long.workSeconds - 1)).toBeLessThan(0.1);
  expect(long.quantile(0.9)).toBeGreaterThan(300 * 25);
});

it('does not expect a lasting step to be undone', async () => {
  const random = new Random(1);
  const model = new RuntimeModel();
  for (let run = 0; run < 100; run++)
    await model.learn({ seconds: (run < 80 ? 30 : 10) * Math.exp(0.02 * random.normal()) });
  expect(predictBacklog(alike(model.predict(), 300)).seconds / 300).toBeCloseTo(10, -0.5);
});
