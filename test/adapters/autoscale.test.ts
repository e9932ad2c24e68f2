import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Random } from '../../src/core/random.js';
import { autoscale, Forerun, TupleStore } from '../../src/index.js';
import { ScalingLoop } from '../../src/jobs/autoscale/autoscale.js';

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2025, 0, 6) }));
afterEach(() => void vi.useRealTimers());

const STARTUP = 10;

/** A queue and its pool, played second by second. `quota` replicas can start, and `lists` says if workers are counted. */
async function world({ slots = 1, quota = Infinity, lists = false, pollSeconds, ...options }) {
  const store = await TupleStore.open(':memory:');
  const forerun = await Forerun.open({ store, probe: false, onWarning: () => undefined });
  const [jobs, pool, asked, warnings] = [[], [], [], []];
  const isReady = ({ readyAt, dead }, index) => readyAt <= Date.now() && index < quota && !dead;
  const waiting = (by = Date.now()) => jobs.filter((job) => !job.startedAt && job.readyAt <= by);
  const source = {
    name: 'queue',
    pollSeconds,
    read: async ({ dueBy }) => ({
      waiting: waiting(+dueBy),
      running: jobs.filter((job) => job.startedAt && !job.finishedAt),
      workers: lists ? pool.filter(isReady).length : undefined,
    }),
    arrived: async ({ from, to }) => jobs.filter(({ readyAt }) => readyAt >= from && readyAt < to).length,
    finished: async ({ since }) => jobs.filter(({ finishedAt }) => finishedAt >= since),
  };
  const loop = new ScalingLoop(forerun, source, {
    withinSeconds: 120,
    startupSeconds: STARTUP,
    drainSeconds: Infinity,
    stabilizationSeconds: 60,
    onWarning: ({ message }) => warnings.push(message),
    scaleTo(replicas) {
      asked.push(replicas);
      while (pool.length < replicas)
        pool.push({ readyAt: Date.now() + 1000 * STARTUP, freeAt: Array(slots).fill(0) });
      pool.length = replicas;
    },
    ...options,
  });
  const turn = () => loop.turn();
  return {
    ...{ store, forerun, source, pool, asked, warnings, turn },
    add(count, name, seconds, delaySeconds = 0) {
      for (let index = 0; index < count; index++)
        jobs.push({ id: jobs.length, name, seconds, readyAt: Date.now() + 1000 * delaySeconds });
    },
    async play(seconds) {
      for (let second = 0; second < seconds; second++) {
        if (Date.now() % (1000 * loop.intervalSeconds) === 0) await turn();
        const [now, queue] = [Date.now() + 1000, waiting()];
        vi.setSystemTime(now);
        for (const job of jobs)
          if (job.startedAt + 1000 * job.seconds <= now) job.finishedAt = job.startedAt + 1000 * job.seconds;
        for (const { freeAt } of pool.filter(isReady))
          for (let slot = 0; slot < slots && queue.length > 0; slot++)
            if (freeAt[slot] <= now)
              freeAt[slot] =
                now +
                1000 * Math.max(pollSeconds ?? 0, Object.assign(queue.shift(), { startedAt: now }).seconds);
      }
    },
    lateShare: (within = 120) =>
      jobs.filter((job) => !(job.finishedAt - job.readyAt <= 1000 * within)).length / jobs.length,
    async teach(name, seconds) {
      for (let run = 0; run < 10; run++) await forerun.record(`queue/${name}`, { seconds });
    },
  };
}

test.each([2, 3])(
  'a steady flow is served with few replicas, whatever concurrency is given (seed %i)',
  async (seed) => {
    const random = new Random(seed);
    const [slots, seconds] = [2 + Math.floor(4 * random.next()), 10 + Math.floor(10 * random.next())];
    const concurrency = [undefined, 4 * slots][seed % 2];
    const { add, play, pool, lateShare, teach } = await world({ slots, concurrency, lists: seed > 2 });
    await teach('etl', seconds);
    for (let step = 0; step < 24; step++) {
      add(10, 'etl', seconds);
      await play(10);
    }
    expect(pool.length).toBeLessThanOrEqual(Math.ceil((1.6 * seconds) / slots) + 1);
    await play(120);
    expect(lateShare()).toBeLessThan(0.05);
  },
);

