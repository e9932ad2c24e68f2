import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { laggedProducts } from '../../../src/forecast/periods.js';
import { Random } from '../../../src/core/random.js';
import { mean } from '../../../src/core/statistics.js';
import { ArrivalModel } from '../../../src/index.js';

const START = Date.UTC(2026, 2, 2);

function poisson(random, rate) {
  let count = 0;
  for (let time = -Math.log(1 - random.next()); time < rate; count++) time -= Math.log(1 - random.next());
  return count;
}

function series(stepSeconds) {
  const model = new ArrivalModel({ stepSeconds });
  const timeOf = (step) => START + 1000 * stepSeconds * step;
  return {
    model,
    timeOf,
    learn(from, to, countAt) {
      for (let step = from; step < to; step++) model.learn({ time: timeOf(step), count: countAt(step) });
    },
    at: (step, steps = 1) => model.predict({ from: timeOf(step), seconds: steps * stepSeconds }),
  };
}

it('knows nothing at first, and something after one step', () => {
  const { learn, at } = series(60);
  expect(at(0)).toBeUndefined();
  learn(0, 1, () => 100);
  expect(at(1, 10).mean).toBeCloseTo(1000);
  expect(at(1).quantile(0.95)).toBeGreaterThan(110);
});

describe('finds a period untold', () => {
  it('of 30 s, by the third burst', () => {
    const { learn, at } = series(1);
    learn(0, 57, (step) => (step % 30 === 3 ? 40 : 0));
    expect(at(62, 3).quantile(0.5)).toBeGreaterThan(30);
    expect(at(57, 3).quantile(0.9)).toBeLessThan(5);
  });

  it.each([1, 2, 3])('whose bursts are a step early or late (seed %i)', (seed) => {
    const random = new Random(seed);
    const bursts = Array.from({ length: 10 }, (_, burst) => 30 * burst + 2 + random.below(3));
    const { learn, at } = series(1);
    learn(0, 285, (step) => (bursts.includes(step) ? 40 : 0));
    expect(at(300, 6).mean).toBeGreaterThan(25);
    expect(at(287, 6).mean).toBeLessThan(5);
  });

  it('that is no whole number of steps', () => {
    const { learn, at } = series(4);
    const countAt = (step) => 50 * (Math.floor((step + 1) / 11.3) - Math.floor(step / 11.3));
    learn(0, 450, countAt);
    expect(at(450, 4).mean).toBeGreaterThan(35);
    expect(at(455, 4).mean).toBeLessThan(10);
  });

  it('of a quarter of an hour, on top of a daily wave', () => {
    const random = new Random(1);
    const { learn, at } = series(60);
    const wave = (step) => 30 + 20 * Math.sin((2 * Math.PI * step) / 1440);
    learn(0, 1795, (step) => poisson(random, wave(step) + (step % 15 === 0 ? 60 : 0)));
    expect(at(1800).mean / 110).toBeCloseTo(1, 0.6);
    expect(at(1801).mean / 50).toBeCloseTo(1, 0.6);
  });

  it('of a week', () => {
    const random = new Random(2);
    const { learn, at } = series(3600);
    learn(0, 33 * 24 - 2, (step) => poisson(random, Math.floor(step / 24) % 7 < 5 ? 100 : 10));
    expect(at(33 * 24 + 6).mean).toBeLessThan(25);
    expect(at(35 * 24 + 6).mean).toBeGreaterThan(80);
  });

  it('of a day, longer than the steps that it keeps one by one', () => {
    const { learn, at } = series(5);
    const day = 17_280;
    learn(0, 3 * day + 1190, (step) => (step % day >= 1200 && step % day < 1212 ? 50 : 0));
    expect(at(3 * day + 1200, 12).mean).toBeGreaterThan(400);
    expect(at(3 * day + 1300, 12).quantile(0.9)).toBeLessThan(20);
  });
});

