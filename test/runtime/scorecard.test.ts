import { describe, expect, it } from 'vitest';
import { RuntimeModel } from '../../src/runtime/index.js';
import { Scorecard } from '../../src/runtime/scorecard.js';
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
