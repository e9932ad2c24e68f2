import fc from 'fast-check';
import { expect, it } from 'vitest';
import { RuntimeModel } from '../../../../src/index.js';
import { scored, steady, taught, throughJson, trace, widthOf } from '../../traces.js';

const seconds = fc.double({ min: 1e-6, max: 1e9, noNaN: true });
const conditions = fc.record(
  {
    time: fc.integer({ min: 0, max: 1e9 }),
    size: fc.double({ min: 0, max: 1e15, noNaN: true }),
    labels: fc.dictionary(
      fc.constantFrom('a', 'b', 'constructor', '__proto__'),
      fc.constantFrom('', 'x', 'y'),
    ),
    limitSeconds: seconds,
  },
  { requiredKeys: [] },
);
const run = fc
  .tuple(conditions, seconds, fc.constantFrom('ok', 'ok', 'ok', 'timeout', 'failed'))
  .map(([given, seconds, outcome]) => ({ ...given, seconds, outcome }));

it('predicts ordered, finite times within the limit, whatever it has learnt', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(run, { maxLength: 40, size: 'max' }), conditions, async (runs, given) => {
      const model = await taught(new RuntimeModel(), [{ seconds: 5 }, ...runs]);
      const prediction = model.predict(given);
      const times = [1e-6, 0.05, 0.5, 0.95, 1 - 1e-9].map((level) => prediction.quantile(level));
      expect(times).toEqual(times.toSorted((a, b) => a - b));
      for (const time of [...times, prediction.seconds, prediction.mean, model.explain(given).seconds]) {
        expect(time).toBeGreaterThan(0);
        expect(time).toBeLessThanOrEqual(given.limitSeconds ?? Number.MAX_VALUE);
      }
      expect(RuntimeModel.fromJSON(throughJson(model)).predict(given).toJSON()).toEqual(prediction.toJSON());
    }),
    { numRuns: 50, seed: 1 },
  );
});

it('reads the limit as a hint where users set it by the work', async () => {
  const runs = trace(200, (_, noise) => {
    const limitSeconds = 600 * noise(1);
    return { limitSeconds, seconds: (limitSeconds / 2) * noise(0.05) };
  });
  expect((await scored(new RuntimeModel(), runs, 50)).error).toBeLessThan(0.08);
});

it('loses little to a limit that says nothing', async () => {
  const runs = steady(200);
  const limited = runs.map((each, index) => ({ ...each, limitSeconds: 100 * (1 + (index % 5)) }));
  const { error } = await scored(new RuntimeModel(), runs, 20);
  expect((await scored(new RuntimeModel(), limited, 20)).error).toBeLessThan(1.03 * error);
});

it('widens the range of an erratic job whose runs overlap, but not that of a steady one', async () => {
  const width = async (spread, gapMs) => {
    const given = { labels: { queue: 'batch' }, limitSeconds: 1e6 };
    const runs = steady(100, spread).map((each, index) => ({
      ...given,
      seconds: 100 * each.seconds,
      time: index * gapMs,
    }));
    return widthOf((await taught(new RuntimeModel(), runs)).predict({ ...given, time: 1e12 }));
  };
  expect(await width(0.5, 1000)).toBeGreaterThan(1.2 * (await width(0.5, 1e8)));
  expect(await width(0.05, 1000)).toBeLessThan(1.2 * (await width(0.05, 1e8)));
});
