import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  createLearner,
  MODEL_NAMES,
  OnlineRegressor,
  Prediction,
  ProgressiveNet,
  RuntimeModel,
  SlidingWindowTrainer,
  TunedNet,
} from '../../src/model/index.js';
import { contended, scored, taught, throughJson, trace } from './traces.js';

const batchSize = 20;
const LEARNERS = [
  ['RuntimeModel', RuntimeModel, undefined],
  ['Lasso', SlidingWindowTrainer, { batchSize, windowSize: 2 }],
  ['Lasso on all history', SlidingWindowTrainer, { batchSize, windowSize: Infinity }],
  ['Ridge', SlidingWindowTrainer, { batchSize, penalty: 'ridge' }],
  ['cubic Elastic Net', SlidingWindowTrainer, { batchSize, penalty: 'elastic-net', degree: 3 }],
  ['SGD with L2', OnlineRegressor, { batchSize }],
  ['SGD with L1', OnlineRegressor, { batchSize, penalty: 'l1' }],
  ['ProgressiveNet', ProgressiveNet, { batchSize, width: 8, epochs: 10 }],
  // This seed draws a small network, which keeps the suite quick.
  ['TunedNet', TunedNet, { batchSize, trials: 1, seed: 1322 }],
];

function expectSound(prediction, least = 0, most = Infinity) {
  const { low, seconds, high, mean } = prediction;
  expect([low <= seconds, seconds <= high, low > 0, mean > 0]).toEqual([true, true, true, true]);
  expect(seconds).toBeGreaterThan(least);
  expect(seconds).toBeLessThan(most);
  expect(Prediction.fromJSON(throughJson(prediction)).toJSON()).toEqual(prediction.toJSON());
}

