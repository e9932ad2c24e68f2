import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Prediction, timeLeft } from '../../src/runtime/index.js';
import { LOGITS } from '../../src/runtime/prediction.js';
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

  it('is restored exactly from a few hundred bytes, and cannot be changed', () => {
    fc.assert(
      fc.property(predictions, (prediction) => {
        const restored = Prediction.fromJSON(throughJson(prediction));
        expect([{ ...restored }, restored.quantile(0.999)]).toEqual([
          { ...prediction },
          prediction.quantile(0.999),
        ]);
        expect(JSON.stringify(prediction).length).toBeLessThan(350);
        expect(() => (restored.seconds = 1)).toThrow(TypeError);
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
