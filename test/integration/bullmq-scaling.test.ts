import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { autoscale, placeInQueue, queueBacklog, withForerun } from '../../src/adapters/bullmq/index.js';
import { Forerun, ReplicaAdvisor, TupleStore } from '../../src/index.js';
import { eventually } from './examples.js';
import { startRedis } from './servers/redis.js';

let redis;
let queues = 0;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis?.stop());

const byName = { name: (job) => job.name };
const many = (count, name, opts) => Array.from({ length: count }, () => ({ name, data: {}, opts }));

async function setUp() {
  const connection = { url: redis.url };
  const store = await TupleStore.open(':memory:');
  const forerun = await Forerun.open({ store, probe: false });
  const queue = new Queue(`scaled-${++queues}`, { connection });
  onTestFinished(() => queue.close());
  for (let run = 0; run < 20; run++) await forerun.record('etl', { seconds: 10 });
  async function scale(options) {
    const scaler = await autoscale(forerun, queue, {
      ...byName,
      withinSeconds: 120,
      intervalSeconds: 0.1,
      ...options,
    });
    onTestFinished(() => scaler.close());
    return scaler;
  }
  return { connection, store, forerun, queue, scale };
}

test('a new queue gets its first worker, and loses it when the work is done', async () => {
  const { connection, forerun, queue, scale } = await setUp();
  const processor = withForerun(forerun, () => 'done', byName);
  const [workers, asked] = [[], []];
  const scaleTo = async (replicas) => {
    asked.push(replicas);
    while (workers.length < replicas) workers.push(new Worker(queue.name, processor, { connection }));
    await Promise.all(workers.splice(replicas).map((worker) => worker.close()));
  };
  await scale({ scaleTo, stabilizationSeconds: 0 });
  await queue.addBulk(many(3, 'new'));
  await eventually(async () => expect([await queue.getCompletedCount(), workers.length]).toEqual([3, 0]));
  expect(asked.slice(0, 2)).toEqual([0, 1]);
});

test('each job is counted once, when it falls due, and a restart forgets none', async () => {
  const { connection, forerun, queue, scale } = await setUp();
  const arrived = async () => {
    const { counts } = (await forerun.loadArrivals(queue.qualifiedName, { stepSeconds: 0.1 })).toJSON();
    return counts.steps.length > 0 ? counts.steps.reduce((total, count) => total + count, 0) : undefined;
  };
  const first = await scale();
  await eventually(async () => expect(await arrived()).toBe(0));
  await eventually(async () => expect(await queue.getQueueEvents()).toHaveLength(1));
  await queue.addBulk([
    ...many(5, 'etl'),
    ...many(2, 'etl', { priority: 3 }),
    ...many(4, 'etl', { deduplication: { id: 'same' } }),
    ...many(3, 'etl', { delay: 300 }),
    ...many(9, 'etl', { delay: 3.6e6 }),
  ]);
  await eventually(async () => expect(await arrived()).toBe(11));
  const worker = new Worker(queue.name, async () => undefined, { connection });
  await eventually(async () => expect(await queue.getCompletedCount()).toBe(11));
  await worker.close();
  await eventually(() => expect(first.advice.jobs).toBe(0));
  await first.close();
  expect([await arrived(), first.advice]).toEqual([11, undefined]);

  // The queue is empty, so only the store can tell what kind of job will come.
  expect((await scale()).advice.comingJobs).toBeGreaterThanOrEqual(0);
  expect(await arrived()).toBe(11);
});

test('a scaleTo that fails is tried again, and jobs keep their workers while the store is down', async () => {
  const { store, queue, scale } = await setUp();
  await queue.addBulk(many(60, 'etl'));
  const [asked, warnings] = [[], []];
  const scaleTo = (replicas) => (asked.push(replicas) < 3 ? Promise.reject(new Error('quota')) : undefined);
  const scaler = await scale({ scaleTo, onWarning: ({ message }) => warnings.push(message) });
  await eventually(() => expect(asked.length).toBeGreaterThanOrEqual(3));
  expect(asked[2]).toBeGreaterThanOrEqual(5);
  expect(warnings).toEqual([expect.stringContaining('quota'), expect.stringContaining('quota')]);
  await store.close();
  await eventually(() => expect(scaler.advice).toMatchObject({ replicas: asked.at(-1), unknownJobs: 60 }));
  expect(asked.at(-1)).toBeGreaterThanOrEqual(5);
  expect((await scale({ onWarning: () => undefined })).advice.replicas).toBe(1);
  await queue.close();
  await eventually(() => expect(scaler.advice).toBeUndefined());
  await expect(scale({ withinSeconds: undefined })).rejects.toThrow('withinSeconds');
  await expect(scale({ intervalSeconds: 1e-9 })).rejects.toThrow('intervalSeconds');
});

