import { describe, expect, it } from 'vitest';
import { RuntimeModel } from '../../src/model/index.js';
import { contended, scored, steady, taught, throughJson, trace, widthOf } from './traces.js';

const modelOf = (runs) => taught(new RuntimeModel(), runs);
const off = (value, expected) => Math.abs(value / expected - 1);

describe('ranges', () => {
  it('predicts after one run, with a wide range that narrows', async () => {
    const first = (await modelOf([{ seconds: 10 }])).predict();
    expect(first.seconds).toBeCloseTo(10);
    expect([first.low < 5, first.high > 20]).toEqual([true, true]);
    expect(widthOf((await modelOf(steady(10))).predict())).toBeLessThan(0.8);
    expect(widthOf((await modelOf(steady(40))).predict())).toBeLessThan(0.25);
  });

  it.each([0.01, 0.1, 0.6])('covers nine runs in ten at a noise of %f', async (spread) => {
    const { coverage } = await scored(new RuntimeModel(), steady(1000, spread), 50);
    expect(Math.abs(coverage - 0.9)).toBeLessThan(0.02);
  });

  it('gives a mean and a 99 % quantile that fit the runs', async () => {
    const prediction = (await modelOf(steady(600, 0.4))).predict();
    expect(off(prediction.mean, 10 * Math.exp(0.08))).toBeLessThan(0.12);
    expect(off(prediction.quantile(0.99), 10 * Math.exp(2.33 * 0.4))).toBeLessThan(0.4);
  });

  it('is narrower when the probes say that the machine is quiet', async () => {
    const model = await modelOf(
      trace(300, (_, noise, random) =>
        random.next() < 0.5
          ? { probe: { cpu: noise(0.02) }, seconds: 10 * noise(0.02) }
          : { probe: { cpu: 3 * noise(0.1) }, seconds: 30 * noise(0.3) },
      ),
    );
    expect(widthOf(model.predict({ probe: { cpu: 1 } }))).toBeLessThan(
      widthOf(model.predict({ probe: { cpu: 3 } })) / 2,
    );
  });

  it('is wider without the probes that it usually has', async () => {
    const runs = contended(200);
    const model = await modelOf(runs);
    expect(widthOf(model.predict({}))).toBeGreaterThan(2 * widthOf(model.predict(runs[0])));
  });
});

describe('outliers and steps', () => {
  const cases = [0, 0.03, 0.15].flatMap((spread) => [8, 30, 200].map((count) => [spread, count]));

  it.each(cases)('barely moves for one 10× outlier (noise %f, after %i runs)', async (spread, count) => {
    for (const factor of [10, 0.1]) {
      const runs = steady(count + 12, spread);
      const clean = await modelOf(runs.slice(0, count));
      const hit = await taught(RuntimeModel.fromJSON(clean.toJSON()), [{ seconds: 10 * factor }]);
      for (const run of runs.slice(count)) {
        expect(off(hit.predict().seconds, clean.predict().seconds)).toBeLessThan(0.02 + 0.7 * spread);
        await Promise.all([hit.learn(run), clean.learn(run)]);
      }
    }
  });

  it.each(cases)('follows a 3× step within five runs (noise %f, after %i runs)', async (spread, count) => {
    for (const factor of [3, 1 / 3]) {
      const runs = steady(count + 25, spread).map(({ seconds }, index) => ({
        seconds: seconds * (index < count ? 1 : factor),
      }));
      const model = await modelOf(runs.slice(0, count + 5));
      for (const run of runs.slice(count + 5)) {
        expect(off(model.predict().seconds, 10 * factor)).toBeLessThan(0.05 + 1.3 * spread);
        await model.learn(run);
      }
    }
  });

  it('follows a step that the probes do not show, and still uses them', async () => {
    const runs = contended(130).map((run, index) => ({
      ...run,
      seconds: run.seconds * (index < 100 ? 1 : 3),
    }));
    expect((await scored(new RuntimeModel(), runs, 105)).error).toBeLessThan(0.08);
  });

  it('barely moves for a 10× outlier even though smaller jumps have lasted', async () => {
    const runs = steady(300, 0.02).map(({ seconds }, index) => ({
      seconds: seconds * (index % 60 < 10 ? 2 : 1),
    }));
    const model = await modelOf([...runs, { seconds: 100 }]);
    expect(off(model.predict().seconds, 10)).toBeLessThan(0.05);
  });

  it('gets over a bogus start', async () => {
    const runs = [...Array(15).fill({ seconds: 3e7 }), ...steady(40)];
    expect((await scored(new RuntimeModel(), runs, 20)).error).toBeLessThan(0.07);
  });

  it('gets over a slow first run', async () => {
    expect(off((await modelOf([{ seconds: 100 }, ...steady(4)])).predict().seconds, 10)).toBeLessThan(0.15);
  });
});

describe('explain', () => {
  it('has nothing to say before the first run', () => {
    expect(new RuntimeModel().explain()).toBeUndefined();
  });

  it('blames the resource that is loaded, and its parts add up', async () => {
    const model = await modelOf(
      contended(200).map((run, index) => ({
        ...run,
        size: 1 + (index % 3),
        seconds: run.seconds * (1 + (index % 3)),
      })),
    );
    const quiet = { cpu: 0.042, memory: 0.04, disk: 0.014 };
    for (const [cause, conditions] of [
      ['cpu', { probe: { ...quiet, cpu: 0.09 }, size: 2 }],
      ['disk', { probe: { ...quiet, disk: 0.03 }, size: 2 }],
      ['size', { probe: quiet, size: 6 }],
    ]) {
      const { seconds, base, ...parts } = model.explain(conditions);
      expect(seconds).toBe(model.predict(conditions).seconds);
      expect(Object.values(parts).reduce((total, part) => total + part, base)).toBeCloseTo(seconds, 9);
      expect(off(base, 28)).toBeLessThan(0.12);
      const others = Object.entries(parts).filter(([name]) => name !== cause);
      for (const [, part] of others) expect(parts[cause]).toBeGreaterThan(3 * Math.abs(part));
    }
  });
});

it('keeps its state bounded under ever new hosts, methods and signals', async () => {
  const runs = trace(1200, (index, noise) => ({
    host: `host-${index >> 3}`,
    probe: { cpu: noise(0.1), method: `method-${index >> 5}` },
    signals: { [`signal-${index >> 2}`]: noise(1) },
    size: noise(1),
    seconds: noise(0.1),
  }));
  const model = await modelOf(runs.slice(0, 600));
  const half = JSON.stringify(model).length;
  expect(JSON.stringify(await taught(model, runs.slice(600))).length).toBeLessThan(1.15 * half);
  expect(RuntimeModel.fromJSON(throughJson(model)).predict().runs).toBe(1200);
});
