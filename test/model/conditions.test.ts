import { describe, expect, it } from 'vitest';
import { RuntimeModel } from '../../src/model/index.js';
import { contended, scored, taught, trace, widthOf } from './traces.js';

const modelOf = (runs) => taught(new RuntimeModel(), runs);
const off = (value, expected) => Math.abs(value / expected - 1);
const DAY = 86_400_000;

describe('size', () => {
  it.each([
    ['proportional', (size) => size / 10],
    ['with an overhead', (size) => 20 + size / 10],
    ['quadratic', (size) => size ** 2 / 1000],
    ['irrelevant', () => 10],
  ])('extrapolates fivefold from six runs when time is %s', async (_, law) => {
    const sizes = [100, 400, 200, 800, 50, 600];
    const model = await modelOf(
      trace(6, (index, noise) => ({ size: sizes[index], seconds: law(sizes[index]) * noise(0.02) })),
    );
    const { seconds, low, high } = model.predict({ size: 4000 });
    expect(off(seconds, law(4000))).toBeLessThan(0.25);
    expect([low < law(4000), law(4000) < high]).toEqual([true, true]);
  });

  it('assumes proportion after one run, and doubts it', async () => {
    const model = await modelOf([{ size: 100, seconds: 10 }]);
    expect(off(model.predict({ size: 1000 }).seconds, 100)).toBeLessThan(0.02);
    expect(widthOf(model.predict({ size: 1000 }))).toBeGreaterThan(
      1.5 * widthOf(model.predict({ size: 100 })),
    );
  });

  it('copes with empty inputs, and with a size that is only sometimes given', async () => {
    const runs = trace(300, (index, noise, random) => {
      const size = index % 10 === 0 ? 0 : 1000 * random.next();
      return { size: index % 4 === 1 ? undefined : size, seconds: (5 + size / 10) * noise(0.03) };
    });
    const model = await modelOf(runs);
    expect(off(model.predict({ size: 0 }).seconds, 5)).toBeLessThan(0.15);
    expect(off(model.predict({ size: 900 }).seconds, 95)).toBeLessThan(0.1);
    expect(widthOf(model.predict({}))).toBeGreaterThan(3 * widthOf(model.predict({ size: 500 })));
  });
});

describe('hosts', () => {
  it('tells hosts apart after two runs each', async () => {
    const model = await modelOf(
      trace(4, (index, noise) => ({ host: 'ab'[index % 2], seconds: [10, 30][index % 2] * noise(0.02) })),
    );
    expect(off(model.predict({ host: 'a' }).seconds, 10)).toBeLessThan(0.15);
    expect(off(model.predict({ host: 'b' }).seconds, 30)).toBeLessThan(0.15);
  });

  it('starts a new host from the others, with a wider range, and then follows its own runs', async () => {
    const runs = contended(103).map((run) => ({ ...run, host: 'old' }));
    const model = await modelOf(runs.slice(0, 100));
    const [known, unknown] = ['old', 'new'].map((host) => model.predict({ ...runs[100], host }));
    expect(off(unknown.seconds, known.seconds)).toBeLessThan(0.01);
    expect(widthOf(unknown)).toBeGreaterThan(widthOf(known));
    await taught(
      model,
      runs.slice(100, 102).map((run) => ({ ...run, host: 'new', seconds: 2 * run.seconds })),
    );
    expect(off(model.predict({ ...runs[102], host: 'new' }).seconds, 2 * runs[102].seconds)).toBeLessThan(
      0.15,
    );
    expect(off(model.predict(runs[102]).seconds, runs[102].seconds)).toBeLessThan(0.1);
  });

  it.each([1, 3])('learns as well when each host lives for %i runs', async (life) => {
    const runs = contended(400).map((run, index) => ({ ...run, host: `pod-${Math.floor(index / life)}` }));
    const { error, coverage } = await scored(new RuntimeModel(), runs, 100);
    expect(error).toBeLessThan(0.045);
    expect(Math.abs(coverage - 0.9)).toBeLessThan(0.04);
  });
});

describe('readings', () => {
  it('loses little to probes that say nothing, and reports no gain from them', async () => {
    const runs = trace(400, (_, noise) => ({
      probe: { cpu: noise(0.3), memory: noise(0.3), disk: noise(1) },
      seconds: noise(0.1),
    }));
    const model = new RuntimeModel();
    expect(model.probeGain).toBeUndefined();
    expect((await scored(model, runs, 50)).error).toBeLessThan(0.09);
    expect(model.probeGain).toBeLessThan(0.08);
    expect((await modelOf(contended(100))).probeGain).toBeGreaterThan(0.6);
  });

  it('uses a probe that comes on one run in ten', async () => {
    const runs = contended(600).map((run, index) => (index % 10 === 0 ? run : { ...run, probe: undefined }));
    const model = await modelOf(runs);
    const errors = contended(50, 2).map((run) =>
      off(model.predict({ probe: run.probe }).seconds, run.seconds),
    );
    expect(errors.reduce((total, error) => total + error) / 50).toBeLessThan(0.1);
    expect(model.probeGain).toBeGreaterThan(0.3);
  });

  it('does not slow unprobed runs again by a probe that shows the load that they had', async () => {
    const probed = contended(60);
    const loaded = trace(40, (index, noise) => ({ time: (60 + index) * 60_000, seconds: 30 * noise(0.03) }));
    const model = await modelOf([...probed, ...loaded]);
    const { high } = model.predict({ time: 100 * 60_000, probe: { cpu: 0.09, memory: 0.04, disk: 0.03 } });
    expect(high).toBeLessThan(37);
  });

  it('counts the pressure that is measured with the probes towards their gain', async () => {
    const runs = trace(100, (_, noise, random) => {
      const load = 1 + random.next();
      return { probe: { cpu: load }, signals: { psi_cpu: load - 1 }, seconds: load * noise(0.03) };
    });
    expect((await modelOf(runs)).probeGain).toBeGreaterThan(0.6);
  });

  it('keeps probe methods apart when they take turns', async () => {
    const runs = contended(300).map((run, index) =>
      index % 2
        ? run
        : { ...run, probe: { cpu: 40 * run.probe.cpu, disk: 9 * run.probe.disk, method: 'js' } },
    );
    expect((await scored(new RuntimeModel(), runs, 100)).error).toBeLessThan(0.06);
  });

  it.each([1e-6, 1, 1e9])('learns from a signal of its user, in units of %d', async (unit) => {
    const runs = trace(200, (_, noise, random) => {
      const load = 1 + random.next();
      return { signals: { load: load * unit }, seconds: load ** 2 * noise(0.02) };
    });
    expect((await scored(new RuntimeModel(), runs, 50)).error).toBeLessThan(0.05);
  });

  it('learns that a nightly job is quicker at weekends', async () => {
    const runs = trace(120, (day, noise) => ({
      time: day * DAY + 60_000 * noise(1),
      seconds: (day % 7 < 5 ? 600 : 200) * noise(0.04),
    }));
    expect((await scored(new RuntimeModel(), runs, 30)).error).toBeLessThan(0.07);
  });

  it('trusts the last runs less after a long pause', async () => {
    const runs = trace(406, (index, noise) => ({
      time: index * 60_000,
      seconds: (index % 25 < 8 ? 15 : 10) * noise(0.02),
    }));
    const model = await modelOf(runs);
    const [soon, late] = [406 * 60_000, 30.5 * DAY].map((time) => model.predict({ time }));
    expect(soon.seconds).toBeGreaterThan(13);
    expect(late.seconds).toBeLessThan(12);
    expect(widthOf(late)).toBeGreaterThan(widthOf(soon));
  });
});
