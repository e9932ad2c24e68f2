import { setTimeout as sleep } from 'node:timers/promises';
import { DelayedError, Queue, UnrecoverableError, Worker } from 'bullmq';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { queueBacklog, shortJobsFirst, withForerun } from '../../src/adapters/bullmq/index.js';
import { Forerun, ReplicaAdvisor, TupleStore } from '../../src/index.js';
import { eventually } from './examples.js';
import { startRedis } from './servers/redis.js';

let redis;
let queues = 0;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis?.stop());

const byName = { name: (job) => job.name };

async function setUp(forerunOptions) {
  const { connection } = redis;
  const store = await TupleStore.open(':memory:');
  const forerun = await Forerun.open({ store, probe: false, host: 'here', ...forerunOptions });
  const queue = new Queue(`queue-${++queues}`, { connection });
  onTestFinished(() => queue.close());
  function work(processor, options) {
    const worker = new Worker(queue.name, withForerun(forerun, processor, options), { connection });
    onTestFinished(() => worker.close(true));
    return worker;
  }
  async function teach(job, seconds, more) {
    for (let count = 0; count < 5; count++) await forerun.record(job, { seconds, host: 'here', ...more });
  }
  const ended = (count) =>
    eventually(async () => expect(await queue.getJobCountByTypes('completed', 'failed')).toBe(count));
  return { store, forerun, queue, work, teach, ended };
}

describe('a wrapped processor', () => {
  test('keeps its results and errors, and each start is learnt once', async () => {
    const { store, queue, work, ended } = await setUp();
    const predictions = [];
    work(
      async (job, token, _signal, predicted) => {
        predictions.push(predicted?.runs);
        if (job.data.fatal) throw new UnrecoverableError('no use');
        if (job.data.flaky && job.attemptsMade === 0) throw new Error('once');
        if (!job.data.later || job.attemptsStarted > 1) return job.data.rows;
        await job.moveToDelayed(Date.now(), token);
        throw new DelayedError();
      },
      { size: (job) => job.data.rows },
    );
    const jobs = [];
    for (const data of [
      { rows: 1 },
      { rows: 2, flaky: true },
      { rows: 3, later: true },
      { rows: 4, fatal: true },
    ]) {
      await ended(jobs.push(await queue.add('sum', data, { attempts: 3 })));
    }
    const finished = await Promise.all(jobs.map(({ id }) => queue.getJob(id)));
    expect(finished.map((job) => job.returnvalue ?? job.failedReason)).toEqual([1, 2, 3, 'no use']);
    const runs = await store.read(`${queue.name}/sum`, { all: true });
    expect(runs.map(({ size, outcome }) => `${size} ${outcome}`)).toEqual([
      '1 ok',
      '2 failed',
      '2 ok',
      '3 ok',
      '4 failed',
    ]);
    expect(predictions).toEqual([undefined, 1, 1, 2, 2, 3]);
  });

  test('reports progress, unless the job reports its own', async () => {
    const { queue, work, teach, ended } = await setUp();
    await teach('nap', 0.5);
    const seen = { silent: [], talking: [] };
    const midway = () => seen.silent.some(({ progress }) => progress > 10 && progress < 100);
    const processor = async (job) =>
      job.id === 'talking'
        ? job.updateProgress(42).then(() => sleep(500))
        : eventually(() => expect(midway()).toBe(true)).then(() => undefined);
    work(processor, { ...byName, progressSeconds: 0.05 }).on('progress', (job, progress) =>
      seen[job.id].push(progress),
    );
    for (const jobId of Object.keys(seen)) await queue.add('nap', {}, { jobId });
    await ended(2);
    expect(seen.silent[0]).toMatchObject({ secondsLeft: expect.closeTo(0.5, 0.5), overdue: false });
    expect(midway()).toBe(true);
    expect((await queue.getJob('silent')).progress).toMatchObject({ progress: 100, secondsLeft: 0 });
    expect((await queue.getJob('talking')).progress).toBe(42);
  });

  test('can be cancelled through BullMQ, and is then not learnt', async () => {
    const { store, queue, work, ended } = await setUp();
    const worker = work((job, _, signal) => (worker.cancelJob(job.id), sleep(60_000, 0, { signal })), byName);
    await queue.add('nap', {});
    await ended(1);
    expect(await store.read('nap', { all: true })).toMatchObject([{ outcome: 'killed' }]);
  });

  test('runs its job when the size is unusable or the store is gone', async () => {
    const warnings = [];
    const onWarning = ({ code }) => warnings.push(code);
    const { store, queue, work, ended } = await setUp({ onWarning });
    await store.close();
    work(() => 'done', { size: (job) => job.data.input.length, onWarning });
    await queue.addBulk([{}, { input: 'x' }].map((data) => ({ name: 'count', data })));
    await ended(2);
    expect(await queue.getCompletedCount()).toBe(2);
    expect(new Set(warnings)).toEqual(new Set(['INVALID_ARGUMENT', 'STORE_CLOSED']));
  });
});

