import { expect, it } from 'vitest';
import { Random } from '../../src/core/random.js';
import {
  ArrivalModel,
  Forerun,
  predictBacklog,
  ReplicaAdvisor,
  replayScaling,
  TupleStore,
} from '../../src/index.js';
import { around } from './predictions.js';

/** Jobs of about a second that are due in five, on replicas that take six to start. */
async function obey(times) {
  const random = new Random(1);
  const runs = times.map((time) => ({ time: 1000 * time, seconds: 0.7 + 0.6 * random.next() }));
  return (await replayScaling(runs, { startupSeconds: 6, withinSeconds: 5 })).forerun;
}
const bursts = (starts) => starts.flatMap((time) => Array.from({ length: 20 }, () => time));

it('meets every burst after the first, and lets the replicas go between them', async () => {
  const times = bursts(Array.from({ length: 10 }, (_, burst) => 3.4 + 30 * burst));
  const { missedShare, cost } = await obey(times);
  expect(missedShare).toBeLessThan(0.12);
  // Keeping five replicas all the time would cost 7.
  expect(cost).toBeLessThan(5);
});

it('keeps replicas for bursts that come at random', async () => {
  const random = new Random(2);
  const starts = Array.from({ length: 12 }, () => 300 * random.next()).sort((a, b) => a - b);
  expect((await obey(bursts(starts))).missedShare).toBeLessThan(0.2);
});

const steady = (perSecond, observedSeconds = 1e6) => ({
  stepSeconds: 1,
  observedSeconds,
  predict: ({ seconds }) => ({ mean: perSecond * seconds, quantile: () => perSecond * seconds }),
});
const advise = (backlog, pool, options) =>
  new ReplicaAdvisor({ now: () => 0, startupSeconds: 60, ...options }).advise(backlog, {
    replicas: 0,
    ...pool,
  });
const coming = (arrivals, prediction = around(10)) => ({ arrivals, prediction, withinSeconds: 300 });

it('has replicas for a flow before any job waits, and drops those that will idle', () => {
  expect(advise({ queued: [], coming: coming(steady(2)) })).toMatchObject({ replicas: 20, comingJobs: 720 });
  expect(advise({ queued: [], coming: coming(steady(2), [around(5), around(25)]) }).replicas).toBe(30);
  expect(advise({ queued: [], coming: coming(steady(2)) }, { replicas: 50 }).replicas).toBe(20);
  expect(advise({ queued: [], coming: coming(steady(2)), maxRunning: 3 }).replicas).toBe(3);
  expect(advise({ queued: [], coming: coming(steady(2)), rateLimit: { jobs: 1, seconds: 2 } }).replicas).toBe(
    5,
  );
});

it.each([-0.2, 3, 3.1, 3.5, 3.9])('starts enough replicas for a burst that comes in %d s', (at) => {
  const predict = ({ from, seconds }) => {
    const mean = 40 * Math.max(0, Math.min(at + 1, from / 1000 + seconds) - Math.max(at, from / 1000));
    return { mean, quantile: () => mean };
  };
  const backlog = {
    queued: [],
    coming: { arrivals: { ...steady(0), predict }, prediction: around(1, 0.01), withinSeconds: 4.5 },
  };
  expect(advise(backlog, { replicas: 20 }, { startupSeconds: 7 }).needed).toBeGreaterThanOrEqual(10);
});

it('where there is time to react, adds replicas only for a flow that is nearly sure, and keeps more', () => {
  const unsure = {
    ...steady(2),
    predict: ({ seconds }) => ({ mean: 2 * seconds, quantile: (q) => 4 * q * seconds }),
  };
  const backlog = { queued: [], coming: coming(unsure) };
  expect([0, 10, 50].map((replicas) => advise(backlog, { replicas }).replicas)).toEqual([3, 10, 12]);
});

it('does not keep the whole pool for a rare flood that it could not serve', () => {
  const flood = {
    ...steady(0.2),
    predict: ({ seconds }) => ({ mean: 1.2 * seconds, quantile: (q) => (q > 0.997 ? 1e5 : 0.2 * seconds) }),
  };
  const backlog = { queued: [], coming: { ...coming(flood), withinSeconds: 30 } };
  expect(advise(backlog, {}, { maxReplicas: 20 }).replicas).toBeLessThan(10);
  expect(advise(backlog, {}, { maxReplicas: 1e5 }).replicas).toBeGreaterThan(100);
});

it('holds its replicas while there is too little history for a forecast', () => {
  for (const arrivals of [steady(0, 60), new ArrivalModel({ stepSeconds: 1 })]) {
    const advice = advise({ queued: [], coming: coming(arrivals) }, { replicas: 50 });
    expect([advice.replicas, advice.comingJobs]).toEqual([50, undefined]);
  }
  expect(() => advise({ queued: [], coming: coming({}) })).toThrow('coming.arrivals.stepSeconds');
});

