import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Affinity, ApplicationModels, Monitor, Scheduler } from '../../src/index.js';
import { thrownBy } from './cluster.js';

/**
 * A closed loop on the hosts `left` and `right`, where every workload starts on the left and every move is obeyed.
 * `jobs` and `strangers` give the cores wanted at each second; strangers are never registered.
 */
function loop({
  jobs,
  strangers = {},
  cores = 1,
  step = 3,
  hostReports = false,
  waits = true,
  monitor = () => new Monitor(),
  options = {},
}) {
  let seconds = 0;
  const settings = { now: () => 1000 * seconds, ...options };
  const world = { scheduler: new Scheduler(settings), moves: [], run, restart };
  for (const id of ['left', 'right']) world.scheduler.setHost({ id, capacity: { cpu: cores } });
  const monitors = Object.fromEntries(Object.keys(jobs).map((id) => [id, monitor(id)]));
  for (const id in jobs) world.scheduler.setWorkload({ id, host: 'left' });
  function restart() {
    world.scheduler = Scheduler.fromJSON(JSON.parse(JSON.stringify(world.scheduler)), settings);
  }
  function run(until) {
    while (seconds + step <= until) {
      const { scheduler } = world;
      const time = 1000 * (seconds += step);
      for (const host of scheduler.hosts()) {
        const here = Object.keys(jobs).filter((id) => scheduler.hostOf(id) === host);
        const total = here.reduce((sum, id) => sum + jobs[id](seconds), strangers[host]?.(seconds) ?? 0);
        for (const id of here) {
          const cpu = jobs[id](seconds) * Math.min(1, cores / total);
          scheduler.report(
            id,
            monitors[id].push({ time, cpu, waiting: waits ? jobs[id](seconds) - cpu : undefined }).outlook,
          );
        }
        if (hostReports) scheduler.reportHost(host, { time, cpu: Math.min(cores, total) });
      }
      for (const move of scheduler.plan()) {
        scheduler.beginMove(move);
        scheduler.completeMove(move.workload);
        world.moves.push({ ...move, seconds });
      }
    }
    return world.moves;
  }
  return world;
}

const steady = (cores) => () => cores;
const between =
  (from, to, cores, otherwise = 0) =>
  (seconds) =>
    seconds > from && seconds <= to ? cores : otherwise;

