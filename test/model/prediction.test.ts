import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Prediction, timeLeft } from '../../src/model/index.js';
import { LOGITS } from '../../src/model/prediction.js';
import { throughJson } from './traces.js';

/** Log-logistic, which the interpolation between knots represents exactly. */
const around = (seconds, slope = 0.1) =>
  Prediction.fromKnots(
    LOGITS.map((odds) => seconds * Math.exp(slope * odds)),
    7,
  );
const between = (min, max) => fc.double({ min, max, noNaN: true });
const predictions = fc
  .tuple(between(1e-3, 1e6), fc.array(between(1e-4, 1), { minLength: 9, maxLength: 9 }))
  .map(([first, steps]) => {
    let knot = first;
    return Prediction.fromKnots(
      steps.map((step) => (knot *= 1 + step)),
      7,
    );
  });

describe('Prediction', () => {
  it('matches a known distribution, in its tails too', () => {
    const prediction = around(100);
    for (const q of [0.0001, 0.05, 0.3, 0.95, 0.99, 0.9999])
      expect(prediction.quantile(q)).toBeCloseTo(100 * (q / (1 - q)) ** 0.1, 8);
    expect(prediction.mean).toBeCloseTo((100 * 0.1 * Math.PI) / Math.sin(0.1 * Math.PI), 0);
    expect([prediction.quantile(0.05), prediction.quantile(0.95)]).toEqual([prediction.low, prediction.high]);
    expect([-1, 0, Infinity].map((seconds) => prediction.probabilityWithin(seconds))).toEqual([0, 0, 1]);
  });

  it('has rising quantiles that probabilityWithin inverts', () => {
    fc.assert(
      fc.property(predictions, between(1e-6, 0.99), (prediction, q) => {
        expect(prediction.quantile(q + 0.005)).toBeGreaterThan(prediction.quantile(q));
        expect(prediction.probabilityWithin(prediction.quantile(q))).toBeCloseTo(q, 8);
      }),
    );
  });

  it('is restored exactly from a few hundred bytes', () => {
    fc.assert(
      fc.property(predictions, (prediction) => {
        const restored = Prediction.fromJSON(throughJson(prediction));
        expect([{ ...restored }, restored.quantile(0.999)]).toEqual([
          { ...prediction },
          prediction.quantile(0.999),
        ]);
        expect(JSON.stringify(prediction).length).toBeLessThan(350);
      }),
    );
  });

  it('refuses bad arguments and damaged JSON', () => {
    const prediction = around(100);
    for (const q of [0, 1, 95, NaN, '0.5']) expect(() => prediction.quantile(q)).toThrow(/q must be/);
    expect(() => prediction.probabilityWithin(NaN)).toThrow(/seconds must be/);
    for (const damage of [{ low: 500 }, { seconds: 500 }, { mean: null }, { quantiles: [] }])
      expect(() => Prediction.fromJSON({ ...prediction.toJSON(), ...damage })).toThrow(
        /Damaged forerun-prediction/,
      );
  });
});

describe('timeLeft', () => {
  it('is the prediction itself at the start', () => {
    const prediction = around(100);
    const left = timeLeft(prediction, 0);
    for (const field of ['seconds', 'low', 'high']) expect(left[field]).toBeCloseTo(prediction[field], 6);
    expect(left.mean).toBeCloseTo(prediction.mean, 0);
    expect(left).toMatchObject({ overdue: false, progress: 0 });
  });

  it('takes into account that the job has not finished', () => {
    const prediction = around(100);
    expect(timeLeft(prediction, 100).seconds).toBeCloseTo(prediction.quantile(0.75) - 100, 6);
    expect(timeLeft(prediction, 40).progress).toBeCloseTo(0.4, 2);
  });

  it('applies fresh conditions to the remaining work only', () => {
    const left = timeLeft(around(100), 40, around(300));
    expect(left.seconds).toBeCloseTo(180, 1);
    expect(left.progress).toBeCloseTo(0.4, 2);
  });

  it('does not expect a steady job that is far overdue to end at once', () => {
    const left = timeLeft(around(100, 0.001), 1000);
    expect(left.overdue).toBe(true);
    expect(left.seconds).toBeGreaterThan(200);
  });

  it('is finite, ordered and never negative', () => {
    fc.assert(
      fc.property(predictions, fc.oneof(between(0, 20), between(0, 1e12)), (prediction, share) => {
        const elapsed = share * prediction.seconds;
        const { low, seconds, high, mean, progress, overdue } = timeLeft(prediction, elapsed);
        expect([
          0 <= low,
          low <= seconds,
          seconds <= high,
          high < Infinity,
          mean > 0,
          0 <= progress,
          progress <= 1,
        ]).not.toContain(false);
        expect(overdue).toBe(elapsed > prediction.high);
      }),
    );
  });

  it('refuses a negative time, and a prediction that was not restored', () => {
    expect(() => timeLeft(around(1), -1)).toThrow(/elapsedSeconds/);
    expect(() => timeLeft(around(1).toJSON(), 1)).toThrow(/fromJSON/);
  });
});

