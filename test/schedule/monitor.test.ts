import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  HorizonClassifier,
  LevelAnalyzer,
  Monitor,
  MovingAverageAnalyzer,
  VoteAnalyzer,
} from '../../src/index.js';

const horizons = [1, 20, 100, 200];
const votes = (resource, rises) =>
  horizons.map((horizon, rank) => ({
    resource,
    horizon,
    aheadSeconds: 3 * horizon,
    rises: rises[rank] === '+',
  }));
const levels = (resource, median, low = median, high = median) =>
  votes(resource, '++++').map((forecast) => ({ ...forecast, level: { low, median, high } }));
const idle = { time: 0, cpu: 0, io: 0 };

describe('VoteAnalyzer', () => {
  it.each([
    ['++--', 'cpu'],
    ['+-+-', 'cpu'],
    ['+--+', undefined],
    ['--++', undefined],
  ])('needs more than half of 4, 3, 2, 1: %s', (rises, profile) =>
    expect(new VoteAnalyzer().update(idle, votes('cpu', rises)).profile).toBe(profile),
  );

  it('flips at every step when two resources pass, as published', () => {
    const analyzer = new VoteAnalyzer();
    const both = [...votes('cpu', '++++'), ...votes('io', '++++')];
    expect([1, 2, 3].map(() => analyzer.update(idle, both).profile)).toEqual(['cpu', 'io', 'cpu']);
  });

  it('takes weights, one for each horizon', () => {
    expect(new VoteAnalyzer({ weights: [9, 1, 1, 1] }).update(idle, votes('io', '+---')).profile).toBe('io');
    expect(() => new VoteAnalyzer({ weights: [1] }).update(idle, votes('io', '+---'))).toThrow('4 horizons');
  });
});

describe('MovingAverageAnalyzer', () => {
  it('follows a change late', () => {
    const analyzer = new MovingAverageAnalyzer({ alpha: 0.5, busy: { cpu: 0.8 } });
    const outlooks = [0, 1, 1, 1].map((cpu) => analyzer.update({ time: 0, cpu }));
    expect(outlooks.map(({ demand }) => demand.cpu)).toEqual([0, 0.5, 0.75, 0.875]);
    expect(outlooks.map(({ profile }) => profile)).toEqual(['idle', 'idle', 'idle', 'cpu']);
  });
});

describe('LevelAnalyzer', () => {
  it('never elects an idle resource', () => {
    const step = fc.tuple(fc.double({ min: 0, max: 2, noNaN: true }), fc.nat(2e7));
    fc.assert(
      fc.property(fc.array(step), (steps) => {
        const analyzer = new LevelAnalyzer();
        for (const [cpu, io] of steps) {
          const { profile } = analyzer.update(idle, [...levels('cpu', cpu), ...levels('io', io)]);
          const ratios = { cpu: cpu / 0.25, io: io / 5e6 };
          if (profile === 'idle') expect(Math.max(ratios.cpu, ratios.io)).toBeLessThan(1.001);
          else expect(ratios[profile]).toBeGreaterThan(0.749);
        }
      }),
    );
  });

  it('does not flutter at a threshold, or between two busy resources', () => {
    const analyzer = new LevelAnalyzer({ busy: { cpu: 1, io: 1 } });
    const steps = [
      [0.9, 0],
      [1.1, 0],
      [0.9, 0],
      [2, 2.2],
      [2, 3],
      [2.2, 2],
      [0, 0.7],
    ];
    const profiles = steps.map(
      ([cpu, io]) => analyzer.update(idle, [...levels('cpu', cpu), ...levels('io', io)]).profile,
    );
    expect(profiles).toEqual(['idle', 'cpu', 'cpu', 'cpu', 'io', 'io', 'idle']);
  });

  it('expects more than the median of a resource that bursts', () => {
    const { ahead, profile } = new LevelAnalyzer().update({ time: 0, cpu: 0 }, levels('cpu', 0, 0, 1));
    expect(ahead.map(({ aheadSeconds }) => aheadSeconds)).toEqual([3, 60, 300, 600]);
    expect(ahead[0].demand.cpu).toBeGreaterThan(0.1);
    expect(profile).toBe('idle');
  });

  it('draws a vague forecast towards the long run, and lets a sharp one stand', () => {
    const expected = (low, high) =>
      new LevelAnalyzer().update({ time: 0, cpu: 0 }, levels('cpu', 1, low, high)).ahead[0];
    expect(expected(1, 1).demand.cpu).toBe(1);
    expect(expected(0, 2).demand.cpu).toBeCloseTo(0.5);
  });

  it('does not call an unmeasured workload idle', () => {
    expect(new LevelAnalyzer().update({ time: 0 }, [])).toMatchObject({ profile: undefined, demand: {} });
  });
});

describe('Monitor', () => {
  it('counts waiting as demand, and marks use without it as a floor', () => {
    const seen = [];
    const monitor = new Monitor({ predictor: { push: (sample) => (seen.push(sample), []) } });
    expect(monitor.push({ time: 1, cpu: 0.5, waiting: 0.5, io: 1 }).outlook).toMatchObject({
      demand: { cpu: 1 },
      floors: ['io'],
    });
    expect(monitor.push({ time: 2, cpu: 0.5 }).outlook.floors).toEqual(['cpu']);
    expect(seen[0]).toEqual({ time: 1, cpu: 1, io: 1 });
  });

  it('ignores a repeated sample and refuses an earlier or bad one', () => {
    const monitor = new Monitor();
    expect(monitor.push({ time: 5, cpu: 1 }).event).toEqual({ type: 'profile', time: 5, profile: 'cpu' });
    expect(monitor.push({ time: 5, cpu: 0 }).event).toBeUndefined();
    expect(() => monitor.push({ time: 4, cpu: 0 })).toThrow('later than 5');
    expect(() => monitor.push({ time: 6, cpu: NaN })).toThrow('cpu');
    expect(monitor.push({ time: 6, cpu: 1 }).outlook.ahead[0].demand.cpu).toBe(1);
  });

  it('sees a busy phase coming with a trained classifier', async () => {
    const samples = Array.from({ length: 1240 }, (_, step) => ({
      time: 3000 * step,
      cpu: step % 40 < 20 ? 0.02 : 1,
    }));
    const classifier = new HorizonClassifier({ horizons: [5], pool: (task) => task.runHere() });
    await classifier.fit(samples.slice(0, 1200));
    const monitor = new Monitor({ predictor: classifier.track(samples.slice(0, 1200)) });
    const turn = samples.slice(1200).findIndex((sample) => monitor.push(sample).event?.profile === 'cpu');
    expect(turn).toBeGreaterThan(10);
    expect(turn).toBeLessThan(20);
  });

  it('watches a collector, and tells of each change once', async () => {
    async function* collector() {
      for (const [time, cpu] of [0, 0, 1, 1, 0].entries()) yield { time, cpu };
    }
    const heard = [];
    await new Monitor({ analyzer: new MovingAverageAnalyzer({ alpha: 1 }) }).watch(collector(), {
      onOutlook: ({ time }) => heard.push(time),
      onEvent: async ({ profile }) => heard.push(await sleep(1, profile)),
    });
    expect(heard).toEqual([0, 'idle', 1, 2, 'cpu', 3, 4, 'idle']);
  });

  it('stops at once when aborted, even while the collector is silent', async () => {
    const controller = new AbortController();
    const silent = { [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }) };
    const watching = new Monitor().watch(silent, { signal: controller.signal });
    controller.abort(new Error('enough'));
    await expect(watching).rejects.toThrow('enough');
  });
});