it('is as good as a moving average where there is no pattern, with calibrated ranges', () => {
  const random = new Random(3);
  const counts = Array.from({ length: 1500 }, () => poisson(random, 50));
  const { learn, at } = series(60);
  const [errors, averageErrors, covered, totalCovered] = [[], [], [], []];
  for (let step = 0; step < 1490; learn(step, ++step, (one) => counts[one])) {
    if (step < 100) continue;
    errors.push(Math.abs(at(step).mean - counts[step]));
    averageErrors.push(Math.abs(mean(counts.slice(step - 30, step)) - counts[step]));
    covered.push(Number(counts[step] <= at(step).quantile(0.9)));
    totalCovered.push(Number(10 * mean(counts.slice(step, step + 10)) <= at(step, 10).quantile(0.9)));
  }
  expect(mean(errors) / mean(averageErrors)).toBeLessThan(1.03);
  expect(mean(covered)).toBeCloseTo(0.9, 1);
  expect(mean(totalCovered)).toBeCloseTo(0.9, 1);
  // A tenth of a step is Poisson with a mean of 5, whose 90 % quantile is 8.
  expect(Math.abs(at(1490, 0.1).quantile(0.9) - 8)).toBeLessThanOrEqual(1);
});

it('follows a change of level, and is not carried away by one burst', () => {
  const random = new Random(4);
  const { learn, at } = series(60);
  learn(0, 900, (step) => (step === 880 ? 2000 : poisson(random, 20)));
  expect(at(900).quantile(0.5)).toBeLessThan(35);
  learn(900, 1530, (step) => poisson(random, step < 1500 ? 20 : 100));
  expect(at(1530).mean / 100).toBeCloseTo(1, 0.6);
});

it('takes a gap for unknown, and zeros for quiet', () => {
  const [gap, quiet] = [series(60), series(60)];
  for (const { learn } of [gap, quiet]) learn(0, 100, () => 20);
  gap.learn(400, 401, () => 20);
  quiet.learn(100, 401, () => 0);
  expect(gap.at(401).mean).toBeCloseTo(20, 0);
  expect(gap.model.observedSeconds).toBe(101 * 60);
  expect(quiet.at(401).quantile(0.9)).toBe(0);
});

it.each([-4, 4])('follows a change of the clocks by %i quarters of an hour within a day', (shift) => {
  const random = new Random(5);
  const { learn, at } = series(900);
  const change = 20 * 96 + 8;
  const rateAt = (step) => {
    const quarter = (step - (step >= change ? shift : 0)) % 96;
    return quarter >= 36 && quarter < 68 ? 100 : 5;
  };
  learn(0, 21 * 96 + 24, (step) => poisson(random, rateAt(step)));
  const opening = 21 * 96 + 36 + shift;
  expect(at(opening + 1).mean).toBeGreaterThan(80);
  expect(at(opening - 2).mean).toBeLessThan(20);
});

it('keeps a bounded state, and its copy goes on exactly alike whether or not it was asked', () => {
  const random = new Random(6);
  const { model, learn, at, timeOf } = series(60);
  learn(0, 50_000, (step) => (step % 15 === 0 ? 30 : random.below(3)) + 0.25);
  at(50_000);
  learn(50_000, 50_020, () => 1);
  const text = JSON.stringify(model);
  expect(JSON.parse(text).counts.first).toBeGreaterThan(0);
  expect(text.length).toBeLessThan(300_000);
  const copy = ArrivalModel.fromJSON(JSON.parse(text));
  const [one, other] = [model, copy].map((each) => {
    each.learn({ time: timeOf(50_020), count: 4 });
    const forecast = each.predict({ from: timeOf(50_021), seconds: 60 });
    return [forecast.mean, forecast.quantile(0.9)];
  });
  expect(other).toEqual(one);
});

