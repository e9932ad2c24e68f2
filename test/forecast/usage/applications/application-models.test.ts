import { expect, it } from 'vitest';
import { ApplicationModels } from '../../../../src/forecast/usage/index.js';
import { onThisThread, phased, series } from '../../../support/usage-series.js';

/** With this horizon the first trial comes at 180 samples. */
function create(options = {}) {
  const counts = { fits: 0, warnings: [] };
  const pool = (task) => (counts.fits++, task.runHere());
  const onWarning = ({ message }) => counts.warnings.push(message);
  return { counts, models: new ApplicationModels({ horizons: [10], pool, onWarning, ...options }) };
}

it('forecasts from the first sample with a moving average', () => {
  const { models } = create();
  const tracker = models.track('__proto__');
  expect(tracker.push({ time: 0, cpu: 1 })).toEqual([
    {
      resource: 'cpu',
      horizon: 10,
      aheadSeconds: 30,
      rises: true,
      probability: 0.5,
      level: { low: 1, median: 1, high: 1 },
    },
  ]);
  const second = tracker.push({ time: 1000, cpu: 2 });
  expect(second).toMatchObject([{ aheadSeconds: 10, rises: false, level: { median: 1.2 } }]);
  expect(tracker.push({ time: 1000, cpu: 9 })).toEqual(second);
  expect(() => tracker.push({ time: 5, cpu: 1 })).toThrow(/before the previous/);
  expect(models.sourceOf('__proto__')).toBe('moving-average');
});

it('moves an open tracker to its own model, and trains ever more rarely', async () => {
  const { models, counts } = create();
  const tracker = models.track('etl');
  const sources = [];
  let forecasts;
  for (const sample of phased(925)) {
    forecasts = tracker.push(sample);
    await models.settled();
    sources.push(models.sourceOf('etl'));
  }
  expect(sources.indexOf('own')).toBe(179);
  expect(forecasts[0].level.median).toBeLessThan(0.6);
  // A trial and a fit at 180 samples, and fits at 270, 405, 608 and 912.
  expect(counts).toEqual({ fits: 6, warnings: [] });
});

it('does not promote a model that is no better', async () => {
  const { models, counts } = create();
  await models.learn(
    'flat',
    series(300, () => ({ cpu: 1 })),
  );
  expect([models.sourceOf('flat'), counts.fits]).toEqual(['moving-average', 1]);
});

it("lends the class's model to a newcomer, until its own proves better", async () => {
  const { models } = create({ resources: ['cpu', 'io'] });
  await models.learn('old', phased(600), { class: 'batch' });
  const tracker = models.track('new', { class: 'batch' });
  expect([models.sourceOf('new'), models.sourceOf('stranger')]).toEqual(['class', 'moving-average']);
  const forecasts = phased(125, 2).map((sample) => tracker.push(sample));
  expect(forecasts.at(-1)[0].level.median).toBeLessThan(1);

  const forNewcomer = () => models.track('newcomer', { class: 'batch' }).push({ time: 0, cpu: 12, io: 1 });
  const before = forNewcomer();
  await models.learn(
    'new',
    series(600, (row) => ({ cpu: 10 + (row % 7), io: row % 3 })),
  );
  expect(models.sourceOf('new')).toBe('own');
  expect(forNewcomer()).not.toEqual(before);
});

it("averages a resource that the class's model never saw", async () => {
  const { models } = create();
  await models.learn(
    'old',
    phased(300).map(({ time, io }) => ({ time, io })),
    { class: 'batch' },
  );
  const forecasts = models.track('new', { class: 'batch' }).push({ time: 0, cpu: 4, io: 1e5 });
  expect(forecasts).toMatchObject([{ resource: 'cpu', level: { median: 4 } }, { resource: 'io' }]);
});

it('keeps a bounded history, restores, and forgets', async () => {
  const { models } = create({ maxSamples: 200 });
  await models.learn('etl', [phased(300), phased(300)], { class: 'batch' });
  const json = JSON.parse(JSON.stringify(models));
  const longer = create({ maxSamples: 600 }).models;
  await longer.learn('etl', [phased(300), phased(300)], { class: 'batch' });
  expect(JSON.stringify(longer).length - JSON.stringify(json).length).toBeGreaterThan(400 * 20);
  const restored = ApplicationModels.fromJSON(json, { pool: onThisThread });
  expect(restored.toJSON()).toEqual(json);
  expect(restored.track('etl').push(phased(1)[0])).toEqual(models.track('etl').push(phased(1)[0]));
  restored.forget('etl');
  expect(restored.sourceOf('etl')).toBe('moving-average');
  const damaged = JSON.parse(JSON.stringify(json).replace(/"cpu":[\d.]+/, '"cpu":-1'));
  expect(() => ApplicationModels.fromJSON(damaged)).toThrow(/Damaged forerun.application-models.*cpu/);
});

it('warns when training fails, and is silent when it is aborted', async () => {
  const failing = create();
  await failing.models.learn('short', Array(40).fill(phased(5)));
  expect(failing.counts.warnings).toEqual([expect.stringMatching(/horizon 10 needs.*application short/)]);

  const controller = new AbortController();
  const { models, counts } = create({ signal: controller.signal });
  const learning = models.learn('etl', phased(300));
  setImmediate(() => controller.abort());
  await learning;
  expect([models.sourceOf('etl'), counts.warnings]).toEqual(['moving-average', []]);
});

it('goes on training after the listener for warnings has thrown', async () => {
  const { models } = create({ onWarning: () => expect.fail('a faulty listener') });
  await models.learn('short', Array(40).fill(phased(5)));
  await models.learn('etl', phased(300));
  expect(models.sourceOf('etl')).toBe('own');
});

it('refuses bad input and keeps none of it', async () => {
  expect(() => create({ maxSamples: 100 })).toThrow(/maxSamples must be .* 180/);
  const { models } = create();
  expect(() => models.track('')).toThrow(/application must be/);
  await expect(models.learn('etl', [...phased(5), { time: NaN }])).rejects.toThrow(/samples\[5\]/);
  expect(models.toJSON()).toEqual(create().models.toJSON());
});

it('forgets stored runs before an open one, though they were learnt after it began', async () => {
  const { models } = create({ maxSamples: 200, algorithm: 'trend' });
  const tracker = models.track('etl');
  const live = series(400, () => ({ cpu: 1 })).map(({ time, cpu }) => ({ time: 1e9 + time, cpu }));
  tracker.push(live[0]);
  await models.learn(
    'etl',
    series(150, () => ({ cpu: 0.4321 })),
  );
  for (const sample of live.slice(1)) tracker.push(sample);
  expect(JSON.stringify(models)).not.toContain('"cpu":0.4321');
  await models.settled();
});
