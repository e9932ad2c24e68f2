import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { chooseHost, orderQueue, runOrWait, slowestPart } from '../../src/index.js';
import { around } from './predictions.js';

describe('chooseHost', () => {
  const hosts = [
    { host: 'erratic', prediction: around(8, 0.3) },
    { host: 'steady', prediction: around(11, 0.01) },
    { host: 'busy', prediction: around(5), waitSeconds: 20 },
    { host: 'new', prediction: undefined },
  ];

  it('takes the earliest expected end, the wait included', () => {
    expect(chooseHost(hosts).ranking.map(({ host }) => host)).toEqual(['erratic', 'steady', 'busy']);
  });

  it('takes the safer host for a tight deadline, and the quicker for a loose one', () => {
    expect(chooseHost(hosts, { deadlineSeconds: 12 }).host).toBe('steady');
    expect(chooseHost(hosts, { deadlineSeconds: 1000 }).host).toBe('erratic');
  });

  it('has no answer without a prediction', () => {
    expect(chooseHost(hosts.slice(3))).toBeUndefined();
  });
});

describe('runOrWait', () => {
  it.each([
    ['wait', 'time to wait', 30, 10, 100],
    ['run', 'risk the deadline', 30, 20, 40],
    ['run', 'too little', 10.5, 10, 100],
    ['wait', 'better chance', 100, 10, 31],
    ['run', 'risk the deadline', 30, 10, -1],
  ])('says %s (%s)', (action, why, now, later, deadlineSeconds) => {
    const advice = runOrWait({
      now: around(now, 0.1),
      later: around(later, 0.1),
      waitSeconds: 20,
      deadlineSeconds,
    });
    expect(advice).toMatchObject({ action, reason: expect.stringContaining(why) });
  });

  it('runs when it has nothing to go on', () => {
    expect(runOrWait({ now: around(1), later: undefined, waitSeconds: 1, deadlineSeconds: 9 }).action).toBe(
      'run',
    );
  });
});

describe('orderQueue', () => {
  const job = (name, seconds, rest = {}) => ({ name, prediction: seconds && around(seconds), ...rest });
  const order = (...jobs) =>
    orderQueue(jobs)
      .map(({ name }) => name)
      .join('');

  it('puts short and weighty jobs first, unknown ones in the middle, and keeps ties in order', () => {
    expect(order(job('a', 9), job('b'), job('c', 1), job('d', 5), job('e', 5))).toBe('cbdea');
    expect(order(job('a', 1), job('b', 9, { weight: 10 }))).toBe('ba');
    expect(order(job('a'), job('b', undefined, { deadlineSeconds: 5 }), job('c'))).toBe('bac');
  });

  it('brings a long job forward only as far as its deadline needs', () => {
    expect(order(job('a', 1), job('b', 2), job('c', 10, { deadlineSeconds: 11.5 }))).toBe('acb');
    expect(order(job('a', 1), job('b', 2), job('c', 10, { deadlineSeconds: 9 }))).toBe('abc');
  });

  it('keeps the deadlines that several workers can meet side by side', () => {
    const jobs = [
      job('a', 1),
      job('b', 10, { deadlineSeconds: 10.5 }),
      job('c', 10, { deadlineSeconds: 10.5 }),
    ];
    expect(orderQueue(jobs, { workers: 2 }).at(-1).name).toBe('a');
  });

  it('meets as many deadlines as the best of all orders', () => {
    const orders = (jobs) =>
      jobs.length
        ? jobs.flatMap((first, at) => orders(jobs.toSpliced(at, 1)).map((rest) => [first, ...rest]))
        : [[]];
    const met = (jobs, end = 0) =>
      jobs.filter((one) => (end += one.prediction.mean) <= one.deadlineSeconds).length;
    const any = fc
      .tuple(fc.integer({ min: 1, max: 9 }), fc.nat(25))
      .map(([seconds, due]) => job('', seconds, { deadlineSeconds: due + 0.5 }));
    fc.assert(
      fc.property(fc.array(any, { maxLength: 6 }), (jobs) => {
        const ordered = orderQueue(jobs);
        expect(new Set(ordered).size).toBe(jobs.length);
        expect(met(ordered)).toBe(Math.max(...orders(jobs).map((one) => met(one))));
      }),
    );
  });
});

describe('slowestPart', () => {
  it('multiplies the chances of the parts', () => {
    const part = around(10, 0.2);
    const whole = slowestPart([part, part, part, part]);
    expect(part.probabilityWithin(whole.quantile(0.9)) ** 4).toBeCloseTo(0.9, 3);
    expect(whole.mean).toBeGreaterThan(1.3 * part.mean);
  });

  it('follows a part that is far the slowest', () => {
    expect(slowestPart([around(1, 0.1), around(100, 0.1)]).quantile(0.5)).toBeCloseTo(100, 3);
  });

  it('is unknown if a part is, and refuses no parts', () => {
    expect(slowestPart([around(1), undefined])).toBeUndefined();
    expect(() => slowestPart([])).toThrow('at least one');
  });
});
