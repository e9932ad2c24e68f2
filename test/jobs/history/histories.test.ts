import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Random } from '../../../src/core/random.js';
import { RuntimeModel, SlidingWindowTrainer } from '../../../src/model/index.js';
import { scratchFolder } from '../../support/folders.js';
import { withSqlite } from '../../support/sqlite.js';
import { open } from '../support.js';

afterEach(() => vi.restoreAllMocks());

function someRuns(count) {
  const random = new Random(1);
  return Array.from({ length: count }, (_, index) => {
    const cpu = 0.1 + random.next() / 5;
    return { id: `r${index}`, seconds: 100 * cpu + random.next(), probe: { cpu, memory: 0.1, disk: 0.1 } };
  });
}

const reading = { cpu: 0.2, memory: 0.1, disk: 0.1 };

async function expected(learner, runs) {
  for (const run of runs) await learner.learn(run);
  return learner.predict({ probe: reading, host: 'here' }).toJSON();
}

const predicted = async (forerun, job = 'etl') => (await forerun.predict(job, { probe: reading })).toJSON();

test("instances that share a store learn in the store's order and agree", async () => {
  const { forerun, store } = await open();
  const other = (await open({ store })).forerun;
  const runs = someRuns(40);
  await Promise.all(runs.map((run, index) => (index % 2 ? forerun : other).record('etl', run)));
  const stored = [];
  for await (const run of store.scan('etl')) stored.push(run);
  expect(await predicted(forerun)).toEqual(await expected(new RuntimeModel(), stored));
  expect(await predicted(other)).toEqual(await predicted(forerun));
});

test('forgotten runs are unlearnt by an instance that is already open', async () => {
  const { forerun, store } = await open();
  const runs = someRuns(10);
  for (const run of runs) await forerun.record('etl', run);
  await store.forget('etl', { id: 'r9' });
  expect(await predicted(forerun)).toEqual(await expected(new RuntimeModel(), runs.slice(0, 9)));
  await store.forget('etl');
  expect(await forerun.predict('etl')).toBeUndefined();
});

describe('a snapshot', () => {
  const runs = someRuns(30);
  test.each([
    ['that is current spares all learning', 'SELECT 1', 0],
    ['that is cut short is rebuilt', 'UPDATE snapshots SET state = substr(state, 1, 100)', 30],
    [
      'with one digit changed is rebuilt',
      `UPDATE snapshots SET state = replace(state, '"runs":30', '"runs":31')`,
      30,
    ],
    ['that is not text is rebuilt', 'UPDATE snapshots SET state = randomblob(99)', 30],
    ['from before runs were removed is rebuilt', "UPDATE jobs SET revision = 'other'", 30],
  ])('%s', async (_, sql, learnt) => {
    const store = join(scratchFolder(), 'runs.db');
    const first = (await open({ store })).forerun;
    for (const run of runs) await first.record('etl', run);
    const before = await predicted(first);
    await first.close();
    withSqlite(store, sql);
    const learn = vi.spyOn(RuntimeModel.prototype, 'add');
    expect(await predicted((await open({ store })).forerun)).toEqual(before);
    expect(learn).toHaveBeenCalledTimes(learnt);
  });

  test('that is behind is caught up', async () => {
    const { forerun, store } = await open();
    for (const run of runs.slice(0, 20)) await forerun.record('etl', run);
    await forerun.close();
    for (const run of runs.slice(20)) await store.append('etl', run);
    const wanted = await expected(new RuntimeModel(), runs);
    const learn = vi.spyOn(RuntimeModel.prototype, 'add');
    expect(await predicted((await open({ store })).forerun)).toEqual(wanted);
    expect(learn).toHaveBeenCalledTimes(10);
  });
});

describe('another learner', () => {
  const runs = someRuns(12);
  const trainer = (batchSize = 10) => new SlidingWindowTrainer({ batchSize });

  test('takes over from the default once it predicts, for the jobs it is chosen for', async () => {
    const { forerun } = await open({ model: (job) => (job === 'etl' ? trainer() : undefined) });
    for (const run of runs.slice(0, 9)) await forerun.record('etl', run);
    expect(await predicted(forerun)).toEqual(await expected(new RuntimeModel(), runs.slice(0, 9)));
    for (const run of runs) for (const job of ['etl', 'other']) await forerun.record(job, run);
    expect(await predicted(forerun)).toEqual(await expected(trainer(), runs));
    expect(await predicted(forerun, 'other')).toEqual(await expected(new RuntimeModel(), runs));
  });

  test('given as an instance is copied, and keeps its snapshot apart from other settings', async () => {
    const model = trainer();
    const { forerun, store } = await open({ model });
    for (const run of runs) await forerun.record('etl', run);
    await forerun.close();
    expect(model.toJSON()).toEqual(trainer().toJSON());
    expect(await predicted((await open({ store, model: trainer(4) })).forerun)).toEqual(
      await expected(trainer(4), runs),
    );
  });

  test('chosen in the store reaches instances that are already open', async () => {
    const { forerun, store } = await open();
    const many = someRuns(120);
    for (const run of many) await forerun.record('etl', run);
    await (await open({ store })).forerun.setModel('etl', 'lasso');
    expect(await predicted(forerun)).toEqual(await expected(new SlidingWindowTrainer(), many));
  });
});

test('jobs fall behind a flood of runs from elsewhere, but predict does not, and they catch up after it', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  let learnt = 0;
  const slow = { predict: () => undefined, learn: () => setTimeout(6, learnt++) };
  const { forerun, store } = await open({ model: () => slow });
  const seen = [];
  for (let round = 0; round < 6; round++) {
    await store.appendAll(Array.from({ length: 10 }, () => ({ job: 'etl', run: { seconds: 1 } })));
    await forerun.start('etl');
    seen.push(learnt);
  }
  expect(seen.slice(0, 2)).toEqual([10, 20]);
  expect(learnt).toBeLessThan(45);
  await forerun.predict('etl');
  expect(learnt).toBe(60);
  await store.append('etl', { seconds: 1 });
  vi.advanceTimersByTime(1000);
  await forerun.start('etl');
  expect(learnt).toBe(61);
});
