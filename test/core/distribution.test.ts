import fc from 'fast-check';
import { expect, it } from 'vitest';
import { addScore, calibratedScore, newCalibration } from '../../src/core/calibrator.js';
import { probabilityOf, scoreOf, WeightedDistribution } from '../../src/core/distribution.js';
import { Random } from '../../src/core/random.js';

it('gives the normal quantiles of the tables, and their probabilities back', () => {
  expect([0.5, 0.9, 0.975].map(scoreOf)).toEqual([0, 1.2816, 1.96].map((score) => expect.closeTo(score, 2)));
  expect(probabilityOf(scoreOf(0.01))).toBeCloseTo(0.01, 6);
});

it("gives Hazen's quantiles for equal weights, and stays on a value that has most of the weight", () => {
  expect([0.1, 0.25, 0.5, 0.9].map((q) => new WeightedDistribution([4, 1, 3, 2]).quantile(q))).toEqual([
    1, 1.5, 2.5, 4,
  ]);
  expect(new WeightedDistribution([1, 50, 99], [8, 2, 0]).quantile(0.6)).toBe(1);
});

it('has rising quantiles within the values, however many there are', () => {
  const entry = fc.tuple(
    fc.double({ min: -1e9, max: 1e9, noNaN: true }),
    fc.double({ min: 1e-9, max: 1e3, noNaN: true }),
  );
  const property = fc.property(fc.array(entry, { minLength: 1, maxLength: 400, size: 'max' }), (entries) => {
    const values = entries.map(([value]) => value);
    const distribution = new WeightedDistribution(
      values,
      entries.map(([, weight]) => weight),
    );
    const found = [
      Math.min(...values),
      ...[0.001, 0.3, 0.5, 0.7, 0.999].map((q) => distribution.quantile(q)),
      Math.max(...values),
    ];
    return found.every((value, index) => index === 0 || value >= found[index - 1]);
  });
  fc.assert(property, { numRuns: 40, seed: 1 });
});

it.each([0.3, 4])(
  'calibrates a range to hold nine in ten when errors are %f times what was expected',
  (factor) => {
    const [random, calibration] = [new Random(1), newCalibration()];
    let inside = 0;
    for (let step = 0; step < 2000; step++) {
      const score = factor * (Math.exp(random.normal()) - 1);
      inside += Number(
        calibratedScore(calibration, 0.05) <= score && score <= calibratedScore(calibration, 0.95),
      );
      addScore(calibration, score);
    }
    expect(inside / 2000).toBeCloseTo(0.9, 1.4);
  },
);