it('gives finite, ordered quantiles for any counts, gaps and period', () => {
  const count = fc.oneof(fc.constant(0), fc.nat(50), fc.double({ min: 0, max: 1e12, noNaN: true }));
  const skip = fc.constantFrom(1, 1, 1, 1, 1, 1, 1, 1, 0, 7, 20_000);
  const steps = fc.double({ min: 0, max: 1e5, noNaN: true });
  fc.assert(
    fc.property(
      fc.array(fc.tuple(skip, count), { minLength: 1, maxLength: 40, size: 'max' }),
      steps,
      steps,
      (rows, lead, width) => {
        const { learn, at } = series(30);
        let step = 0;
        for (const [gap, value] of rows) learn((step += gap), step + 1, () => value);
        const forecast = at(step + lead - 2, width);
        const quantiles = [1e-9, 0.05, 0.5, 0.9, 0.999].map((q) => forecast.quantile(q));
        expect([forecast.mean, ...quantiles].every((value) => value >= 0 && value < Infinity)).toBe(true);
        expect(quantiles).toEqual(quantiles.toSorted((a, b) => a - b));
      },
    ),
    { seed: 1, numRuns: 40 },
  );
});

it.each([300, 20_000, 500_000, -500_000])(
  'goes on with its history after the clock was %i steps off',
  (jump) => {
    const { model, learn, timeOf } = series(10);
    const countAt = (step) => (step % 30 === 0 ? 60 : 2);
    learn(0, 600, countAt);
    for (let step = 600; step < 605; step++)
      try {
        learn(step + jump, step + jump + 1, () => 9);
      } catch (error) {
        expect([jump < 0, error.code]).toEqual([true, 'INVALID_ARGUMENT']);
      }
    const copy = ArrivalModel.fromJSON(JSON.parse(JSON.stringify(model)));
    for (let step = 605; step < 895; step++) copy.learn({ time: timeOf(step), count: countAt(step) });
    expect(copy.observedSeconds).toBeGreaterThan(8800);
    expect(copy.predict({ from: timeOf(900), seconds: 10 }).mean).toBeGreaterThan(40);
  },
);

it('starts anew when all that it learnt was dated in the future', () => {
  const { learn, at } = series(10);
  learn(1e6, 1e6 + 50, () => 100);
  for (const step of [0, 1]) expect(() => learn(step, step + 1, () => 5)).toThrow('no earlier');
  learn(2, 20, () => 5);
  expect(at(20).mean).toBeCloseTo(5);
});

it('expects a flow that has stopped dead to stay so, and to come back as it was', () => {
  const random = new Random(7);
  const { learn, at } = series(60);
  const countAt = (step) => (step >= 600 && step < 700 ? 0 : poisson(random, 40));
  learn(0, 604, countAt);
  expect(at(604).quantile(0.5)).toBeLessThan(4);
  expect(at(640).quantile(0.9)).toBeGreaterThan(30);
  learn(604, 701, countAt);
  expect(at(705).quantile(0.1)).toBeGreaterThan(25);
});

it('refuses bad input and stays as it was', () => {
  const { model, learn, at } = series(60);
  learn(0, 3, () => 5);
  const before = JSON.stringify(model);
  expect(() => new ArrivalModel({ stepSeconds: 0 })).toThrow('stepSeconds');
  expect(() => new ArrivalModel({ stepSeconds: 1, step: 2 })).toThrow('no option');
  expect(() => model.learn({ time: START, count: -1 })).toThrow('count');
  expect(() => model.learn({ time: START - 60_000, count: 1 })).toThrow('time must be no earlier');
  expect(() => at(3).quantile(90)).toThrow('q must be');
  expect(() => ArrivalModel.fromJSON({ ...model.toJSON(), counts: {} })).toThrow('Damaged');
  expect(JSON.stringify(model)).toBe(before);
});

it('sums lagged products as the direct formula does', () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: -9, max: 9 }), { minLength: 1 }), (values) => {
      laggedProducts(Float64Array.from(values)).forEach((product, lag) =>
        expect(product).toBeCloseTo(
          values.reduce((total, value, index) => total + value * (values[index + lag] ?? 0), 0),
          6,
        ),
      );
    }),
    { seed: 1, numRuns: 30 },
  );
});
