import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { HorizonClassifier } from '../../../src/forecast/usage/index.js';
import { noise, onThisThread, phased, refusal, series, STEP_MS } from '../../support/usage-series.js';

async function fitted(samples, options = {}) {
  const classifier = new HorizonClassifier({ horizons: [1, 20], pool: onThisThread, ...options });
  await classifier.fit(samples);
  return classifier;
}

const trained = await fitted(phased(600));

describe('forecasts', () => {
  it('come by resource and horizon, with the time ahead', () => {
    const ahead = trained
      .predict(phased(100))
      .map((each) => [each.resource, each.horizon, each.aheadSeconds]);
    expect(ahead).toEqual([
      ['cpu', 1, 3],
      ['cpu', 20, 60],
      ['io', 1, 3],
      ['io', 20, 60],
    ]);
  });

  it('see a change of phase coming', () => {
    const [cpuNext, cpuLater, , ioLater] = trained.predict(phased(220, 2));
    expect(cpuNext.level.median).toBeCloseTo(2.05, 0);
    expect(cpuLater).toMatchObject({ rises: false, level: { median: expect.closeTo(0.25, 0) } });
    expect(ioLater.probability).toBeGreaterThan(0.9);
    expect(ioLater.level.low).toBeGreaterThan(4e7);
  });

  it('are the same from predict and from a tracker, and always well formed', () => {
    const use = fc.option(
      fc.oneof(
        fc.double({ min: 0, max: 3, noNaN: true }),
        fc.double({ min: 0, noNaN: true, noDefaultInfinity: true }),
      ),
      { nil: undefined },
    );
    fc.assert(
      fc.property(
        fc.array(fc.record({ cpu: use, io: use }), { minLength: 1, maxLength: 500, size: 'max' }),
        (uses) => {
          const history = series(uses.length, (row) => uses[row]);
          const tracker = trained.track();
          const forecasts = history.map((sample) => tracker.push(sample)).at(-1);
          expect(trained.predict(history)).toEqual(forecasts);
          for (const { probability, level } of forecasts) {
            expect(probability >= 0 && probability <= 1).toBe(true);
            expect(
              0 <= level.low &&
                level.low <= level.median &&
                level.median <= level.high &&
                level.high < Infinity,
            ).toBe(true);
          }
        },
      ),
      { numRuns: 30 },
    );
  });

  it('leave out a resource that the sample lacks', () => {
    expect(trained.predict([...phased(10), { time: 1e9, cpu: 1 }]).map(({ resource }) => resource)).toEqual([
      'cpu',
      'cpu',
    ]);
  });

  it('ignore a repeated time, and survive a refused sample', () => {
    const history = phased(40);
    const tracker = trained.track(history.slice(0, -1));
    expect(tracker.push({ time: history.at(-2).time, cpu: 99 })).toEqual(
      trained.predict(history.slice(0, -1)),
    );
    expect(() => tracker.push(history[0])).toThrow(/sort the samples by time/);
    expect(() => tracker.push({ time: 1e9, cpu: 1, io: NaN })).toThrow(/io must be/);
    expect(tracker.push(history.at(-1))).toEqual(trained.predict(history));
  });

  it('start afresh after a long gap', async () => {
    const classifier = await fitted(phased(200), { maxGapSeconds: 10 });
    const late = { time: 1e9, cpu: 1, io: 5 };
    expect(classifier.track(phased(70)).push(late)).toEqual(classifier.predict([late]));
    expect(trained.track(phased(70)).push(late)).not.toEqual(trained.predict([late]));
  });

  it('are calibrated on noise, where the chance of a rise is one less the value', async () => {
    const classifier = await fitted(noise(3000), { horizons: [5], resources: ['cpu'] });
    const samples = noise(1500, 2);
    const tracker = classifier.track();
    const scored = samples
      .map((sample) => tracker.push(sample)[0])
      .map((forecast, row) => ({ ...forecast, row }))
      .slice(400, -5);
    const meanOf = (value) => scored.reduce((total, each) => total + value(each), 0) / scored.length;
    expect(meanOf(({ probability, row }) => Math.abs(probability - (1 - samples[row].cpu)))).toBeLessThan(
      0.06,
    );
    expect(
      meanOf(({ level, row }) => +(level.low <= samples[row + 5].cpu && samples[row + 5].cpu <= level.high)),
    ).toBeCloseTo(0.8, 1);
  });

  it('are not spoilt by one wild training sample', async () => {
    const classifier = await fitted(noise(1000).with(300, { time: 300 * STEP_MS, cpu: 1e15 }), {
      resources: ['cpu'],
    });
    for (const { level } of classifier.predict(noise(500, 2)))
      expect(Math.abs(level.median - 0.5)).toBeLessThan(0.25);
  });

  it.each([0.02, 8])('fall back on the present use when it settles at %d, and then recover', (cpu) => {
    const settled = series(150, (_, random) => ({ cpu: cpu + 0.01 * random.next() }));
    const uses = [...phased(420, 2), ...settled, ...phased(470, 3)];
    const history = series(uses.length, (row) => ({ cpu: uses[row].cpu }));
    const tracker = trained.track();
    const forecasts = history.map((sample) => tracker.push(sample));
    for (const { level } of forecasts.slice(520, 570).flat()) {
      expect(Math.abs(level.median - cpu)).toBeLessThan(0.25);
      expect(level.low <= level.median && level.median <= level.high).toBe(true);
    }
    expect(trained.predict(history.slice(0, 480))).toEqual(forecasts[479]);
    expect(forecasts.at(-1)[1].level.median).toBeCloseTo(0.25, 0);
  });

  it('follow the published baseline with trend', async () => {
    const classifier = await fitted(noise(50), { algorithm: 'trend', horizons: [1], resources: ['cpu'] });
    const after = (...values) =>
      classifier.predict(series(values.length, (row) => ({ cpu: values[row] })))[0].rises;
    expect([after(1, 2), after(2, 2), after(2, 1), after(1)]).toEqual([true, false, false, false]);
  });
});