test.each([1, 4])(
  'a pool in which no job ever waits still finds its concurrency of %i, in time',
  async (slots) => {
    const { add, play, pool, teach, lateShare } = await world({ slots, lists: true, intervalSeconds: 10 });
    await teach('etl', 20);
    for (let replica = 0; replica < 24; replica++) pool.push({ readyAt: 0, freeAt: Array(slots).fill(0) });
    for (let step = 0; step < 60; step++) {
      add(8 + (step % 5), 'etl', 20);
      await play(10);
    }
    expect(pool.length).toBeLessThanOrEqual(36 / slots);
    await play(100);
    expect(lateShare()).toBe(0);
  },
);

test('a renamed kind that takes ten times as long is learnt from the queue in time', async () => {
  const { add, play, lateShare, teach } = await world({});
  await teach('old', 1);
  add(60, 'new', 10);
  await play(120);
  expect(lateShare()).toBe(0);
});

test('short jobs of workers that poll count as long as a poll', async () => {
  const { add, play, lateShare, teach, warnings } = await world({ pollSeconds: 2, concurrency: 1 });
  await teach('mail', 0.05);
  add(200, 'mail', 0.05);
  await play(120);
  expect([lateShare(), warnings]).toEqual([0, []]);
});

test('delayed jobs find their replicas started', async () => {
  const { add, play, pool, lateShare, teach } = await world({ withinSeconds: 10, intervalSeconds: 2 });
  await teach('etl', 4);
  add(10, 'etl', 4, 40);
  await play(20);
  expect(pool).toEqual([]);
  await play(20);
  expect(pool.filter(({ readyAt }) => readyAt <= Date.now()).length).toBeGreaterThanOrEqual(3);
  await play(12);
  expect(lateShare(10)).toBe(0);
});

test.each([true, false])('replicas that never arrive are reported (workers counted: %s)', async (lists) => {
  const { add, play, teach, warnings, asked } = await world({
    lists,
    quota: 2,
    slots: 4,
    concurrency: 4,
    withinSeconds: 600,
    intervalSeconds: 10,
  });
  await teach('etl', 100);
  add(8, 'etl', 100);
  await play(30);
  add(120, 'etl', 100);
  await play(120);
  expect(warnings.at(-1)).toContain('take no jobs');
  expect(Math.max(...asked)).toBeLessThan(35);
});

test('a worker that stays dead is made up for, and is not mistaken for a need that has gone', async () => {
  const { add, play, pool, teach, lateShare } = await world({
    lists: true,
    withinSeconds: 600,
    intervalSeconds: 10,
  });
  await teach('etl', 5);
  add(1, 'etl', 5);
  await play(30);
  pool[0].dead = true;
  for (let step = 0; step < 30; step++) {
    add(1, 'etl', 5);
    await play(10);
    if (step > 8) expect(pool).toHaveLength(2);
  }
  await play(20);
  expect(lateShare(600)).toBe(0);
});

test('a pool of unknown size is left alone while its jobs might be cut', async () => {
  const { source, turn, asked, warnings, teach } = await world({ concurrency: 4, drainSeconds: 30 });
  await teach('etl', 600);
  const running = [1, 2, 3, 4].map((id) => ({ id, name: 'etl', readyAt: Date.now(), startedAt: new Date() }));
  source.read = async () => ({ waiting: [], running });
  await turn();
  expect([asked, warnings]).toEqual([[], [expect.stringContaining('replicas option')]]);
  running.length = 0;
  await turn();
  expect(asked).toHaveLength(1);
});

