import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Affinity, Scheduler } from '../../src/index.js';

const tenths = (min, max) => fc.integer({ min, max }).map((value) => value / 10);
const anyCluster = fc.record({
  policy: fc.constantFrom('gain', 'published'),
  hosts: fc.array(fc.record({ cpu: fc.integer({ min: 1, max: 4 }), slots: fc.integer({ min: 2, max: 8 }) }), {
    minLength: 2,
    maxLength: 6,
    size: 'max',
  }),
  workloads: fc.array(
    fc.record({
      request: tenths(0, 8),
      cpu: tenths(0, 20),
      io: tenths(0, 8),
      kind: fc.constantFrom('a', 'b'),
      pinned: fc.nat(5).map((n) => n === 0),
    }),
    { minLength: 3, maxLength: 20, size: 'max' },
  ),
});

/** Workloads are packed into the first host with room, so that there is something to mend. */
function build({ policy, hosts, workloads }, options = {}) {
  let time = 0;
  const scheduler = new Scheduler({ now: () => time, policy, ...options });
  hosts.forEach(({ cpu, slots }, id) =>
    scheduler.setHost({ id: `${id}`, capacity: { cpu, io: 1 }, maxWorkloads: slots }),
  );
  workloads.forEach(({ request, kind, pinned }, id) =>
    scheduler
      .hosts()
      .some(
        (host) => scheduler.place({ id: `${id}`, kind, pinned, requests: { cpu: request } }, [host]).host,
      ),
  );
  const wait = (seconds, shift = 0) => {
    time += 1000 * seconds;
    for (const id of scheduler.workloads()) {
      const { cpu, io } = workloads[(Number(id) + shift) % workloads.length];
      scheduler.report(id, { time, demand: { cpu, io } });
    }
  };
  wait(0);
  return { scheduler, wait };
}

it('never exceeds capacity and never moves the pinned, however moves end', () => {
  const steps = fc.array(fc.tuple(fc.constantFrom('complete', 'fail', 'hang'), fc.nat(20)), {
    minLength: 5,
    maxLength: 25,
  });
  let moves = 0;
  fc.assert(
    fc.property(anyCluster, steps, (cluster, endings) => {
      const { scheduler, wait } = build(cluster, { cooldownSeconds: 0 });
      for (const [ending, shift] of endings) {
        for (const move of scheduler.plan()) {
          expect(cluster.workloads[move.workload].pinned).toBe(false);
          scheduler.beginMove(move);
          moves++;
        }
        const flying = scheduler.movesInFlight();
        cluster.hosts.forEach(({ cpu, slots }, host) => {
          const held = scheduler
            .workloads()
            .filter(
              (id) =>
                scheduler.hostOf(id) === `${host}` ||
                flying.some(({ workload, to }) => workload === id && to === `${host}`),
            );
          expect(held.length).toBeLessThanOrEqual(slots);
          expect(held.reduce((total, id) => total + cluster.workloads[id].request, 0)).toBeLessThan(
            cpu + 1e-9,
          );
        });
        if (flying[0] && ending !== 'hang') scheduler[`${ending}Move`](flying[0].workload);
        wait(30, shift);
      }
    }),
  );
  expect(moves).toBeGreaterThan(100);
});

it('settles under steady load, even with no cooldown or cost, and never repeats a placement', () => {
  let moves = 0;
  fc.assert(
    fc.property(anyCluster, fc.boolean(), (cluster, paired) => {
      const affinity = new Affinity(paired ? { table: { a: { b: 0.3 }, b: { b: 0.8 } } } : {});
      const { scheduler, wait } = build(
        { ...cluster, policy: 'gain' },
        { cooldownSeconds: 0, moveCostSeconds: 0, affinity },
      );
      const seen = new Set();
      for (let plan = scheduler.plan(); plan.length > 0; plan = scheduler.plan()) {
        const placement = scheduler
          .workloads()
          .sort()
          .map((id) => scheduler.hostOf(id))
          .join();
        expect(seen.has(placement)).toBe(false);
        seen.add(placement);
        for (const move of plan) scheduler.beginMove(move);
        for (const move of plan) scheduler.completeMove(move.workload);
        moves += plan.length;
        wait(3);
      }
    }),
    { numRuns: 200 },
  );
  expect(moves).toBeGreaterThan(100);
});

it('leaks no reservation when moves fail', () => {
  let moves = 0;
  fc.assert(
    fc.property(anyCluster, fc.boolean(), (cluster, refused) => {
      const { scheduler } = build(cluster, { backoffSeconds: 0 });
      const picture = () => [
        scheduler.plan(),
        ...[0.1, 0.5, 1].map((cpu) => scheduler.assess({ id: 'probe', requests: { cpu } })),
      ];
      const before = picture();
      for (const move of before[0]) scheduler.beginMove(move);
      picture();
      for (const move of before[0]) scheduler.failMove(move.workload, { refused });
      moves += before[0].length;
      expect(scheduler.movesInFlight()).toEqual([]);
      expect(picture()).toEqual(before);
    }),
  );
  expect(moves).toBeGreaterThan(30);
});

it('moves to the best-scored host', () => {
  let moves = 0;
  fc.assert(
    fc.property(anyCluster, (cluster) => {
      const affinity = new Affinity({ table: { a: { b: 0.7 } } });
      const { scheduler } = build({ ...cluster, policy: 'gain' }, { threshold: 0, affinity });
      for (const id of scheduler.workloads()) {
        const { action, from, to } = scheduler.decide(id);
        if (action !== 'move') continue;
        const others = scheduler
          .assess({ id })
          .filter(({ host, status }) => host !== from && status === 'scored');
        expect(others.find(({ host }) => host === to).score).toBeCloseTo(
          Math.max(...others.map(({ score }) => score)),
          6,
        );
        moves++;
      }
    }),
  );
  expect(moves).toBeGreaterThan(100);
});

it('places on the best-scored host', () => {
  fc.assert(
    fc.property(anyCluster, tenths(1, 20), (cluster, cpu) => {
      const { scheduler } = build({ ...cluster, policy: 'gain' });
      const newcomer = { id: 'new', demand: { cpu } };
      const scored = scheduler.assess(newcomer).filter(({ status }) => status === 'scored');
      fc.pre(scored.length > 1);
      const { host } = scheduler.place(newcomer);
      expect(scored.find((each) => each.host === host).score).toBeCloseTo(
        Math.max(...scored.map(({ score }) => score)),
        6,
      );
    }),
  );
});