describe('training data', () => {
  it('may be constant', async () => {
    const constant = series(60, () => ({ cpu: 0.1, io: 0 }));
    for (const { resource, rises, level } of (await fitted(constant)).predict(constant)) {
      const value = constant[0][resource];
      expect({ rises, level }).toEqual({ rises: true, level: { low: value, median: value, high: value } });
    }
  });

  it('may hold one class only', async () => {
    const falling = series(100, (row) => ({ cpu: 1000 - row }));
    const [, forecast] = (await fitted(falling)).predict(falling);
    expect(forecast).toMatchObject({ rises: false, level: { median: expect.closeTo(881, 0) } });
  });

  it('has no label across two runs or a gap', async () => {
    const falling = series(50, (row) => ({ cpu: 100 - row }));
    const later = falling.map((sample) => ({ ...sample, time: sample.time + 1e9 }));
    const rowsOf = async (...args) => (await fitted(...args)).models.map(({ rows }) => rows);
    expect(await rowsOf([falling, falling])).toEqual([98, 60]);
    expect(await rowsOf([...falling, ...later], { maxGapSeconds: 60 })).toEqual([98, 60]);
    expect(await rowsOf([...falling, ...later])).toEqual([99, 80]);
    expect(await rowsOf(falling.flatMap((sample) => [sample, sample]))).toEqual([49, 30]);
    expect(await rowsOf(falling.with(25, { time: falling[25].time }))).toEqual([47, 28]);
    expect(await rowsOf(falling, { maxRows: 40 })).toEqual([40, 30]);
  });

  it('may have a resource too seldom to train on, unless it was asked for', async () => {
    const samples = phased(100).map(({ io, ...rest }, row) => (row < 5 ? { ...rest, io } : rest));
    expect((await fitted(samples)).models.map(({ resource }) => resource)).toEqual(['cpu', 'cpu']);
    await expect(fitted(samples, { resources: ['cpu', 'io'] })).rejects.toMatchObject(
      refusal('NOT_ENOUGH_DATA', /pairs of io .* set resources to \["cpu"\]/),
    );
  });

  it('may include memory', async () => {
    const samples = series(80, (row) => ({ cpu: 1, memory: 8e9 + row }));
    const forecasts = (await fitted(samples, { resources: ['cpu', 'memory'], horizons: [20] })).predict(
      samples,
    );
    expect(forecasts[1]).toMatchObject({
      resource: 'memory',
      level: { median: expect.closeTo(8e9 + 99, 0) },
    });
  });

  it.each([
    [[], {}, 'NOT_ENOUGH_DATA', /at least 40 samples/],
    [phased(39), {}, 'NOT_ENOUGH_DATA', /horizon 20 .* at least 40 samples/],
    [phased(60), { resources: ['memory'] }, 'NOT_ENOUGH_DATA', /no sample has memory.*\["cpu","io"\]/],
    [phased(60), { search: true }, 'NOT_ENOUGH_DATA', /3 folds at horizon 1 need/],
    [phased(60).toReversed(), {}, 'INVALID_ARGUMENT', /samples\[1\].*sort/],
    [[phased(60), [{ time: 0, cpu: -1 }]], {}, 'INVALID_ARGUMENT', /samples\[1\]\[0\]: cpu/],
    ['text', {}, 'INVALID_ARGUMENT', /an array/],
  ])('is refused with what is needed (%#)', async (samples, options, code, message) => {
    await expect(fitted(samples, options)).rejects.toMatchObject(refusal(code, message));
  });
});

