import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Random } from '../../src/core/random.js';
import { Forerun } from '../../src/index.js';
import { scratchFolder } from '../support/folders.js';

async function world(store = ':memory:', seed = 1) {
  const [clock, random] = [{ ms: Date.UTC(2026, 0, 5) }, new Random(seed)];
  const open = () => Forerun.open({ store, probe: false, host: 'here', now: () => clock.ms });
  const forerun = await open();
  const run = async (job, usual, host = 'here', noise = 0.1) => {
    const seconds = usual * Math.exp(noise * (2 * random.next() - 1));
    await forerun.record(job, { host, time: clock.ms, seconds });
    clock.ms += 1000 * seconds;
    return seconds;
  };
  return {
    clock,
    random,
    open,
    forerun,
    run,
    median: async (job, host) => (await forerun.predict(job, { host }))?.quantile(0.5),
  };
}

test('what other jobs have just got on a host carries over, is explained, and passes', async () => {
  const { clock, forerun, run, median } = await world();
  for (let round = 0; round < 15; round++) for (const job of ['a', 'b', 'mine']) await run(job, 20);
  for (const job of ['a', 'b', 'a']) await run(job, 60);
  expect(await median('mine')).toBeGreaterThan(30);
  expect((await forerun.explain('mine')).otherJobs).toBeGreaterThan(10);
  clock.ms += 30 * 86_400_000;
  expect(await median('mine')).toBeLessThan(23);
});

test('a job is expected to be slow on a host where it has never run but others are slow', async () => {
  const { run, median } = await world();
  for (let round = 0; round < 12; round++) {
    await run('mine', 100);
    for (const job of ['a', 'b']) await run(job, 20).then(() => run(job, 60, 'slow'));
  }
  expect((await median('mine', 'slow')) / 300).toBeCloseTo(1, 0.3);
  expect((await median('mine', 'unknown')) / 100).toBeCloseTo(1, 0.5);
});

test.each([1, 2, 3])('an erratic job does not unsettle a steady one beside it (seed %i)', async (seed) => {
  const { random, run, median } = await world(':memory:', seed);
  const errors = [];
  for (let round = 0; round < 60; round++) {
    await run('cached', random.next() < 0.3 ? 0.5 : 60);
    await run('other', 30);
    const predicted = await median('steady');
    const seconds = await run('steady', 40);
    if (round >= 10) errors.push(Math.abs(Math.log(predicted / seconds)));
  }
  expect(errors.reduce((total, error) => total + error) / errors.length).toBeLessThan(0.065);
});

test('a process that has followed the store agrees with one that has just opened it', async () => {
  const { forerun, open, run, median } = await world(join(scratchFolder(), 'runs.db'));
  for (let index = 0; index < 300; index++) {
    await run(`job${index % 3}`, index % 50 < 40 ? 20 : 50);
    if (index % 7 === 0) await median('job0');
  }
  const fresh = await open();
  expect((await fresh.predict('job0')).toJSON()).toEqual((await forerun.predict('job0')).toJSON());
  await Promise.all([fresh.close(), forerun.close()]);
});