test.each([
  ['contended', 4, 3],
  ['quiet', 1, 1],
])('a %s worker, probing at %i, starts a job %i times', async (_, cpu, starts) => {
  const probe = { measure: async () => ({ cpu, method: 'test' }) };
  const { store, forerun, queue, work, ended } = await setUp({ probe, probing: 'always' });
  for (let run = 0; run < 60; run++) {
    const load = [1, 4, 1, 1, 2, 1, 3, 1, 1, 1][run % 10];
    await forerun.record('etl', { host: 'here', seconds: 10 * load, probe: { cpu: load, method: 'test' } });
  }
  work(() => 'done', { ...byName, defer: { seconds: 0.05, times: 2 } });
  const { id } = await queue.add('etl', {});
  await ended(1);
  expect(await queue.getJob(id)).toMatchObject({
    returnvalue: 'done',
    attemptsStarted: starts,
    attemptsMade: 1,
  });
  expect(await store.read('etl', { all: true })).toHaveLength(61);
});

test('a job is not deferred for a quicker host that fails it', async () => {
  const probe = { measure: async () => ({ cpu: 1, method: 'test' }) };
  const { forerun, queue, work, ended } = await setUp({ probe, probing: 'always' });
  const predictByHost = async (job) => {
    const prediction = await forerun.predict(job);
    return [{ host: 'there', prediction: { ...prediction, seconds: 1 }, failing: true }];
  };
  vi.spyOn(forerun, 'predictByHost').mockImplementation(predictByHost);
  for (let run = 0; run < 20; run++) await forerun.record('etl', { host: 'here', seconds: 10 });
  work(() => 'done', { ...byName, defer: { seconds: 0.05 } });
  const { id } = await queue.add('etl', {});
  await ended(1);
  expect(forerun.predictByHost).toHaveBeenCalled();
  expect(await queue.getJob(id)).toMatchObject({ attemptsStarted: 1 });
});

test('short jobs go first, after new ones, and like ones keep their order', async () => {
  const { forerun, queue, work, teach, ended } = await setUp();
  await Promise.all([teach('long', 3600), teach('short', 1)]);
  const add = shortJobsFirst(forerun, queue, byName);
  for (const jobId of ['long-1', 'short-1', 'new-1', 'short-2'])
    await add(jobId.split('-')[0], {}, { jobId });
  await add('long', {}, { jobId: 'urgent', priority: 0 });
  const order = [];
  work((job) => void order.push(job.id));
  await ended(5);
  expect(order).toEqual(['urgent', 'new-1', 'short-1', 'short-2', 'long-1']);
});

test('the backlog counts running, waiting and due jobs, beyond its sample too, and feeds the advice', async () => {
  const { forerun, queue, work, teach } = await setUp();
  await Promise.all([teach('long', 30), teach('short', 10)]);
  const worker = work(() => new Promise(() => undefined), byName);
  await queue.add('long', {});
  await eventually(async () => expect(await queue.getActiveCount()).toBe(1));
  await worker.pause(true);
  await queue.addBulk(
    Array.from({ length: 100 }, (_, index) => ({ name: index % 2 ? 'long' : 'short', data: {} })),
  );
  for (const options of [{ priority: 5 }, { delay: 1 }, { delay: 3.6e6 }])
    await queue.add('new', {}, options);
  await sleep(10);

  const backlog = await queueBacklog(forerun, queue, { ...byName, sampleSize: 10, withinSeconds: 300 });
  const advice = new ReplicaAdvisor({ now: Date.now }).advise(backlog, { replicas: 1 });
  expect(backlog.running).toHaveLength(1);
  expect(advice).toMatchObject({ jobs: 103, unknownJobs: 2 });
  // About 2,100 s of work in 300 s, with a margin for the predictions' spread.
  expect(advice.workSeconds / 2100).toBeCloseTo(1, 0.5);
  expect(advice.replicas).toBeGreaterThanOrEqual(7);
  expect(advice.replicas).toBeLessThan(30);
});

test('a job that cannot be described counts as unknown in the backlog, and hides no other', async () => {
  const { forerun, queue, teach } = await setUp();
  await teach('etl', 10);
  const inputs = [undefined, { rows: 'many' }, {}, { rows: 5 }];
  await queue.addBulk(inputs.map((input) => ({ name: 'etl', data: { input } })));
  const warnings = [];
  const onWarning = ({ message }) => warnings.push(message);
  const size = (job) => job.data.input.rows;
  const { queued } = await queueBacklog(forerun, queue, { ...byName, size, onWarning });
  expect(queued.map(({ prediction }) => prediction?.runs)).toEqual([undefined, undefined, 5, 5]);
  expect(warnings).toEqual([expect.stringMatching(/'rows'.*counts as unknown/)]);
});