test("advice honours the queue's global concurrency and rate limit", async () => {
  const { forerun, queue } = await setUp();
  await queue.addBulk(many(200, 'etl'));
  const advise = async () =>
    new ReplicaAdvisor({ now: Date.now }).advise(
      await queueBacklog(forerun, queue, { ...byName, withinSeconds: 120 }),
      { replicas: 0 },
    );
  expect((await advise()).replicas).toBeGreaterThan(15);
  await queue.setGlobalConcurrency(2);
  expect(await advise()).toMatchObject({ replicas: 2, probability: 0 });
  await queue.removeGlobalConcurrency();
  await queue.setGlobalRateLimit(10, 60_000);
  expect(await advise()).toMatchObject({
    probability: 0,
    reason: expect.stringContaining('at most 10 jobs'),
  });
});

test("a waiting job's place, start and end", async () => {
  const { forerun, queue } = await setUp();
  const [low] = await queue.addBulk(many(1, 'etl', { priority: 1 }));
  const jobs = await queue.addBulk(many(30, 'etl'));
  const [later, unknown] = await queue.addBulk([
    ...many(1, 'etl', { delay: 3.6e6 }),
    ...many(1, 'new', { priority: 2 }),
  ]);
  const placeOf = (id, options) =>
    placeInQueue(forerun, queue, id, { ...byName, replicas: 2, sampleSize: 5, ...options });

  const { place, start, end } = await placeOf(jobs[20].id);
  expect(place).toBe(21);
  expect(start.seconds / 100).toBeCloseTo(1, 1);
  expect(end.seconds / 110).toBeCloseTo(1, 1);
  expect(await placeOf(jobs[0].id)).toMatchObject({ place: 1, start: { high: 0 } });
  expect((await placeOf(low.id)).place).toBe(31);
  expect(Object.keys(await placeOf(unknown.id))).toEqual(['place', 'start']);
  expect(await placeOf(low.id, { replicas: undefined })).toEqual({ place: 31 });
  expect([await placeOf(later.id), await placeOf('none')]).toEqual([undefined, undefined]);

  await queue.setGlobalRateLimit(10, 600_000);
  await queue.rateLimit(300_000);
  expect((await placeOf(jobs[20].id)).start.seconds / 1500).toBeCloseTo(1, 1);
});

test('labels, limits and executions reach the store and the predictions, and a job handed back is not left running', async () => {
  const { connection, store, forerun, queue } = await setUp();
  const description = {
    ...byName,
    labels: ({ data }) => ({ codec: data.codec }),
    limitSeconds: () => 4,
    execution: () => 'nightly-1',
  };
  await queue.add('etl', { codec: 'av1' });
  expect((await queueBacklog(forerun, queue, description)).queued[0].prediction.high).toBeLessThanOrEqual(4);
  const processor = async (job, token) => {
    if (job.attemptsStarted > 1) return;
    await job.moveToDelayed(Date.now(), token);
    throw Object.assign(new Error('bullmq:movedToDelayed'), { name: 'DelayedError' });
  };
  const worker = new Worker(queue.name, withForerun(forerun, processor, description), { connection });
  await eventually(async () => expect(await queue.getCompletedCount()).toBe(1));
  await worker.close();
  expect((await store.read('etl')).at(-1)).toMatchObject({
    labels: { codec: 'av1' },
    limitSeconds: 4,
    execution: 'nightly-1',
  });
  await eventually(async () => expect(await forerun.running()).toEqual([]));
});

test('usage is stored, bad usage costs no run, and a failure at the limit is a timeout', async () => {
  const { store, forerun } = await setUp();
  const warnings = [];
  const processor = withForerun(
    forerun,
    ({ data }) => sleep(20).then(() => data.fails && Promise.reject(new Error('no'))),
    {
      ...byName,
      progressSeconds: false,
      limitSeconds: ({ data }) => data.limit,
      usage: ({ data }) => data.usage,
      onWarning: ({ message }) => warnings.push(message),
    },
  );
  const inputs = [
    { usage: { peakMemory: 5e8 } },
    { usage: { cpuSeconds: -1 } },
    { fails: true, limit: 0.01 },
    { fails: true, limit: 600 },
  ];
  for (const [id, data] of inputs.entries())
    await processor({ id: String(id), queueName: 'q', name: 'encode', data }).catch(() => undefined);
  expect((await store.read('encode', { all: true })).map(({ outcome, usage }) => [outcome, usage])).toEqual([
    ['ok', { peakMemory: 5e8 }],
    ['ok', undefined],
    ['timeout', undefined],
    ['failed', undefined],
  ]);
  expect(warnings).toEqual([expect.stringContaining('cpuSeconds')]);
});
