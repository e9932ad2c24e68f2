import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Monitor, simulateCluster } from '../../../src/index.js';

const series = (cpuAt, steps = 100) => Array.from({ length: steps }, (_, step) => ({ cpu: cpuAt(step) }));
const clash = {
  hosts: [{ cpu: 1 }, { cpu: 1 }],
  workloads: [
    { host: 0, demand: series(() => 0.8) },
    { host: 0, demand: series((step) => (step < 50 ? 0 : 0.8)) },
  ],
};

it('measures the overload of a placement that never changes', () => {
  expect(simulateCluster(clash, 'static')).toEqual({
    overloadShare: 0.5,
    unmetShare: expect.closeTo(0.25),
    moves: 0,
  });
});

it('lets the oracle move in time, and the scheduler soon after', () => {
  expect(simulateCluster(clash, 'oracle')).toEqual({ overloadShare: 0, unmetShare: 0, moves: 1 });
  const { overloadShare, moves } = simulateCluster(clash);
  expect(moves).toBe(1);
  expect(overloadShare).toBeGreaterThanOrEqual(0.03);
  expect(overloadShare).toBeLessThan(0.1);
});

it('shows monitors only what the host granted', () => {
  const seen = [];
  const monitor = () => new Monitor({ predictor: { push: ({ cpu }) => (seen.push(cpu), []) } });
  simulateCluster({ ...clash, hosts: [{ cpu: 1 }] }, { monitor });
  expect(seen.slice(-2)).toEqual([0.5, 0.5]);
});

it('decides only on a change of profile when told to', () => {
  const workloads = [0, 1].map(() => ({ host: 0, demand: series((step) => (step < 50 ? 0.3 : 1)) }));
  const options = { policy: 'published' };
  expect(simulateCluster({ ...clash, workloads }, { options }).moves).toBe(1);
  expect(simulateCluster({ ...clash, workloads }, { options, when: 'profile-change' }).moves).toBe(0);
});

it('settles under steady demand, although a full host hides how much is wanted', () => {
  const workload = fc.tuple(fc.nat(5), fc.integer({ min: 0, max: 12 }));
  fc.assert(
    fc.property(
      fc.integer({ min: 2, max: 4 }),
      fc.array(workload, { minLength: 2, maxLength: 8, size: 'max' }),
      (hosts, all) => {
        const movesIn = (steps) =>
          simulateCluster({
            stepSeconds: 300,
            moveSteps: 0,
            hosts: Array.from({ length: hosts }, () => ({ cpu: 1 })),
            workloads: all.map(([host, tenths]) => ({
              host: host % hosts,
              demand: series(() => tenths / 10, steps),
            })),
          }).moves;
        expect(movesIn(60)).toBe(movesIn(40));
      },
    ),
    {
      numRuns: 20,
      examples: [
        [
          3,
          [
            [0, 2],
            [0, 2],
            [0, 1],
            [0, 8],
            [0, 5],
            [0, 10],
          ],
        ],
      ],
    },
  );
});

it('names what is wrong with a cluster', () => {
  expect(() => simulateCluster({ ...clash, hosts: [] })).toThrow('hosts');
  expect(() => simulateCluster({ ...clash, workloads: [] })).toThrow('workloads');
  expect(() => simulateCluster({ ...clash, workloads: [{ host: 2, demand: [{}] }] })).toThrow('from 0 to 1');
  expect(() => simulateCluster(clash, 'best')).toThrow('policy');
});
