import { describe, expect, it } from 'vitest';
import { RuntimeModel } from '../../src/model/index.js';
import { Scorecard } from '../../src/model/scorecard.js';
import { steady, throughJson, trace } from './traces.js';

/** The scorecard passes through JSON now and then, as it does between processes. */
async function shiftsIn(runs) {
  const model = new RuntimeModel();
  let scorecard = new Scorecard();
  const shifts = [];
  for (const [index, run] of runs.entries()) {
    if (index % 7 === 0) scorecard = Scorecard.fromJSON(throughJson(scorecard));
    const shift = scorecard.add(run, model.predict(run));
    if (shift) shifts.push({ index, ...shift });
    await model.learn(run);
  }
  return shifts;
}

const stepped = (runs, from, factor) =>
  runs.map((run, index) => ({ ...run, seconds: run.seconds * (index < from ? 1 : factor) }));
const sized = trace(150, (_, noise) => ({ size: noise(0.8), seconds: noise(0.05) })).map((run) => ({
  ...run,
  seconds: run.seconds * run.size,
}));

describe('accuracy', () => {
  it('scores the prediction beside the last run, on successful runs', () => {
    const scorecard = new Scorecard();
    scorecard.add({ seconds: 10 }, undefined);
    expect(scorecard.accuracy()).toBeUndefined();
    scorecard.add({ seconds: 20 }, { seconds: 15, low: 10, high: 25 });
    scorecard.add({ seconds: 1, outcome: 'failed' }, { seconds: 15, low: 10, high: 25 });
    scorecard.add({ seconds: 40 }, { seconds: 20, low: 10, high: 25 });
    expect(scorecard.accuracy()).toEqual({
      runs: 2,
      error: 0.375,
      lastRunError: 0.5,
      coverage: 0.5,
      failed: 0.25,
      timedOut: 0,
    });
  });

  it('counts a timeout as out of range, with the least error that it could have had', () => {
    const scorecard = new Scorecard();
    scorecard.add({ seconds: 10, outcome: 'timeout' }, undefined);
    expect([scorecard.accuracy(), scorecard.unfinished()]).toEqual([undefined, { failed: 0, timedOut: 1 }]);
    scorecard.add({ seconds: 10 }, undefined);
    scorecard.add({ seconds: 20, outcome: 'timeout' }, { seconds: 15, low: 10, high: 20 });
    scorecard.add({ seconds: 5, outcome: 'timeout' }, { seconds: 15, low: 10, high: 20 });
    expect(scorecard.accuracy()).toEqual({
      runs: 2,
      error: 0.125,
      lastRunError: 0.25,
      coverage: 0,
      failed: 0,
      timedOut: 0.75,
    });
  });

  it('covers the last hundred runs', () => {
    const scorecard = new Scorecard();
    for (let run = 0; run < 300; run++)
      scorecard.add({ seconds: 10 }, { seconds: run < 200 ? 99 : 10, low: 1, high: 99 });
    expect(scorecard.accuracy()).toMatchObject({ runs: 100, error: 0 });
  });
});

describe('shifts', () => {
  it.each([3, 1.5, 0.5])('reports a step of %f once, soon', async (factor) => {
    for (const runs of [steady(150), sized]) {
      const shifts = await shiftsIn(stepped(runs, 60, factor));
      expect(shifts).toHaveLength(1);
      expect(shifts[0].index).toBeLessThan(70);
      expect(shifts[0].ratio / factor).toBeCloseTo(1, 0.7);
    }
  });

  it.each([10, 0.1, 3])('needs three runs for a step of %f', async (factor) => {
    for (const from of [6, 30, 140]) {
      const shifts = await shiftsIn(stepped(steady(150, 0.1), from, factor));
      expect(shifts).toMatchObject([{ index: from + 2, runs: 3 }]);
    }
  });

  it.each([60, 900])('catches a drift to four times over %i runs, before it has doubled', async (length) => {
    const runs = trace(length, (index, noise) => ({ seconds: 4 ** (index / length) * noise(0.05) }));
    expect((await shiftsIn(runs))[0]).toSatisfy(({ index, ratio }) => index < 0.55 * length && ratio > 1.2);
  });

  it('counts three timeouts in a row, but not the odd hang', async () => {
    const timeout = { seconds: 11, outcome: 'timeout' };
    expect(await shiftsIn([...steady(30, 0.03), ...Array(10).fill(timeout)])).toMatchObject([
      { index: 32, after: expect.closeTo(11), timeouts: 3 },
    ]);
    expect(await shiftsIn(steady(400).map((run, index) => (index % 50 > 47 ? timeout : run)))).toEqual([]);
  });

  it('compares like with like, and sees through labels that only identify a run', async () => {
    const kind = (index) => Math.floor(index / 25) % 3;
    for (const mark of [
      (value) => ({ labels: { codec: `c${value}` } }),
      (value) => ({ host: `h${value}` }),
      (level) => ({ signals: { level } }),
    ]) {
      const runs = trace(200, (index, noise) => ({
        ...mark(kind(index)),
        seconds: 4 ** kind(index) * noise(0.05),
      }));
      expect(await shiftsIn(runs)).toEqual([]);
    }
    const commits = stepped(steady(80), 60, 3).map((run, index) => ({
      ...run,
      labels: { commit: `${index >> 2}` },
    }));
    expect(await shiftsIn(commits)).toMatchObject([{ index: 62 }]);
  });

  it('stops reporting a level that comes and goes, but not a larger change', async () => {
    const runs = steady(330).map(({ seconds }, index) => ({
      seconds: seconds * (index >= 320 ? 20 : index % 110 >= 100 ? 3 : 1),
    }));
    expect((await shiftsIn(runs)).map(({ index }) => index)).toEqual([102, 112, 322]);
  });

  it('is silent on noise and outliers', async () => {
    const runs = steady(3000, 0.3).map(({ seconds }, index) => ({
      seconds: index % 97 < 2 ? 10 * seconds : seconds,
    }));
    expect(await shiftsIn(runs)).toEqual([]);
  });

  it('is silent when the size or the probes account for the change', async () => {
    const runs = stepped(steady(120), 60, 3);
    expect(await shiftsIn(runs.map((run, index) => ({ ...run, size: index < 60 ? 1 : 3 })))).toEqual([]);
    expect(
      await shiftsIn(runs.map((run, index) => ({ ...run, probe: { cpu: index < 60 ? 1 : 3 } }))),
    ).toEqual([]);
  });
});
