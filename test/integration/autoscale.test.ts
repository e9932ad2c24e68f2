import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { PostgresQueueBackend } from 'bullmq';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { withForerun } from '../../src/adapters/bullmq/index.js';
import { Forerun, TupleStore } from '../../src/index.js';
import { QUEUES } from './queues.js';
import { startPostgres } from './servers/postgres.js';
import { startRedis } from './servers/redis.js';

const servers = {};
beforeAll(
  async () => void ([servers.redis, servers.postgres] = await Promise.all([startRedis(), startPostgres()])),
);
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });
const many = (count, kind, ms = 0, more = {}) => Array.from({ length: count }, () => ({ kind, ms, ...more }));
const nap = ({ ms }) => sleep(ms, undefined, { ref: false });

async function setUp(open) {
  const store = await TupleStore.open(':memory:');
  const forerun = await Forerun.open({ store, probe: false });
  const queue = await open(servers);
  const [asked, warnings] = [[], []];
  async function scale(options) {
    const scaler = await queue.scale(forerun, {
      name: queue.kindOf,
      withinSeconds: 120,
      intervalSeconds: 0.1,
      stabilizationSeconds: 0,
      scaleTo: (replicas) => asked.push(replicas),
      onWarning: ({ message }) => warnings.push(message),
      ...options,
    });
    onTestFinished(() => scaler.close());
    return scaler;
  }
  function work(concurrency, run = nap, options = {}) {
    const stop = queue.work(concurrency, run, options);
    onTestFinished(stop);
    return stop;
  }
  async function teach(job, seconds) {
    for (let run = 0; run < 20; run++) await forerun.record(job, { seconds });
  }
  return { ...queue, store, forerun, asked, warnings, scale, work, teach };
}

describe.each(Object.entries(QUEUES))('%s', (_, open) => {
  test('a new queue is scaled by its length, and then learnt from its own jobs, each once and with its wait', async () => {
    const { add, work, scale, forerun, store, asked, warnings } = await setUp(open);
    await add(many(6, 'plain', 150));
    const scaler = await scale();
    expect(scaler.advice).toMatchObject({ jobs: 6, basis: 'queue-length' });
    expect(asked[0]).toBeGreaterThan(1);
    expect(warnings[0]).toContain('length of the queue');
    await add(many(3, 'wrapped', 10));
    await sleep(200);
    work(
      9,
      async (job) => void (await (job.kind === 'plain' ? nap(job) : forerun.run('wrapped', () => nap(job)))),
    );
    await eventually(async () =>
      expect([scaler.advice.jobs, (await store.read('plain')).length]).toEqual([0, 6]),
    );
    await scaler.close();
    await (await scale()).close();
    const runs = await store.read('plain');
    expect([runs.length, (await store.read('wrapped')).length]).toEqual([6, 3]);
    expect(Math.min(...runs.map(({ seconds }) => seconds))).toBeGreaterThan(0.14);
    expect(Math.min(...runs.map(({ queuedSeconds }) => queuedSeconds))).toBeGreaterThan(0.19);
  });

  test('it counts what waits beyond its sample and what is soon due, with a deadline for each kind, unless paused', async () => {
    const { add, scale, teach, kindOf, pause, asked } = await setUp(open);
    await teach('etl', 10);
    await teach('export', 10);
    await add([...many(30, 'etl', 0, { delayMs: 40_000 }), ...many(9, 'etl', 0, { delayMs: 3.6e6 })]);
    const adviceWith = async (options) =>
      (await scale({ dryRun: true, sampleSize: 8, intervalSeconds: 5, ...options })).advice;
    expect(await adviceWith({})).toMatchObject({ jobs: 0, replicas: 0 });
    const ahead = await adviceWith({ startupSeconds: 40 });
    expect(ahead.jobs).toBe(30);
    expect(ahead.replicas).toBeGreaterThanOrEqual(2);

    await add(many(60, 'export'));
    const tight = await adviceWith({});
    const loose = await adviceWith({ withinSeconds: (job) => (kindOf(job) === 'export' ? 3600 : 120) });
    expect([tight.jobs, loose.jobs, loose.needed]).toEqual([60, 60, 1]);
    expect(tight.needed).toBeGreaterThanOrEqual(5);
    expect(asked).toEqual([]);
    await pause?.();
    if (pause) expect((await adviceWith({})).replicas).toBe(0);
  });

  test('arrivals are counted once, and a restart forgets none', async () => {
    const { add, work, scale, forerun, store } = await setUp(open);
    const first = await scale({ startupSeconds: 1 });
    const arrived = async () => {
      const [{ key }] = await store.records.list('arrivals');
      const arrivals = await forerun.loadArrivals(key.split('\n')[0], { stepSeconds: 0.1 });
      return (
        arrivals.observedSeconds > 0.25 &&
        arrivals.toJSON().counts.steps.reduce((total, count) => total + count, 0)
      );
    };
    await eventually(async () => expect(await arrived()).toBe(0));
    await add([
      ...many(5, 'etl'),
      ...many(3, 'etl', 0, { delayMs: 300 }),
      ...many(9, 'etl', 0, { delayMs: 3.6e6 }),
    ]);
    work(8);
    await eventually(async () => expect([await arrived(), (await store.read('etl')).length]).toEqual([8, 8]));
    await first.close();
    await (await scale()).close();
    expect([await arrived(), first.advice]).toEqual([8, undefined]);
  });

  test('it finds the concurrency, and does not shrink a pool whose jobs would be cut', async () => {
    const { add, work, scale, teach, warnings } = await setUp(open);
    await teach('long', 600);
    await add(many(8, 'long', 600_000));
    for (let replica = 0; replica < 2; replica++) work(4);
    const scaler = await scale({ withinSeconds: 3600, concurrency: 1, replicas: () => 2 });
    await eventually(() => expect(scaler.advice).toMatchObject({ jobs: 8, needed: 2, replicas: 2 }));
    await eventually(() => expect(warnings.join()).toContain('runs 4 jobs at a time'));
    const roomy = await scale({ withinSeconds: 3600, concurrency: 8, replicas: () => 2, dryRun: true });
    expect(roomy.advice).toMatchObject({ needed: 1, replicas: 2 });
  });
});