describe('unregistered load', () => {
  it.each([1, 4, 64])('moves a waiting workload to the empty host, once, on hosts of %i cores', (cores) => {
    const world = loop({ cores, jobs: { job: steady(1) }, strangers: { left: steady(4 * cores - 1) } });
    expect(world.run(9)).toEqual([]);
    expect(world.scheduler.unregisteredLoad('left').cpu).toBeCloseTo(4 * cores - 1);
    expect(world.scheduler.unregisteredLoad('right')).toEqual({});
    expect(world.run(60)).toMatchObject([{ to: 'right', affinity: expect.closeTo(0.25, 1) }]);
    expect(world.run(10_000)).toHaveLength(1);
  });

  it('remembers the host that was left, across a restart too', () => {
    const world = loop({ jobs: { job: steady(1) }, strangers: { left: steady(3), right: steady(2) } });
    world.run(100);
    world.restart();
    expect(world.run(3600)).toHaveLength(1);
    expect(world.scheduler.assess({ id: 'job' }, ['left'])[0].affinity).toBeLessThan(0.33);
  });

  it('tries a host again at ever longer intervals when every host makes it wait', () => {
    const moves = loop({
      step: 30,
      jobs: { job: steady(1) },
      strangers: { left: steady(3), right: steady(3) },
    }).run(86_400);
    expect(moves.length).toBeGreaterThan(1);
    expect(moves.length).toBeLessThan(5);
  });

  it('keeps off a destination that its own use shows to be full, until it clears', () => {
    const strangers = { left: steady(1), right: between(0, 600, 3) };
    const world = loop({ jobs: { job: steady(1) }, strangers, hostReports: true });
    expect(world.run(600)).toEqual([]);
    expect(world.run(900)).toMatchObject([{ to: 'right' }]);
  });

  it('blames nobody for waiting that known workloads explain', () => {
    fc.assert(
      fc.property(
        fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 }),
        fc.integer({ min: 1, max: 8 }),
        fc.nat(10),
        fc.boolean(),
        (tenths, cores, stranger, hostReports) => {
          fc.pre(stranger + tenths.reduce((sum, each) => sum + each / 10, 0) <= 20 * cores);
          const jobs = Object.fromEntries(tenths.map((each, index) => [`job${index}`, steady(each / 10)]));
          const strangers = { left: steady(stranger) };
          const world = loop({ jobs, cores, strangers, hostReports, options: { maxMovesInFlight: 0 } });
          world.run(9);
          const inferred = world.scheduler.unregisteredLoad('left').cpu ?? 0;
          // Without the host's own use, a stranger shows only once the workloads wait enough.
          if (hostReports || inferred > 1e-6) expect(inferred).toBeCloseTo(stranger);
        },
      ),
      { seed: 1 },
    );
  });

  /** The scheduler after five minutes of the same samples. */
  function after(sample, left, right = undefined) {
    let time = 0;
    const scheduler = new Scheduler({ now: () => time });
    for (const id of ['left', 'right']) scheduler.setHost({ id, capacity: { cpu: 4, io: 100 } });
    scheduler.setWorkload({ id: 'job', host: 'left' });
    const monitor = new Monitor();
    for (let step = 0; step < 100; step++) {
      time += 3000;
      scheduler.report('job', monitor.push({ time, ...sample }).outlook);
      if (left) scheduler.reportHost('left', { time, ...left(step) });
      if (right) scheduler.reportHost('right', { time, ...right(step) });
    }
    return scheduler;
  }
  const probe = (cpu, method = 'one') => ({ probe: { cpu, method } });

  it.each([
    ['a quota on an idle host', 'stay', { cpu: 0.25, waiting: 0.75 }, () => ({ cpu: 0.3 })],
    ['steal', 'move', { cpu: 0.5, waiting: 0 }, () => ({ cpu: 0.5, steal: 0.5 })],
    [
      'steal on both hosts',
      'stay',
      { cpu: 0.5, waiting: 0 },
      () => ({ cpu: 0.5, steal: 0.5 }),
      () => ({ signals: { steal: 0.5 } }),
    ],
    ["the host's run queue", 'move', { cpu: 0.5 }, () => ({ cpu: 4, waiting: 4 })],
    ["the host's disk traffic", 'move', { io: 50 }, () => ({ io: 200 })],
    ['slow probes', 'move', { cpu: 1 }, (step) => probe(step < 50 ? 1 : 4)],
    [
      'slow probes at the destination',
      'stay',
      { cpu: 0.5, waiting: 0.5 },
      undefined,
      (step) => probe(step < 50 ? 1 : 4),
    ],
    ['one slow probe', 'stay', { cpu: 1 }, (step) => (step === 85 ? probe(9) : step < 85 ? probe(1) : {})],
    ['probes of another method', 'stay', { cpu: 1 }, (step) => (step < 50 ? probe(1) : probe(4, 'other'))],
  ])('%s: %s', (_name, action, sample, left, right) => {
    expect(after(sample, left, right).decide('job').action).toBe(action);
  });

  it('is not overruled by a table, nor learnt as the fault of a known neighbour', () => {
    const affinity = new Affinity({ table: { cpu: { cpu: 1 } } });
    const world = loop({
      jobs: { one: steady(0.5), two: steady(0.5) },
      strangers: { left: steady(3) },
      options: { affinity, maxMovesInFlight: 0 },
    });
    world.run(60);
    expect(world.scheduler.decide('one').affinity).toBeCloseTo(0.25);
    world.scheduler.observe('one', 0.25);
    const busy = { profile: 'cpu', demand: { cpu: 0.5 } };
    expect(affinity.estimate({ job: busy, neighbours: [busy], capacity: { cpu: 1 } })).toBeCloseTo(1);
  });

  it('leaves what is observed to be learnt, where it is too slight to set a table aside', () => {
    const world = loop({
      jobs: { one: steady(0.5), two: steady(0.5) },
      strangers: { left: steady(0.3) },
      hostReports: true,
      options: { affinity: new Affinity({ table: { cpu: { cpu: 1 } } }), maxMovesInFlight: 0 },
    });
    world.run(60);
    world.scheduler.observe('one', 0.75);
    expect(world.scheduler.decide('one').affinity).toBeCloseTo(0.75);
  });

  it('refuses a bad report, and ignores an old one or an unknown host', () => {
    const scheduler = after({ cpu: 1 }, () => ({ cpu: 1 }));
    expect(() => scheduler.reportHost('left', { time: 0, steal: -1 })).toThrow('steal must be');
    expect(scheduler.reportHost('left', { time: 0, cpu: 4 })).toBe(false);
    expect(scheduler.reportHost('nowhere', { time: 0, cpu: 4 })).toBe(false);
  });
});

