import { describe, expect, it } from 'vitest';
import { Scorecard } from '../../src/model/scorecard.js';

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
