import { describe, expect, it } from 'vitest';
import { Affinity } from '../../src/index.js';
import { clusterOf } from './cluster.js';

const clash = { a: { x: 1, y: 1 }, b: {} };

describe('the gain policy', () => {
  it('parts two busy workloads, and gives its numbers', () => {
    const decision = clusterOf(clash).scheduler.decide('x');
    expect(decision).toMatchObject({ action: 'move', from: 'a', to: 'b', affinityThere: 1, costSeconds: 30 });
    expect(decision.affinity).toBeCloseTo(0.5);
    expect(decision.gainSeconds).toBeCloseTo(600);
    expect(decision.reason).toContain('gains 600.0 s');
  });

  it('moves only when the gain exceeds the cost', () => {
    expect(clusterOf(clash, { moveCostSeconds: 599 }).scheduler.decide('x').action).toBe('move');
    expect(clusterOf(clash, { moveCostSeconds: 601 }).scheduler.decide('x').action).toBe('stay');
  });

  it('counts the harm to new neighbours, which the published rule ignores', () => {
    const layout = { a: { x: 1, y: 1 }, b: { z: 0.5 } };
    const affinity = new Affinity({ table: { frail: { bully: 0.1 } } });
    for (const [policy, action] of [
      ['gain', 'stay'],
      ['published', 'move'],
    ]) {
      const { scheduler } = clusterOf(layout, { affinity, policy });
      scheduler.setWorkload({ id: 'x', host: 'a', kind: 'bully' });
      scheduler.setWorkload({ id: 'z', host: 'b', kind: 'frail' });
      expect(scheduler.decide('x').action).toBe(action);
    }
  });

  it('moves before a forecast clash, and sits out one that is about to end', () => {
    const { scheduler } = clusterOf(clash);
    const ahead = (cpu) => [{ aheadSeconds: 10, demand: { cpu } }];
    scheduler.report('x', { time: 0, demand: { cpu: 0 }, ahead: ahead(1) });
    expect(scheduler.decide('x').action).toBe('move');
    scheduler.report('x', { time: 0, demand: { cpu: 1 }, ahead: ahead(0) });
    expect(scheduler.decide('x')).toMatchObject({ action: 'stay', cause: 'content' });
  });

  it('does not move for a workload that is about to finish', () => {
    const { scheduler } = clusterOf(clash);
    scheduler.setWorkload({ id: 'y', host: 'a', endsAt: 15_000 });
    expect(scheduler.plan()).toEqual([]);
  });

  it('prefers a steady neighbour to an erratic one of the same mean', () => {
    const { scheduler } = clusterOf({ a: { x: 0.5, y: 1 }, b: { erratic: 0.3 }, c: { steady: 0.4 } });
    const ahead = [{ aheadSeconds: 1, demand: { cpu: 0.3 }, spread: { cpu: 0.5 } }];
    scheduler.report('erratic', { time: 0, demand: { cpu: 0.3 }, ahead });
    expect(scheduler.decide('x').to).toBe('c');
  });

  it('leaves alone what would suffer anywhere', () => {
    const { scheduler } = clusterOf({ a: { giant: 5, y: 0.5 }, b: {} });
    expect(scheduler.decide('giant')).toMatchObject({ cause: 'suffers-anywhere', alternative: 'b' });
    expect(scheduler.plan()).toMatchObject([{ workload: 'y', to: 'b' }]);
  });

  it('takes use on a full host as a floor of demand', () => {
    const { scheduler } = clusterOf({ a: { x: 0.5, y: 0.5 }, b: {} });
    expect(scheduler.decide('x').cause).toBe('content');
    for (const id of ['x', 'y']) scheduler.report(id, { time: 0, demand: { cpu: 0.5 }, floors: ['cpu'] });
    expect(scheduler.decide('x').affinity).toBeCloseTo(0.5);
    scheduler.report('y', { time: 0, demand: { cpu: 0.3 }, floors: ['cpu'] });
    expect(scheduler.decide('x').affinity).toBe(1);
  });

  it('does not take a burst that fills a host for lasting need', () => {
    const { scheduler } = clusterOf({ a: { x: 0.5, y: 0.5 }, b: {} });
    const ahead = [{ aheadSeconds: 3, demand: { cpu: 0.4 } }];
    for (const id of ['x', 'y'])
      scheduler.report(id, { time: 0, demand: { cpu: 0.5 }, ahead, floors: ['cpu'] });
    expect(scheduler.decide('x').affinity).toBe(1);
  });

  it('puts a CPU-bound workload beside a disk-bound one', () => {
    const { scheduler } = clusterOf({ a: { x: 1, y: 1 }, b: { z: 1 }, c: { copy: 0 } });
    scheduler.setHost({ id: 'c', capacity: { cpu: 1, io: 100 } });
    scheduler.report('copy', { time: 0, demand: { cpu: 0, io: 100 } });
    expect(scheduler.decide('x')).toMatchObject({ to: 'c', harmSeconds: 0 });
  });
});