describe('fit', () => {
  it('is needed before forecasting', () => {
    expect(() => new HorizonClassifier().predict(phased(5))).toThrow(/await fit/);
    expect(() => trained.predict([])).toThrow(/at least one sample/);
  });

  it('reports progress, and keeps the old models when aborted', async () => {
    const classifier = await fitted(phased(100));
    const before = classifier.toJSON();
    const controller = new AbortController();
    const seen = [];
    const onProgress = (progress) => seen.push(progress) === 2 && controller.abort('enough');
    await expect(classifier.fit(noise(100), { signal: controller.signal, onProgress })).rejects.toBe(
      'enough',
    );
    expect(seen).toEqual([
      { done: 1, total: 4 },
      { done: 2, total: 4 },
    ]);
    expect(classifier.toJSON()).toEqual(before);
  });

  it('keeps the result of the last call when calls overlap', async () => {
    const classifier = new HorizonClassifier({ horizons: [1], pool: onThisThread });
    await Promise.all([classifier.fit(noise(1500)), classifier.fit(series(30, () => ({ cpu: 1 })))]);
    expect(classifier.models).toMatchObject([{ rows: 29 }]);
  });

  it('refuses a pool that does not run the task', async () => {
    await expect(fitted(phased(60), { pool: async () => {} })).rejects.toMatchObject({
      code: 'TRAINING_FAILED',
    });
  });
});

it.each([
  [{ horizons: [] }, /horizons must be/],
  [{ horizons: [1, 1] }, /different/],
  [{ horizons: [0.5] }, /horizons\[0\]/],
  [{ resources: ['disk'] }, /cpu, io, memory/],
  [{ algorithm: 'xgb' }, /algorithm must be one of/],
  [{ algorithm: { gpu: 'rfc' } }, /a key of algorithm/],
  [{ parameters: { rfc: { trees: 0 } } }, /parameters.rfc.trees/],
  [{ parameters: { rfc: { constructor: 1 } } }, /a key of parameters.rfc/],
  [{ search: { grid: { svc: { c: [1, -1] } } } }, /search.grid.svc.c\[1\]/],
  [{ search: { folds: 1 } }, /search.folds/],
  [{ maxGapSeconds: 0 }, /maxGapSeconds/],
  [{ pool: 2 }, /pool/],
])('refuses the options %j', (options, message) => {
  expect(() => new HorizonClassifier(options)).toThrow(message);
});
