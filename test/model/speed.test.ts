import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Random } from '../../src/core/random.js';
import { HostSpeeds } from '../../src/model/speed/host-speeds.js';

const [MINUTE, DAY] = [60_000, 86_400_000];

/** Runs of 30 s times `factor`, a minute apart, with 5 % of noise. */
function world(seed = 1) {
  const [speeds, random] = [new HostSpeeds(), new Random(seed)];
  const clock = { time: 0 };
  const run = (job: string, host: string, factor = 1, more = {}) => {
    const seconds = 30 * factor * Math.exp(0.05 * random.normal());
    speeds.learn(job, { host, time: (clock.time += MINUTE), seconds, ...more });
  };
  const ask = (job: string, host: string, more = {}) =>
    speeds.slowdown(job, { host, time: clock.time + MINUTE, ...more });
  return { speeds, random, clock, run, ask };
}

describe('HostSpeeds', () => {
  it('carries what one job saw of a host to a job that never ran there', () => {
    const { run, ask } = world();
    for (let round = 0; round < 20; round++) {
      for (const job of ['a', 'b', 'c']) run(job, 'fast');
      for (const job of ['a', 'b']) run(job, 'slow', 3);
    }
    expect(Math.exp(ask('c', 'slow').log)).toBeGreaterThan(2);
    expect(Math.exp(ask('c', 'fast').log)).toBeCloseTo(1, 0);
  });

  it('believes a slow spell at once, and has forgotten it a month later', () => {
    const { run, ask, clock } = world();
    for (let round = 0; round < 30; round++) for (const host of ['one', 'two']) run('a', host);
    for (let round = 0; round < 5; round++) run('a', 'two', 10);
    const during = ask('a', 'two');
    expect(Math.exp(during.log - ask('a', 'one').log)).toBeGreaterThan(4);
    clock.time += 30 * DAY;
    run('a', 'one');
    expect(Math.exp(ask('a', 'two').log - ask('a', 'one').log)).toBeLessThan(1.3);
    expect(ask('a', 'two').variance).toBeGreaterThan(ask('a', 'one').variance);
  });

  it('starts from time in proportion to the probes, and learns which of them matter', () => {
    const { run, ask, random } = world();
    const ratio = (probe: object) => Math.exp(ask('copy', 'h', { probe }).probe);
    run('copy', 'h', 1, { probe: { cpu: 1, memory: 1, disk: 1 } });
    expect(ratio({ cpu: 3, memory: 3, disk: 3 })).toBeCloseTo(3, 1);
    // A change within a probe's noise counts for little.
    expect(ratio({ cpu: 1.15, memory: 1.15, disk: 1.15 })).toBeLessThan(1.06);
    for (let round = 0; round < 60; round++) {
      const probe = { cpu: 1 + 2 * random.next(), memory: 1, disk: 1 + 2 * random.next() };
      run('copy', 'h', probe.disk, { probe });
    }
    expect(ratio({ cpu: 1, disk: 3 }) / ratio({ cpu: 3, disk: 1 })).toBeGreaterThan(2);
  });

  it('learns which kinds slow each other', () => {
    const { run, speeds, random } = world();
    for (let round = 0; round < 100; round++) {
      const beside = { disk: random.below(3), cpu: random.below(3) };
      run('disk', 'h', 1 + beside.disk, { beside });
    }
    expect(speeds.harm('disk', 'disk', 1)).toBeGreaterThan(0.25);
    expect(speeds.harm('disk', 'cpu', 1)).toBeLessThan(0.1);
  });

  it('forgets the hosts unseen for longest, among endless new hosts and jobs', () => {
    const { run, speeds } = world();
    for (let index = 0; index < 20; index++) run('job', index % 2 ? 'slow' : 'quick', index % 2 ? 5 : 1);
    const gap = () => {
      const [slow, quick] = ['slow', 'quick'].map((host) => speeds.slowdown('new', { host, time: 0 }).host);
      return slow - quick;
    };
    expect(gap()).not.toBe(0);
    for (let index = 0; index < 5000; index++) run(`j${index}`, `h${index}`);
    expect(gap()).toBe(0);
  });

  it('gives finite answers for any runs', () => {
    const amount = fc.double({ min: 1e-6, max: 1e9, noNaN: true });
    const name = fc.constantFrom('a', 'b', '__proto__');
    const runs = fc.record(
      {
        job: name,
        host: name,
        time: fc.integer({ min: 0, max: 1e9 }),
        seconds: amount,
        size: amount,
        probe: fc.record({ cpu: amount, disk: amount, method: name }, { requiredKeys: [] }),
        beside: fc.dictionary(name, fc.nat(40)),
      },
      { requiredKeys: ['job', 'host', 'time', 'seconds'] },
    );
    fc.assert(
      fc.property(fc.array(runs, { maxLength: 40, size: 'max' }), runs, (all, last) => {
        const speeds = new HostSpeeds();
        for (const run of all) speeds.learn(run.job, run);
        speeds.learn(last.job, last);
        const { log, variance } = speeds.slowdown(last.job, last);
        expect(Number.isFinite(log) && variance > 0 && variance < Infinity).toBe(true);
        expect(speeds.news(last.job, last.host, last.time, last.seconds)).toBeCloseTo(0);
      }),
      { seed: 1, numRuns: 60 },
    );
  });
});
