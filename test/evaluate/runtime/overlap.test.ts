import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Forerun, renderReport, replay } from '../../../src/index.js';
import { newStore } from '../../files/files.js';
import { trace } from '../../model/traces.js';

const endOf = ({ time, seconds }) => time + 1000 * seconds;

/** Batches of ten runs that start a second apart. A batch's runs are alike, and unlike those of the last. */
function batches(count) {
  const levels = trace(count, (_, noise) => 100 * noise(0.5), 2);
  return trace(10 * count, (index, noise) => ({
    time: 3_600_000 * Math.floor(index / 10) + 1000 * (index % 10),
    seconds: levels[Math.floor(index / 10)] * noise(0.02),
  }));
}

it('shows a learner and the rules exactly the runs that had ended, whatever their order', async () => {
  const rows = fc.array(fc.tuple(fc.nat(60), fc.integer({ min: 1, max: 20 })), { minLength: 2 });
  const property = fc.asyncProperty(rows, async (given) => {
    const runs = given.map(([start, seconds]) => ({ time: 1000 * start, seconds }));
    const learnt = [];
    const spy = {
      predict({ time }) {
        const ends = runs.map(endOf).filter((end) => end <= time);
        expect(learnt).toEqual(ends.sort((one, other) => one - other));
        return learnt.length > 0 ? { seconds: 1 } : undefined;
      },
      learn: async (run) => void learnt.push(endOf(run)),
    };
    const { learners, baselines } = await replay(runs, { learners: { spy }, warmup: 0 });
    expect(learnt).toHaveLength(runs.length);
    expect(baselines.map(({ scored }) => scored)).toEqual(baselines.map(() => learners[0].scored));
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

it('takes runs to follow each other where only the rounding of their starts says otherwise', async () => {
  const runs = Array.from({ length: 20 }, (_, run) => ({ time: 1000 * Math.round(2.4 * run), seconds: 2.4 }));
  const untimed = runs.map(({ seconds }) => ({ seconds }));
  const [timed, plain] = [await replay(runs, { warmup: 0 }), await replay(untimed, { warmup: 0 })];
  expect(timed.baselines).toEqual(plain.baselines);
});

it.each([
  ['as they started', 20, (runs) => runs],
  ['as they ended', 20, (runs) => runs.toSorted((one, other) => endOf(one) - endOf(other))],
  ['in a long history', 110, (runs) => runs],
])('gives one unflattered error everywhere for runs that were stored %s', async (_, count, inOrder) => {
  const runs = batches(count);
  const store = await newStore(':memory:');
  await store.appendAll(inOrder(runs).map((run) => ({ job: 'job', run })));
  const forerun = await Forerun.open({ store, probe: false });
  const { error, lastRunError, runs: scored } = await forerun.accuracy('job');
  // Knowing the rest of a run's batch would give about 0.1.
  expect(Math.min(error, lastRunError)).toBeGreaterThan(0.25);
  expect(scored).toBe(100);
  expect((await replay(runs)).learners[0].latestError).toBe(error);
  expect(await renderReport(store)).toContain(`Prediction error</dt><dd><b>${(100 * error).toFixed(1)}`);

  await forerun.record('job', { time: endOf(runs.at(-1)) + 60_000, seconds: 0.1 });
  expect((await forerun.accuracy('job')).error).toBeGreaterThan(error + 1);
  await forerun.close();
});

it('has ranges that hold where a hundred runs at a time share their luck', async () => {
  let level = 0;
  const runs = trace(3000, (index, noise, random) => {
    level = 0.99 * level + 0.04 * random.normal();
    return { time: 1000 * index, seconds: 100 * Math.exp(level) * noise(0.05) };
  });
  const [{ coverage }] = (await replay(runs)).learners;
  expect(coverage).toBeGreaterThan(0.83);
});

it('does not take the shortest run of a batch, which ends first, for a surprise', async () => {
  const runs = trace(1000, (index, noise) => ({
    time: 3_600_000 * Math.floor(index / 50),
    seconds: 100 * noise(0.2),
  }));
  const [{ coverage, width }] = (await replay(runs)).learners;
  expect(coverage).toBeGreaterThan(0.85);
  // The noise alone gives 0.67.
  expect(width).toBeLessThan(1);
});

it('scores overlapping live runs by their stored predictions, and by the last run before their start', async () => {
  const forerun = await Forerun.open({ store: ':memory:', probe: false, now: () => 1_000_000 });
  await forerun.record('job', { time: 0, seconds: 10 });
  const tickets = [await forerun.start('job'), await forerun.start('job')];
  for (const ticket of tickets) await forerun.finish(ticket, { seconds: 20 });
  expect(await forerun.accuracy('job')).toMatchObject({
    runs: 2,
    error: expect.closeTo(0.5),
    lastRunError: 0.5,
  });
  await forerun.close();
});