it("honours a queue's concurrency and rate limit", () => {
  const queued = [{ prediction: around(10), count: 200 }];
  const advice = advise({ queued, maxRunning: 2 }, { deadlineSeconds: 120 });
  expect(advice).toMatchObject({
    replicas: 2,
    probability: 0,
    reason: expect.stringContaining('at most 2 jobs'),
  });
  const rateLimit = { jobs: 10, seconds: 60 };
  expect(predictBacklog({ queued, rateLimit }, { replicas: 50 }).seconds).toBeCloseTo(19 * 60 + 10, 0);
  expect(advise({ queued, rateLimit }, { deadlineSeconds: 120 }, { startupSeconds: 0 })).toMatchObject({
    replicas: 2,
    probability: 0,
  });
});

const flowing = { arrivals: steady(0.2), prediction: around(10), withinSeconds: 300 };
const waiting = (count, deadlineSeconds = 300) => ({ prediction: around(10), count, deadlineSeconds });

it.each([flowing, undefined])('adds one slot at most for a job that is longer than its deadline', (flow) => {
  const long = { prediction: around(3000), deadlineSeconds: 300 };
  const [plain, queued, running] = [
    { queued: [waiting(400)] },
    { queued: [waiting(400), long] },
    { queued: [waiting(400)], running: [{ ...long, elapsedSeconds: 5 }] },
  ].map((backlog) => advise({ ...backlog, coming: flow }, { replicas: 10 }).needed);
  expect(Math.max(queued, running)).toBeLessThanOrEqual(plain + 2);
});

it('meets the far deadline of long jobs in a queue of short ones', () => {
  const queued = [{ prediction: around(600), count: 100, deadlineSeconds: 3600 }];
  const { replicas, probability } = advise({ queued, coming: { ...coming(steady(0)), withinSeconds: 60 } });
  expect(probability).toBeGreaterThan(0.9);
  expect(replicas).toBeLessThan(25);
});

it('starts a replica for a job that waits behind long ones', () => {
  const running = Array.from({ length: 8 }, () => ({ prediction: around(3000), elapsedSeconds: 5 }));
  const backlog = { queued: [waiting(1)], running, coming: coming(steady(0)) };
  expect(advise(backlog, { replicas: 2 }, { concurrency: 4 }).replicas).toBe(3);
});

it.each([coming(steady(0)), undefined])(
  'gives a head start to jobs that are due soon, and no sooner',
  (flow) => {
    const [soon, later] = [70, 600].map(
      (dueSeconds) =>
        advise({
          queued: [{ ...waiting(40, dueSeconds + 31), dueSeconds }],
          coming: flow && { ...flow, withinSeconds: 31 },
        }).replicas,
    );
    expect(soon).toBeGreaterThanOrEqual(13);
    expect(soon).toBeLessThanOrEqual(20);
    expect(later).toBe(0);
  },
);

it('plans by the deadline of each kind that comes', () => {
  const unsure = {
    ...steady(2),
    predict: ({ seconds }) => ({ mean: 2 * seconds, quantile: (q) => 4 * q * seconds }),
  };
  const withDeadlines = (withinSeconds) =>
    advise({ queued: [], coming: { arrivals: unsure, prediction: [around(10), around(10)], withinSeconds } })
      .replicas;
  expect(withDeadlines([600, 20])).toBeGreaterThan(3 * withDeadlines([600, 600]));
  expect(() => withDeadlines([600])).toThrow('one for each prediction');
});

it.each([7, 100, 1500])(
  'plays a long backlog on %i replicas much as it plays one job fewer in full',
  (replicas) => {
    const [full, sampled] = [2000, 2001].map((count) =>
      predictBacklog({ queued: [{ prediction: around(10, 0.2), count }] }, { replicas }),
    );
    for (const q of [0.5, 0.9])
      expect(Math.abs(sampled.quantile(q) / full.quantile(q) - 1)).toBeLessThan(0.1);
  },
);

it('keeps arrivals in the store', async () => {
  const store = await TupleStore.open(':memory:');
  const [first, second] = [
    await Forerun.open({ store, probe: false }),
    await Forerun.open({ store, probe: false }),
  ];
  const arrivals = await first.loadArrivals('mail', { stepSeconds: 60 });
  arrivals.learn({ time: 0, count: 7 });
  await first.saveArrivals('mail', arrivals);
  expect((await second.loadArrivals('mail', { stepSeconds: 60 })).toJSON()).toEqual(arrivals.toJSON());
  expect((await second.loadArrivals('mail', { stepSeconds: 5 })).observedSeconds).toBe(0);
  await Promise.all([first.close(), second.close()]);
});

it('does not begin to scale ahead for a short spell of jobs that cannot wait', () => {
  let time = 0;
  const advisor = new ReplicaAdvisor({ now: () => time, startupSeconds: 60 });
  const unsure = {
    ...steady(2),
    predict: ({ seconds }) => ({ mean: 2 * seconds, quantile: (q) => 4 * q * seconds }),
  };
  const needed = [...Array(200).fill(120), ...Array(30).fill(30)].map((withinSeconds) => {
    time += 10_000;
    return advisor.advise({ queued: [], coming: { ...coming(unsure), withinSeconds } }, { replicas: 10 })
      .needed;
  });
  // The mean flow alone keeps 20 busy.
  expect(needed.at(-1)).toBeLessThan(20);
});