describe.each(LEARNERS)('%s', (_, Class, options) => {
  const create = () => new Class(options);
  const runs = contended(70);
  let snapshot;
  /** A learner of 45 runs, which is part way through a batch. */
  const trained = async () =>
    Class.fromJSON((snapshot ??= (await taught(create(), runs.slice(0, 45))).toJSON()));

  it('builds with no arguments, the same every time, and has no prediction yet', () => {
    expect(new Class().predict({})).toBeUndefined();
    expect(JSON.stringify(new Class())).toBe(JSON.stringify(new Class()));
    expect(Class.fromJSON(throughJson(create())).toJSON()).toEqual(create().toJSON());
  });

  it('learns from the probes, with a range that holds about nine runs in ten', async () => {
    // A constant guess is off by 23 % on this trace.
    const { error, coverage } = await scored(await trained(), contended(100, 2), 0);
    expect(error).toBeLessThan(0.12);
    expect(coverage).toBeGreaterThan(0.8);
  });

  it('changes nothing by predicting, and counts its runs', async () => {
    const learner = await trained();
    const prediction = learner.predict({ ...runs[50], host: 'new', signals: { new: 1 }, size: 3 });
    expect(prediction.runs).toBe(45);
    expect(learner.toJSON()).toEqual(snapshot);
  });

  it('predicts and learns with any probe missing', async () => {
    const learner = await trained();
    const gappy = runs.slice(45).map(({ probe, ...run }, index) => ({
      ...run,
      probe: [undefined, {}, { cpu: probe.cpu }, { ...probe, disk: undefined }, probe][index % 5],
    }));
    expect((await scored(learner, gappy, 0)).error).toBeLessThan(0.25);
  });

  it('does not read probes of another method as if they were its own', async () => {
    const learner = await trained();
    const other = learner.predict({ probe: { cpu: 5, memory: 5, disk: 5, method: 'other' } });
    expect(other.toJSON()).toEqual(learner.predict({}).toJSON());
  });

  it.each([
    [{ seconds: NaN }, 'seconds'],
    [{ seconds: 0 }, 'seconds'],
    [{ seconds: -1 }, 'seconds'],
    [{ seconds: Infinity }, 'seconds'],
    [{ seconds: 1, probe: { cpu: NaN } }, 'probe.cpu'],
    [{ seconds: 1, signals: { good: 1, load: NaN } }, 'signals.load'],
    [{ seconds: 1, size: -1 }, 'size'],
    [null, 'the run'],
  ])('refuses %o by name and changes nothing', async (run, name) => {
    const learner = await trained();
    await expect(learner.learn(run)).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining(name),
    });
    expect(learner.toJSON()).toEqual(snapshot);
  });

  it.each([
    ['lables', 'labels'],
    ['probes', 'probe'],
    ['Size', 'size'],
  ])('refuses the field %s, and names %s', async (typed, meant) => {
    const message = `no field "${typed}". Did you mean ${meant}?`;
    expect(() => create().predict({ [typed]: 1 })).toThrow(message);
    await expect(create().learn({ seconds: 1, [typed]: 1 })).rejects.toThrow(message);
  });

  it('refuses a misspelt field of the usage or the probe', async () => {
    const learn = (fields) => create().learn({ seconds: 1, ...fields });
    await expect(learn({ usage: { peakMemmory: 1 } })).rejects.toThrow('Did you mean peakMemory?');
    await expect(learn({ probe: { CPU: 1 } })).rejects.toThrow('Did you mean cpu?');
    await learn({ signal: 'SIGTERM', outcome: 'killed', usage: { mine: 1 } });
  });

  it("takes a stored run, and one with fields of its user's own", async () => {
    const learner = await trained();
    const run = {
      ...runs[50],
      id: 'a',
      outcome: 'ok',
      predicted: learner.predict().toJSON(),
      cost: 3,
      pid: 7,
    };
    expect(learner.predict(run).toJSON()).toEqual(learner.predict(runs[50]).toJSON());
    await learner.learn(run);
    expect(learner.predict().runs).toBe(46);
  });

  it('refuses to predict from NaN', () => {
    expect(() => create().predict({ probe: { disk: NaN } })).toThrow(/probe\.disk/);
  });

  it('ignores runs that did not succeed', async () => {
    const learner = await trained();
    const ignored = Class === RuntimeModel ? ['failed', 'killed'] : ['failed', 'killed', 'timeout'];
    for (const outcome of ignored) await learner.learn({ seconds: 999, outcome });
    expect(learner.toJSON()).toEqual(snapshot);
  });

  it('applies overlapping calls in order, even when the caller reuses one object', async () => {
    const learner = create();
    const reused = { probe: {} };
    await Promise.all(
      runs.slice(0, 45).map(({ probe, ...rest }) => {
        Object.assign(Object.assign(reused, rest).probe, probe);
        return learner.learn(reused);
      }),
    );
    expect(learner.toJSON()).toEqual((await trained()).toJSON());
  });

  it.each(Class === RuntimeModel ? [1, 3] : [3])(
    'goes on from a snapshot exactly as the original does (%i hosts)',
    async (hosts) => {
      const mixed = contended(65).map((run, index) => ({
        ...run,
        host: `h${index % hosts}`,
        size: 1 + (index % 4),
        signals: { a: index % 5 },
      }));
      const original = await taught(create(), mixed.slice(0, 25));
      const restored = Class.fromJSON(throughJson(original));
      for (const run of mixed.slice(25)) {
        for (const conditions of [run, { ...run, host: 'new' }])
          expect(restored.predict(conditions).toJSON()).toEqual(original.predict(conditions).toJSON());
        await Promise.all([original.learn(run), restored.learn(run)]);
      }
      expect(JSON.stringify(restored)).toBe(JSON.stringify(original));
    },
  );

  it('refuses foreign, newer and damaged snapshots by name', async () => {
    const good = throughJson(await trained());
    const refusal = (message) =>
      expect.objectContaining({ code: 'INVALID_SNAPSHOT', message: expect.stringMatching(message) });
    expect(() => Class.fromJSON(undefined)).toThrow(refusal(good.format));
    expect(() => Class.fromJSON({ ...good, format: 'other' })).toThrow(refusal('other'));
    expect(() => Class.fromJSON({ ...good, version: 99 })).toThrow(refusal('newer'));
    expect(() => Class.fromJSON({ ...good, state: {} })).toThrow(refusal('Damaged'));
    const damaged = JSON.parse(JSON.stringify(good).replace(/"stretch":[^,}]+/, '"stretch":null'));
    expect(() => Class.fromJSON(damaged)).toThrow(refusal('stretch'));
  });

  it('stays sane when a constant probe changes, or a signal is near 1e9', async () => {
    const constant = trace(40, (index, noise) => ({
      probe: { cpu: 0.1, memory: 0.1, disk: 0.1 },
      signals: { bytes: 1e9 + index },
      seconds: 10 * noise(0.05),
    }));
    const learner = await taught(create(), constant);
    for (let index = 0; index < 22; index++) {
      const run = { probe: { cpu: 0.2, memory: 0.1, disk: 0.1000001 }, signals: { bytes: 2e9 }, seconds: 10 };
      expectSound(learner.predict(run), 4, 25);
      await learner.learn(run);
    }
  });

  it('stays sane at, and after, a reading far outside anything seen', async () => {
    const learner = await trained();
    for (const far of [1e-300, 1e-9, 1e9, 1e300]) {
      for (const probe of [{ cpu: far }, { cpu: far, memory: far, disk: far }]) {
        const run = { probe, signals: { load: far }, seconds: 20 };
        expectSound(learner.predict(run), 1, 400);
        await learner.learn(run);
      }
    }
    for (const run of runs.slice(45, 60)) {
      expectSound(learner.predict(run), 4, 200);
      await learner.learn(run);
    }
  });

  it('gives a sound prediction and a restorable snapshot after any valid runs', async () => {
    const magnitude = fc.oneof(
      fc.double({ min: 0.01, max: 100, noNaN: true }),
      fc.double({ min: Number.MIN_VALUE, max: Number.MAX_VALUE, noNaN: true }),
    );
    const some = (fields) => fc.record(fields, { requiredKeys: [] });
    const conditions = some({
      time: fc.integer({ min: -8e15, max: 8e15 }),
      host: fc.constantFrom('a', 'b', '__proto__'),
      probe: some({ cpu: magnitude, memory: magnitude, disk: magnitude }),
      signals: some({ psi_cpu: fc.double({ noNaN: true, noDefaultInfinity: true }), constructor: magnitude }),
      size: fc.oneof(fc.constant(0), magnitude),
    });
    const outcomes = fc.constantFrom('ok', 'ok', Class === RuntimeModel ? 'timeout' : 'ok');
    const history = fc.array(fc.tuple(conditions, magnitude, outcomes), { minLength: 42, maxLength: 45 });
    await fc.assert(
      fc.asyncProperty(history, async (pairs) => {
        const learner = create();
        for (const [known, seconds, outcome] of pairs) {
          const prediction = learner.predict(known);
          if (prediction) expectSound(prediction);
          await learner.learn({ ...known, seconds, outcome });
        }
        expect(JSON.stringify(Class.fromJSON(throughJson(learner)))).toBe(JSON.stringify(learner));
      }),
      { numRuns: Class === ProgressiveNet || Class === TunedNet ? 2 : 25, endOnFailure: true },
    );
  });
});

describe('createLearner', () => {
  it('makes a different learner for each name', async () => {
    const learners = await Promise.all(MODEL_NAMES.map((name) => createLearner(name)));
    expect(new Set(learners.map((learner) => JSON.stringify(learner))).size).toBe(8);
    expect(learners[0]).toBeInstanceOf(RuntimeModel);
  });

  it('lists the names when given an unknown one', async () => {
    await expect(createLearner('forest')).rejects.toThrow(/one of default, lasso.*got 'forest'/);
  });
});