describe('the published policy', () => {
  it('moves to the best host below 0.6, and not above', () => {
    const layout = (cpu) => ({ a: { x: 1, y: cpu }, b: { z: 0.3 }, c: { w: 0.1 } });
    const decide = (cpu) => clusterOf(layout(cpu), { policy: 'published' }).scheduler.decide('x');
    expect(decide(0.7)).toMatchObject({ action: 'move', to: 'c' });
    expect(decide(0.6)).toMatchObject({ action: 'stay', cause: 'content' });
  });

  it('stays when its own host is the best', () => {
    const { scheduler } = clusterOf({ a: { x: 1, y: 1 }, b: { z: 1 } }, { policy: 'published' });
    expect(scheduler.decide('x').cause).toBe('suffers-anywhere');
  });
});

describe.each(['gain', 'published'])('limits under %s', (policy) => {
  it('never moves a pinned workload', () => {
    const { scheduler } = clusterOf(clash, { policy });
    scheduler.setWorkload({ id: 'x', host: 'a', pinned: true });
    expect(scheduler.decide('x').cause).toBe('pinned');
    expect(scheduler.plan()).toMatchObject([{ workload: 'y' }]);
  });

  it('holds still when its own report, a neighbour’s or the destination’s is stale', () => {
    for (const [silent, cause] of [
      ['x', 'stale'],
      ['y', 'stale'],
      ['z', 'no-destination'],
    ]) {
      const { scheduler, demands, wait } = clusterOf({ a: { x: 1, y: 1 }, b: { z: 0 } }, { policy });
      demands.delete(silent);
      wait(60);
      expect(scheduler.decide('x').action).toBe('move');
      wait(1);
      expect(scheduler.decide('x').cause).toBe(cause);
      expect(scheduler.plan()).toEqual([]);
    }
  });

  it('does not take a workload that never reported for an idle one', () => {
    const { scheduler } = clusterOf(clash, { policy });
    scheduler.setWorkload({ id: 'silent', host: 'b' });
    expect(scheduler.decide('x').cause).toBe('no-destination');
    expect(scheduler.decide('silent').cause).toBe('no-data');
  });

  it('keeps off cordoned hosts and hosts short of memory', () => {
    const { scheduler } = clusterOf({ ...clash, c: {} }, { policy });
    scheduler.setHost({ id: 'b', capacity: { cpu: 1 }, cordoned: true });
    scheduler.setHost({ id: 'c', capacity: { cpu: 1, memory: 10 } });
    scheduler.report('x', { time: 0, demand: { cpu: 1, memory: 11 } });
    expect(scheduler.decide('x').cause).toBe('no-destination');
    expect(scheduler.decide('y').to).toBe('c');
  });

  it('rests after a move, and keeps away from the host it left for longer', () => {
    const { scheduler, demands, wait } = clusterOf({ a: { x: 1, y: 1 }, b: { z: 0 } }, { policy });
    scheduler.beginMove(scheduler.decide('x'));
    scheduler.completeMove('x');
    demands.set('y', 0).set('z', 1);
    wait(299);
    expect(scheduler.decide('x').cause).toBe('cooldown');
    wait(600);
    expect(scheduler.decide('x').cause).toBe('no-destination');
    wait(1);
    expect(scheduler.decide('x').to).toBe('a');
  });

  it('plans no two moves into one gap, and changes nothing by planning', () => {
    const { scheduler } = clusterOf({ a: { w: 1, x: 1 }, b: { y: 1, z: 1 }, c: {} }, { policy });
    expect(scheduler.plan()).toHaveLength(1);
    expect(scheduler.plan()).toHaveLength(1);
    expect(scheduler.movesInFlight()).toEqual([]);
  });
});

it('finds the one free host among hundreds', () => {
  const layout = Object.fromEntries(Array.from({ length: 300 }, (_, n) => [`h${n}`, { [`w${n}`]: 1 }]));
  const { scheduler } = clusterOf({ ...layout, h150: {}, crowded: { x: 1, y: 1 } });
  expect(scheduler.plan()).toMatchObject([{ from: 'crowded', to: 'h150' }]);
});