describe.each(Object.entries(QUEUES).filter(([name]) => name.startsWith('BullMQ')))('%s alone', (_, open) => {
  test('jobs that are removed as they end are learnt, and those of wrapped workers are not stored twice', async () => {
    const { queue, work, scale, forerun, store } = await setUp(open);
    const scaler = await scale();
    await eventually(async () => expect(await queue.getQueueEvents()).toHaveLength(1));
    await sleep(100);
    const wrapped = withForerun(forerun, ({ data }) => nap(data), { name: (job) => job.name });
    // One at a time, since in PostgreSQL BullMQ can skip one of two events that are committed at once.
    work(1, (data, job) => (data.wrap ? wrapped(job) : nap(data)));
    const jobs = [false, false, true, true].map((wrap) => ({ name: 'etl', data: { wrap, ms: 1000 } }));
    await queue.addBulk(jobs.map((job) => ({ ...job, opts: { removeOnComplete: true } })));
    await eventually(async () => expect(await store.read('etl')).toHaveLength(4));
    await scaler.close();
    const runs = await store.read('etl');
    expect(runs.map(({ host }) => host !== undefined).sort()).toEqual([false, false, true, true]);
    expect(runs.every(({ seconds, queuedSeconds }) => seconds > 0.2 && queuedSeconds >= 0)).toBe(true);
  });

  test('prioritized jobs count once, a busy worker is kept, and a dead one is asked for again', async () => {
    const { queue, work, scale, teach, warnings } = await setUp(open);
    await teach('long', 600);
    await queue.addBulk(
      [0, 0, 3].map((priority) => ({ name: 'long', data: { ms: 600_000 }, opts: { priority } })),
    );
    expect((await scale({ dryRun: true, intervalSeconds: 5 })).advice.jobs).toBe(3);
    const kill = work(3, nap, { name: 'pod-a' });
    await eventually(async () =>
      expect([await queue.getActiveCount(), await queue.getWorkersCount()]).toEqual([3, 1]),
    );
    const calls = [];
    await scale({
      withinSeconds: 3600,
      canSpare: true,
      scaleTo: (replicas, { keep }) => calls.push([replicas, keep]),
    });
    expect(calls).toEqual([[1, ['pod-a']]]);
    await kill();
    await eventually(() =>
      expect([calls.at(-1)[0], warnings.join()]).toEqual([2, expect.stringContaining('take no jobs')]),
    );
  });
});

test('BullMQ in PostgreSQL: a removed job is learnt at its true length although no event is notified', async () => {
  const deaf = vi.spyOn(PostgresQueueBackend.prototype, 'ensureListeningEvents');
  deaf.mockResolvedValue(new EventEmitter());
  onTestFinished(() => deaf.mockRestore());
  const { queue, work, scale, store } = await setUp(QUEUES['BullMQ 6 on PostgreSQL']);
  await scale();
  await eventually(() => expect(deaf).toHaveBeenCalled());
  work(1);
  await queue.add('etl', { ms: 2000 }, { removeOnComplete: true });
  await eventually(async () => expect(await store.read('etl')).toHaveLength(1));
  const [{ seconds }] = await store.read('etl');
  expect(Math.abs(seconds - 2)).toBeLessThan(1);
});
