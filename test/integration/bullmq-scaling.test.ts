import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { placeInQueue, queueBacklog, withForerun } from '../../src/adapters/bullmq/index.js';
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
  const { connection } = redis;
  const store = await TupleStore.open(':memory:');
  const forerun = await Forerun.open({ store, probe: false });
  const queue = new Queue(`scaled-${++queues}`, { connection });
  onTestFinished(() => queue.close());
  for (let run = 0; run < 20; run++) await forerun.record('etl', { seconds: 10 });
  return { connection, store, forerun, queue };
}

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
