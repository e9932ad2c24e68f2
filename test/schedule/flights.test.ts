import { expect, it } from 'vitest';
import { Scheduler } from '../../src/index.js';
import { clusterOf, thrownBy, withCode } from './cluster.js';

function moving(options = {}) {
  const cluster = clusterOf({ a: { x: 1, y: 1 }, b: {}, c: { v: 1, w: 1 } }, options);
  cluster.scheduler.setHost({ id: 'b', capacity: { cpu: 1 }, maxWorkloads: 1 });
  cluster.scheduler.beginMove(cluster.scheduler.decide('x'));
  return cluster;
}
const statusOfB = (scheduler) => scheduler.assess({ id: 'new', demand: { cpu: 1 } }, ['b'])[0].status;

it('reserves the destination, and lets the workload left behind be', () => {
  const { scheduler } = moving();
  expect(statusOfB(scheduler)).toBe('no-room');
  expect(scheduler.decide('x').cause).toBe('moving');
  expect(scheduler.decide('y').cause).toBe('content');
  expect(scheduler.hostOf('x')).toBe('a');
  expect(scheduler.assess({ id: 'x' }, ['b'])).toMatchObject([{ affinity: 1 }]);
});

it('backs off for twice as long after each failure', () => {
  const { scheduler, wait } = moving();
  for (const seconds of [30, 60, 120]) {
    scheduler.failMove('x');
    wait(seconds - 1);
    expect(scheduler.decide('x').cause).toBe('backoff');
    expect(scheduler.decide('y').action).toBe('stay');
    wait(1);
    scheduler.beginMove(scheduler.decide('x'));
  }
});

it('does not hold a refusal against the destination', () => {
  const { scheduler } = moving();
  scheduler.failMove('x', { refused: true });
  expect(scheduler.decide('x').cause).toBe('backoff');
  expect(scheduler.decide('y').to).toBe('b');
});

it.each([false, true])('follows a replacement to another host (already entered: %s)', (entered) => {
  const { scheduler } = moving();
  scheduler.removeWorkload('x');
  expect(statusOfB(scheduler)).toBe('no-room');
  if (entered) scheduler.setWorkload({ id: 'x2', host: 'c' });
  scheduler.completeMove('x', { host: 'c', workload: 'x2' });
  expect([scheduler.hostOf('x'), scheduler.hostOf('x2')]).toEqual([undefined, 'c']);
  expect(scheduler.decide('x2').cause).toBe('cooldown');
  expect(scheduler.decide('v').affinity).toBeCloseTo(1 / 3);
  expect(statusOfB(scheduler)).toBe('scored');
});

it('does not bring back a workload that ended during its move', () => {
  const { scheduler } = moving();
  scheduler.removeWorkload('x');
  scheduler.completeMove('x');
  expect(scheduler.workloads()).not.toContain('x');
  expect(statusOfB(scheduler)).toBe('scored');
});

it('keeps the cooldown of a workload that is removed and set again, across a restart too', () => {
  const { scheduler } = moving();
  scheduler.completeMove('x');
  scheduler.removeWorkload('x');
  const restored = Scheduler.fromJSON(JSON.parse(JSON.stringify(scheduler)), { now: () => 0 });
  expect(restored.workloads()).not.toContain('x');
  restored.setWorkload({ id: 'x', host: 'b' });
  expect(restored.decide('x').cause).toBe('cooldown');
});

it('keeps a reservation when its host is removed and added again', () => {
  const { scheduler } = moving();
  scheduler.removeHost('b');
  scheduler.setHost({ id: 'b', capacity: { cpu: 1 }, maxWorkloads: 1 });
  expect(statusOfB(scheduler)).toBe('no-room');
  scheduler.failMove('x');
  expect(statusOfB(scheduler)).toBe('scored');
});

it('respects both caps', () => {
  const layout = { a: { x: 1, y: 1 }, b: { v: 1, w: 1 }, c: {}, d: {} };
  expect(clusterOf(layout).scheduler.plan()).toHaveLength(2);
  expect(clusterOf(layout, { maxMovesInFlight: 1 }).scheduler.plan()).toHaveLength(1);
  const { scheduler, wait } = clusterOf(layout, { maxMovesPerHour: 1 });
  scheduler.beginMove(scheduler.decide('x'));
  scheduler.completeMove('x');
  wait(3599);
  expect(scheduler.decide('v')).toMatchObject({ cause: 'capped', alternative: 'd' });
  wait(1);
  expect(scheduler.decide('v').action).toBe('move');
});

it.each([
  [{ workload: 'x', from: 'a', to: 'c' }, 'already moving'],
  [{ workload: 'y', from: 'c', to: 'a' }, 'no longer on c'],
  [{ workload: 'y', from: 'a', to: 'a' }, 'there already'],
  [{ workload: 'y', from: 'a', to: 'b' }, 'limit of 1'],
  [{ workload: 'y', from: 'a', to: 'nowhere' }, 'no such host'],
])('refuses %j', (move, why) => {
  const { scheduler } = moving();
  expect(thrownBy(() => scheduler.beginMove({ ...move, reason: '' }))).toMatchObject(
    withCode('MOVE_REFUSED', why),
  );
  expect(scheduler.movesInFlight()).toMatchObject([{ workload: 'x', to: 'b' }]);
});

it.each([false, true])(
  'goes on once a clock that ran ahead is put right (across a restart: %s)',
  (restart) => {
    const world = clusterOf({ a: { x: 1, y: 1 }, b: {} }, { maxMovesPerHour: 1 });
    world.wait(3e7);
    const [move] = world.scheduler.plan();
    world.scheduler.beginMove(move);
    world.scheduler.failMove(move.workload);
    const scheduler = restart
      ? Scheduler.fromJSON(world.scheduler.toJSON(), { now: () => world.clock.time, maxMovesPerHour: 1 })
      : world.scheduler;
    world.clock.time = 3000;
    for (const id of ['x', 'y']) expect(scheduler.report(id, { time: 3000, demand: { cpu: 1 } })).toBe(true);
    expect(scheduler.decide(move.workload)).toMatchObject({ action: 'move', to: 'b' });
  },
);
