import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Affinity } from '../../src/index.js';
import { clusterOf, thrownBy, withCode } from './cluster.js';

const capacity = { cpu: 1, io: 100 };
const cpu = { profile: 'cpu', demand: { cpu: 1, io: 0 } };
const io = { profile: 'io', demand: { cpu: 0, io: 100 } };
const idle = { profile: 'idle', demand: { cpu: 0, io: 0 } };
const beside = (job, ...neighbours) => ({ job, neighbours, capacity });

it('starts from demand against capacity', () => {
  const affinity = new Affinity();
  expect(affinity.estimate(beside(cpu, cpu))).toBe(0.5);
  expect(affinity.estimate(beside(io, io, io, io))).toBe(0.25);
  expect(affinity.estimate(beside(cpu, io))).toBe(1);
  expect(affinity.estimate(beside(idle, cpu, cpu))).toBe(1);
  expect(affinity.estimate({ ...beside(cpu, cpu), capacity: { cpu: 2 } })).toBe(1);
});

it('has no estimate without data', () => {
  expect(new Affinity().estimate(beside({}, cpu))).toBeUndefined();
  expect(new Affinity().estimate(beside(cpu, {}))).toBeUndefined();
  expect(new Affinity().estimate({ job: cpu, neighbours: [cpu] })).toBeUndefined();
});

it('takes an asymmetric table, a kind before a profile, and demand for what it does not list', () => {
  const affinity = new Affinity({ table: { io: { cpu: 0.25, gzip: 0.5 }, cpu: { io: 0.86 } } });
  expect(affinity.estimate(beside(io, cpu, idle))).toBeCloseTo(0.25);
  expect(affinity.estimate(beside(cpu, io))).toBeCloseTo(0.86);
  expect(affinity.estimate(beside(io, { ...cpu, kind: 'gzip' }))).toBeCloseTo(0.5);
  expect(affinity.estimate(beside(io, cpu, cpu))).toBeCloseTo(1 / 7);
  expect(affinity.estimate(beside(cpu, io, cpu))).toBeCloseTo(0.5);
});

it('learns one direction of a pair, and follows a change', () => {
  const affinity = new Affinity();
  affinity.learn(beside(io, cpu), 0.25);
  expect(affinity.estimate(beside(io, cpu))).toBeCloseTo(0.25);
  expect(affinity.estimate(beside(cpu, io))).toBe(1);
  for (let run = 0; run < 60; run++) affinity.learn(beside(io, cpu), 0.8);
  expect(affinity.estimate(beside(io, cpu))).toBeCloseTo(0.8, 2);
});

it('finds which of several neighbours does the harm', () => {
  const affinity = new Affinity();
  const [job, bully, gentle, other] = ['job', '__proto__', 'gentle', 'other'].map((kind) => ({
    kind,
    demand: { cpu: 0.1 },
  }));
  for (let run = 0; run < 150; run++) {
    affinity.learn(beside(job, bully, gentle), 0.5);
    affinity.learn(beside(job, gentle, other), 1);
    affinity.learn(beside(job, bully, other), 0.5);
  }
  const restored = Affinity.fromJSON(JSON.parse(JSON.stringify(affinity)));
  expect(restored.estimate(beside(job, bully))).toBeCloseTo(0.5, 1);
  expect(restored.estimate(beside(job, gentle))).toBeGreaterThan(0.9);
  expect(restored.toJSON()).toEqual(affinity.toJSON());
});

it('makes a scheduler act on a slowdown that demand does not explain', () => {
  const { scheduler } = clusterOf({ a: { x: 0.3, y: 0.3 }, b: {} });
  for (const id of ['x', 'y']) scheduler.setWorkload({ id, host: 'a', kind: id });
  expect(scheduler.plan()).toEqual([]);
  scheduler.observe('x', 0.4);
  expect(scheduler.plan()).toMatchObject([{ to: 'b', affinity: expect.closeTo(0.4) }]);
});

it('stays between 0 and 1, and never rises with another neighbour', () => {
  const occupant = fc.record({
    demand: fc.record({ cpu: fc.double({ min: 0, max: 64, noNaN: true }), io: fc.nat(500) }),
  });
  fc.assert(
    fc.property(occupant, fc.array(occupant), occupant, (job, neighbours, extra) => {
      const [before, after] = [neighbours, [...neighbours, extra]].map((all) =>
        new Affinity().estimate(beside(job, ...all)),
      );
      expect(after).toBeGreaterThan(0);
      expect(after).toBeLessThanOrEqual(before + 1e-12);
      expect(before).toBeLessThanOrEqual(1);
    }),
  );
});

it('refuses bad tables, observations and snapshots', () => {
  const affinity = new Affinity();
  expect(() => new Affinity({ table: { a: { b: 0 } } })).toThrow('table.a.b');
  expect(() => affinity.learn(beside(io, cpu), NaN)).toThrow('observed');
  expect(affinity.estimate(beside(io, cpu))).toBe(1);
  for (const [change, text] of [
    [{ version: 2 }, 'newer'],
    [{ table: [{}] }, 'table.job'],
  ]) {
    expect(thrownBy(() => Affinity.fromJSON({ ...affinity.toJSON(), ...change }))).toMatchObject(
      withCode('INVALID_SNAPSHOT', text),
    );
  }
});