describe('evidence that contention will last', () => {
  it('moves nothing for a burst of 2 s, whenever it comes and whoever causes it', () => {
    fc.assert(
      fc.property(
        fc.constantFrom(0.5, 1, 2, 3),
        fc.oneof(fc.nat(12), fc.nat(200)),
        fc.constantFrom(1, 2, 8),
        fc.boolean(),
        fc.boolean(),
        fc.boolean(),
        (step, from, cores, known, tracked, waits) => {
          // The share of each step that the burst covers.
          const burst = (seconds) =>
            (cores * Math.max(0, Math.min(seconds, from + 2) - Math.max(seconds - step, from))) / step;
          const models = new ApplicationModels();
          const monitor = (id) => new Monitor({ predictor: tracked ? models.track(id) : undefined });
          const jobs = { steady: steady(1), ...(known && { burst }) };
          expect(
            loop({ step, jobs, monitor, waits, strangers: known ? {} : { left: burst } }).run(from + 120),
          ).toEqual([]);
        },
      ),
      { seed: 1, numRuns: 25 },
    );
  });

  it('parts two busy workloads within half a minute', () => {
    const [move] = loop({ jobs: { one: steady(1), two: between(300, Infinity, 1) } }).run(600);
    expect(move.seconds).toBeGreaterThan(306);
    expect(move.seconds).toBeLessThanOrEqual(330);
  });

  it('sits out episodes that have been short, and leaves at once those that have been long', () => {
    const decisionAfter = (length, age) => {
      const strangers = { left: (seconds) => (seconds % 1500 >= 1500 - length ? 3 : 0), right: steady(0) };
      const world = loop({ jobs: { job: steady(1) }, strangers, options: { maxMovesInFlight: 0 } });
      world.run(6000 - length + age);
      return world.scheduler.decide('job').cause;
    };
    expect(decisionAfter(36, 30)).toBe('not-worth-it');
    expect(decisionAfter(240, 3)).toBe('capped');
  });

  it('does not move a job that is about to end', () => {
    const world = loop({ jobs: { job: steady(1) }, strangers: { left: steady(3) } });
    world.scheduler.setWorkload({ id: 'job', host: 'left', endsAt: 35_000 });
    expect(world.run(33)).toEqual([]);
  });
});

describe('a saved scheduler', () => {
  it('keeps cooldowns, moves in flight, back-offs and the hourly cap', () => {
    const options = { now: () => 0, maxMovesPerHour: 3 };
    const scheduler = new Scheduler(options);
    for (const id of ['a', 'b', 'gone']) scheduler.setHost({ id, capacity: { cpu: 1 } });
    for (const id of ['moved', 'failed', 'flying', 'next']) scheduler.setWorkload({ id, host: 'a' });
    const begin = (on, workload, to) => on.beginMove({ workload, from: 'a', to, reason: '' });
    begin(scheduler, 'moved', 'b');
    scheduler.completeMove('moved');
    begin(scheduler, 'failed', 'b');
    scheduler.failMove('failed');
    begin(scheduler, 'flying', 'gone');
    scheduler.removeHost('gone');
    const restored = Scheduler.fromJSON(JSON.parse(JSON.stringify(scheduler)), options);
    expect(restored.toJSON()).toEqual(scheduler.toJSON());
    expect(['moved', 'failed', 'flying'].map((id) => restored.decide(id).cause)).toEqual([
      'cooldown',
      'backoff',
      'moving',
    ]);
    expect(() => begin(restored, 'next', 'b')).toThrow('cap on moves');
    restored.setHost({ id: 'gone', capacity: { cpu: 1 } });
    restored.completeMove('flying');
    expect(restored.hostOf('flying')).toBe('gone');
  });

  it('opens as 0.2.0 saved it', () => {
    const json = JSON.parse(readFileSync(new URL('saved-by-0.2.0.json', import.meta.url), 'utf8'));
    const scheduler = Scheduler.fromJSON(json, { now: () => 10_000 });
    const causes = ['moved', 'failed', 'flying'].map((id) => scheduler.decide(id).cause);
    expect(causes).toEqual(['cooldown', 'backoff', 'moving']);
    expect(scheduler.unregisteredLoad('a')).toEqual({ cpu: 3 });
  });

  it('refuses damage', () => {
    const damaged = { format: 'forerun-scheduler', version: 1, state: { hosts: [{}] } };
    expect(thrownBy(() => Scheduler.fromJSON(damaged, { now: Date.now })).code).toBe('INVALID_SNAPSHOT');
  });
});
