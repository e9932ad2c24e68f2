import { expect, it } from 'vitest';
import { Affinity, Scheduler } from '../../src/index.js';
import { clusterOf, thrownBy, withCode } from './cluster.js';

const busy = { id: 'new', demand: { cpu: 1 } };

it('tells no data from bad, and both from no room', () => {
  const { scheduler } = clusterOf({ good: {}, bad: { x: 1 }, silent: {}, closed: {} });
  scheduler.setWorkload({ id: 'quiet', host: 'silent' });
  scheduler.setHost({ id: 'closed', capacity: { cpu: 1 }, cordoned: true });
  expect(scheduler.assess(busy, ['bad', 'good', 'silent', 'stranger', 'closed'])).toMatchObject([
    { host: 'bad', status: 'scored', affinity: expect.closeTo(0.5), score: expect.closeTo(0.5) },
    { host: 'good', status: 'scored', affinity: 1, score: 1 },
    { host: 'silent', status: 'no-data' },
    { host: 'stranger', status: 'no-data' },
    { host: 'closed', status: 'no-room' },
  ]);
  expect(scheduler.assess({ id: 'new' }, ['good'])).toMatchObject([{ status: 'no-data' }]);
  expect(scheduler.hostOf('new')).toBeUndefined();
});

it('expects a new workload to behave like its kind, while that is fresh', () => {
  const { scheduler, clock } = clusterOf({ a: { x: 2 }, b: {} });
  scheduler.setWorkload({ id: 'x', host: 'a', kind: 'etl' });
  expect(scheduler.assess({ id: 'new', kind: 'etl' }, ['b'])[0].affinity).toBeCloseTo(0.5);
  clock.time = 61_000;
  expect(scheduler.assess({ id: 'new', kind: 'etl' }, ['b'])[0].status).toBe('no-data');
});

it.each([[{ demand: { cpu: 0.2 } }], [{}]])('spreads a burst of new workloads like %j', (spec) => {
  const { scheduler } = clusterOf({ a: {}, b: {} });
  const hosts = ['1', '2', '3', '4'].map((id) => scheduler.place({ id, ...spec }).host);
  expect(hosts).toEqual(['a', 'b', 'a', 'b']);
});

it('prefers a host without data to one known to be bad, and a good one to both', () => {
  const { scheduler } = clusterOf({ bad: { x: 1 }, silent: {}, good: {} });
  scheduler.setWorkload({ id: 'quiet', host: 'silent' });
  expect(scheduler.place(busy).host).toBe('good');
  expect(scheduler.place({ ...busy, id: 'next' }).host).toBe('silent');
});

it('places by a table alone, with the table of each type of machine', () => {
  const scheduler = new Scheduler({ now: () => 0, affinity: new Affinity({ table: { db: { db: 0.3 } } }) });
  scheduler.setHost({ id: 'disk', capacity: {} });
  scheduler.setHost({ id: 'flash', capacity: {}, affinity: new Affinity({ table: { db: { db: 0.9 } } }) });
  for (const host of ['disk', 'flash']) scheduler.setWorkload({ id: host, host, kind: 'db' });
  expect(scheduler.place({ id: 'new', kind: 'db' })).toMatchObject({
    host: 'flash',
    affinity: expect.closeTo(0.9),
  });
});

it('fills requests exactly, and records nothing when no host has room', () => {
  const { scheduler } = clusterOf({});
  scheduler.setHost({ id: 'a', capacity: { cpu: 8 }, allocatable: { cpu: 0.3 } });
  const hosts = [0.1, 0.2, 0.01].map((cpu) => scheduler.place({ id: `${cpu}`, requests: { cpu } }).host);
  expect(hosts).toEqual(['a', 'a', undefined]);
  expect(scheduler.workloads()).toEqual(['0.1', '0.2']);
});

it('takes no report that is older, empty or about a stranger', () => {
  const { scheduler } = clusterOf({ a: { x: 1, y: 1 } });
  expect(scheduler.report('x', { time: -1, demand: { cpu: 0 } })).toBe(false);
  expect(scheduler.report('x', { time: 0, demand: {} })).toBe(false);
  expect(scheduler.report('stranger', { time: 0, demand: { cpu: 0 } })).toBe(false);
  expect(scheduler.decide('x').affinity).toBeCloseTo(0.5);
});

it('refuses bad input by name, and changes nothing', () => {
  const { scheduler } = clusterOf({ a: { x: 1 } });
  expect(() => new Scheduler({})).toThrow('now must be a function');
  expect(() => new Scheduler({ now: Date.now, threshold: 60 })).toThrow('threshold');
  expect(() => scheduler.setHost({ id: 'b', capacity: { cpu: 0 } })).toThrow('capacity.cpu');
  expect(() => scheduler.report('x', { time: 0, demand: { cpu: -1 } })).toThrow('demand.cpu');
  expect(() => scheduler.setWorkload({ id: 'x', host: 'a', pined: true })).toThrow('Did you mean pinned?');
  expect(() => scheduler.setHost({ id: 'b', capacity: {}, cordonned: true })).toThrow(
    'Did you mean cordoned?',
  );
  expect(() => scheduler.place({ id: 'x' })).toThrow('not placed yet');
  expect(thrownBy(() => scheduler.setWorkload({ id: 'x', host: 'b' }))).toMatchObject(
    withCode('NOT_FOUND', '"b"'),
  );
  expect([scheduler.hosts(), scheduler.hostOf('x')]).toEqual([['a'], 'a']);
});

it('refuses a resource that it does not know', () => {
  const { scheduler } = clusterOf({ a: {} });
  expect(() => scheduler.setHost({ id: 'b', capacity: { cores: 4 } })).toThrow(/"cores". It has cpu, io/);
  expect(() => scheduler.place({ id: 'x', requests: { mem: 1e9 } })).toThrow(/Did you mean memory/);
});

it("takes a probe's own reading for times, and not for cores in use", () => {
  const { scheduler, clock } = clusterOf({ a: {} });
  for (const cpu of [0.1, 0.1, 0.1, 0.3])
    scheduler.reportHost('a', { time: (clock.time += 3000), cpu, method: 'native/quick/1', signals: {} });
  expect(scheduler.unregisteredLoad('a').cpu).toBeCloseTo(2);
});