test('it carries on through failures of scaleTo, the store and the queue', async () => {
  const asked = [];
  const scaleTo = (replicas) => (asked.push(replicas) < 2 ? Promise.reject(new Error('quota')) : undefined);
  const { add, turn, teach, store, source, warnings } = await world({ scaleTo, timeoutSeconds: 0.5 });
  await teach('etl', 10);
  add(60, 'etl', 10);
  const { replicas } = await turn();
  await turn();
  await turn();
  expect([asked, warnings]).toEqual([[replicas, replicas], [expect.stringContaining('quota')]]);
  await store.close();
  expect(await turn()).toMatchObject({ replicas, unknownJobs: 0 });
  source.read = async () => ({ waiting: [{ id: 1, readyAt: 'yesterday' }], running: [] });
  expect([await turn(), warnings.at(-1)]).toEqual([undefined, expect.stringContaining('readyAt')]);
  source.read = () => new Promise(() => undefined);
  expect([await turn(), warnings.at(-1)]).toEqual([undefined, expect.stringContaining('did not answer')]);
  expect(asked).toHaveLength(2);
});

test('while the store is down, a large job is not taken for the small one that was last predicted', async () => {
  const options = { concurrency: 4, drainSeconds: 30, stabilizationSeconds: 0, replicas: () => 4 };
  const { forerun, store, source, turn } = await world({ ...options, size: (job) => job.size });
  for (let run = 0; run < 40; run++)
    await forerun.record('queue', { size: 1 + (run % 2), seconds: 1 + (run % 2) });
  const running = [{ id: 1, size: 1, readyAt: Date.now(), startedAt: Date.now() }];
  source.read = async () => ({ waiting: [], running });
  expect((await turn()).replicas).toBe(1);
  await store.close();
  running[0].size = 600;
  expect((await turn()).replicas).toBe(4);
});

test('while the store is down, waiting jobs with new labels go by the last prediction of their kind', async () => {
  const options = { withinSeconds: 600, labels: (job) => ({ order: String(job.id) }) };
  const { forerun, store, source, turn } = await world(options);
  for (let run = 0; run < 40; run++) await forerun.record('queue', { seconds: 1 });
  let id = 0;
  source.read = async () => ({
    waiting: Array.from({ length: 60 }, () => ({ id: id++, readyAt: Date.now() })),
    running: [],
  });
  expect((await turn()).replicas).toBe(1);
  await store.close();
  expect((await turn()).replicas).toBe(1);
});

test('after a restart, its first turn already goes by the stored arrivals, even with no start-up', async () => {
  const { add, play, teach, forerun, source } = await world({ intervalSeconds: 10 });
  await teach('etl', 5);
  add(3, 'etl', 5);
  await play(120);
  const scaler = await autoscale(forerun, source, { withinSeconds: 120, intervalSeconds: 10 });
  onTestFinished(() => scaler.close());
  expect(scaler.advice).toMatchObject({ basis: 'forecast', replicas: 0 });
});

test('mistaken settings are refused, and closing closes the source', async () => {
  const { forerun, source } = await world({});
  await expect(autoscale(forerun, source, { withinSeconds: 60, maxReplica: 5 })).rejects.toThrow(
    'maxReplicas',
  );
  await expect(autoscale(forerun, source, {})).rejects.toThrow('withinSeconds');
  await expect(autoscale(forerun, source, { withinSeconds: 60, intervalSeconds: 1e-9 })).rejects.toThrow(
    'intervalSeconds',
  );
  await expect(autoscale(forerun, { password: 'hunter2' }, { withinSeconds: 60 })).rejects.toThrow(
    /source must .*'object'$/,
  );
  const close = vi.fn();
  const scaler = await autoscale(forerun, { ...source, close }, { withinSeconds: 60 });
  onTestFinished(() => scaler.close());
  expect(scaler.advice.replicas).toBe(0);
  await scaler.close();
  expect([scaler.advice, close.mock.calls.length]).toEqual([undefined, 1]);
});