describe('Prediction.fromQuantiles', () => {
  it('keeps the quantiles given, in any form and order', () => {
    const prediction = Prediction.fromQuantiles({ 0.95: 15, 0.05: 8, 0.5: 10 }, { runs: 3 });
    expect(prediction).toMatchObject({ low: 8, seconds: 10, high: 15, runs: 3 });
    const pairs = [
      [0.5, 10],
      [0.95, 15],
      [0.05, 8],
    ];
    for (const form of [pairs, new Map(pairs)])
      expect(Prediction.fromQuantiles(form, { runs: 3 }).toJSON()).toEqual(prediction.toJSON());
  });

  it('fills in a known distribution from any two of its quantiles', () => {
    const known = around(100);
    const built = Prediction.fromQuantiles({ 0.6: known.quantile(0.6), 0.8: known.quantile(0.8) });
    for (const q of [0.01, 0.5, 0.99]) expect(built.quantile(q)).toBeCloseTo(known.quantile(q), 8);
  });

  it('takes one quantile as a fixed time', () => {
    const fixed = Prediction.fromQuantiles({ 0.5: 10 }, { seconds: 12 });
    expect(fixed).toMatchObject({ low: 10, seconds: 10, mean: 10, high: 10 });
    expect([fixed.probabilityWithin(9.9), fixed.probabilityWithin(10.1)]).toEqual([
      expect.closeTo(0),
      expect.closeTo(1),
    ]);
    expect(timeLeft(fixed, 4).seconds).toBeCloseTo(6);
  });

  it('always gives a prediction that can be stored', () => {
    const probabilities = fc.uniqueArray(
      fc.integer({ min: 1, max: 9999 }).map((n) => n / 1e4),
      { minLength: 1, maxLength: 6 },
    );
    fc.assert(
      fc.property(probabilities, fc.array(between(1e-300, 1e300), { minLength: 6 }), (levels, times) => {
        times.sort((a, b) => a - b);
        const built = Prediction.fromQuantiles(levels.sort((a, b) => a - b).map((q, at) => [q, times[at]]));
        expect(Prediction.fromJSON(throughJson(built)).toJSON()).toEqual(built.toJSON());
      }),
      { seed: 1 },
    );
  });

  it.each([
    [{}, /at least one/],
    [null, /quantiles must be/],
    [[8, 10, 15], /pairs/],
    [{ 95: 10 }, /probability.*got 95/],
    [{ median: 10 }, /probability.*'median'/],
    [{ 0.5: 0 }, /0.5 quantile must be a finite number above 0/],
    [{ 0.5: 10, 0.9: 9 }, /0.9 quantile must be at least 10/],
    [
      [
        [0.5, 1],
        [0.5, 2],
      ],
      /each probability once/,
    ],
  ])('refuses %j', (quantiles, message) => {
    expect(() => Prediction.fromQuantiles(quantiles)).toThrow(message);
  });
});

describe('a prediction capped at a time limit', () => {
  it('never exceeds the limit, in any figure, stored or not', () => {
    fc.assert(
      fc.property(predictions, between(0.3, 3), between(0, 1), (free, factor, share) => {
        const limit = factor * free.high;
        const made = free.withBorrowed({ jobs: 2, runs: 9 }).cappedAt(limit);
        const capped = Prediction.fromJSON(throughJson(made));
        expect([capped.toJSON(), capped.borrowed]).toEqual([made.toJSON(), { jobs: 2, runs: 9 }]);
        expect(Math.max(capped.seconds, capped.mean, capped.quantile(1 - 1e-9))).toBeLessThanOrEqual(limit);
        expect(capped.probabilityWithin(limit)).toBe(1);
        expect(timeLeft(capped, share * limit).high).toBeLessThanOrEqual(limit - share * limit);
        for (const elapsed of [limit, 2 * limit])
          expect(Object.values(timeLeft(capped, elapsed))).not.toContain(NaN);
      }),
      { seed: 1 },
    );
  });
});

it('can be marked by a serialiser that visits it', () => {
  const prediction = Prediction.fromQuantiles({ 0.5: 10 }).withBorrowed({ jobs: 1, runs: 1 });
  for (const visited of [prediction, prediction.borrowed])
    expect(Reflect.set(visited, Symbol('seen'), true)).toBe(true);
});
