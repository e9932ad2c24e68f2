import { expect, it } from 'vitest';
import { replayUsage } from '../../../src/evaluate/usage/index.js';
import { noise, onThisThread, phased, refusal, series } from '../../support/usage-series.js';

it('scores the trivial rules as worked out by hand', async () => {
  // The 20 scored rows are five cycles of 0, 1, 2, 9: three rises and a fall. The median is 1, or 1.5 after a 9.
  const samples = series(61, (row) => ({ cpu: [0, 1, 2, 9][row % 4] }));
  const { summary, trainingSamples } = await replayUsage(samples, {
    algorithms: ['trend'],
    horizons: [1],
    trainShare: 0.66,
  });
  expect(trainingSamples).toBe(40);
  expect(summary).toEqual([
    { method: 'always rises', rises: 15, falls: 5, f1: 6 / 7, macroF1: 3 / 7, brier: 0.25 },
    { method: 'trend', rises: 15, falls: 5, f1: 2 / 3, macroF1: 1 / 3, brier: 0.5 },
    {
      method: 'running median',
      rises: 15,
      falls: 5,
      f1: 0.8,
      macroF1: expect.closeTo((0.8 + 2 / 3) / 2),
      brier: 0.25,
      levelError: expect.closeTo(10.5 / 18),
    },
  ]);
});

it('shows boosted ahead on a phased workload, with levels', async () => {
  const { summary, cases } = await replayUsage(phased(800), {
    algorithms: ['boosted', 'gnb'],
    horizons: [20],
    pool: onThisThread,
  });
  const [boosted, gnb, , , median] = summary;
  expect(boosted.macroF1).toBeGreaterThan(median.macroF1);
  expect(boosted.levelError).toBeLessThan(0.2);
  expect(boosted.coverage).toBeGreaterThan(0.7);
  expect(gnb).not.toHaveProperty('levelError');
  expect(cases).toHaveLength(10);
});

it('never trains on what it scores', async () => {
  const samples = series(400, (row) => ({ cpu: row < 280 ? row : 1000 - row }));
  const { summary } = await replayUsage(samples, { horizons: [1], pool: onThisThread });
  expect(summary[0]).toMatchObject({ rises: 0, falls: 119, macroF1: 0 });
});

it('scores no pair across runs or with a missing end, and no level error on a constant', async () => {
  const run = series(50, (row) => (row === 10 ? {} : { cpu: 1 }));
  const { summary } = await replayUsage([run, run, run, run], {
    horizons: [2],
    trainShare: 0.5,
    pool: onThisThread,
  });
  expect(summary[0]).toEqual({
    method: 'boosted',
    rises: 92,
    falls: 0,
    f1: 1,
    macroF1: 1,
    brier: expect.closeTo(0),
    coverage: 1,
  });
});

it('scores every method on the same resources when one was seldom measured in training', async () => {
  const samples = noise(200).map(({ io, ...rest }, row) => (row > 130 ? { ...rest, io } : rest));
  const { cases } = await replayUsage(samples, { horizons: [1], pool: onThisThread });
  expect(cases.map(({ resource }) => resource)).toEqual(Array(4).fill('cpu'));
});

it.each([
  [{ trainShare: 1 }, /^trainShare/],
  [{ trainShare: '0.5' }, /^trainShare/],
  [{ algorithms: ['xgb'] }, /^algorithms\[0\]/],
  [{ algorithm: 'rfc' }, /list in algorithms/],
])('refuses the options %j', async (options, message) => {
  await expect(replayUsage(noise(300), options)).rejects.toMatchObject(refusal('INVALID_ARGUMENT', message));
});

it('says what it needs, and can be aborted', async () => {
  await expect(replayUsage(noise(300))).rejects.toMatchObject(
    refusal('NOT_ENOUGH_DATA', /at least 671 samples/),
  );
  await expect(
    replayUsage(noise(700), { algorithms: ['trend'], signal: AbortSignal.abort('enough') }),
  ).rejects.toBe('enough');
});
