import { describe, expect, it, vi } from 'vitest';
import { mean } from '../../../src/core/statistics.js';
import { HorizonClassifier } from '../../../src/forecast/usage/index.js';
import { noise, onThisThread, series } from '../../support/usage-series.js';

const parameters = {
  abc: { trees: 8, treeRows: 60 },
  rfc: { trees: 8, treeRows: 60 },
  mlpc: { steps: 60, units: 8 },
  boosted: { trees: 8 },
};

async function fitted(samples, options) {
  const classifier = new HorizonClassifier({
    horizons: [2],
    resources: ['cpu'],
    parameters,
    pool: onThisThread,
    ...options,
  });
  await classifier.fit(samples);
  return classifier;
}

/** The best possible on uniform noise is 0.75. */
function accuracy(classifier, samples) {
  const tracker = classifier.track();
  const hits = samples
    .slice(0, -2)
    .filter((sample, row) => tracker.push(sample)[0].rises === samples[row + 2].cpu >= sample.cpu);
  return hits.length / (samples.length - 2);
}

describe.each(['boosted', 'gnb', 'abc', 'rfc', 'mlpc', 'svc'])('%s', (algorithm) => {
  it('learns, beside a constant column and one of another scale', async () => {
    const withConstant = (samples) => samples.map((sample) => ({ ...sample, memory: 0.1 }));
    const classifier = await fitted(withConstant(noise(400)), {
      algorithm,
      resources: ['cpu', 'io', 'memory'],
    });
    expect(accuracy(classifier, withConstant(noise(600, 2)))).toBeGreaterThan(0.66);
  });

  it('depends on the seed alone, and comes back from a snapshot', async () => {
    const random = vi.spyOn(Math, 'random');
    const [first, second] = [
      await fitted(noise(100), { algorithm }),
      await fitted(noise(100), { algorithm }),
    ];
    expect(random).not.toHaveBeenCalled();
    random.mockRestore();
    expect(second.toJSON()).toEqual(first.toJSON());
    const restored = HorizonClassifier.fromJSON(JSON.parse(JSON.stringify(first)));
    expect(restored.predict(noise(30, 3))).toEqual(first.predict(noise(30, 3)));
    expect(restored.models).toEqual(first.models);
  });

  it('learns classes that are perfectly apart, and answers an outlier', async () => {
    const alternating = series(80, (row) => ({ cpu: row % 4 < 2 ? 0 : 1 }));
    const classifier = await fitted(alternating, { algorithm });
    expect(accuracy(classifier, alternating)).toBeGreaterThan(0.95);
    const [{ probability }] = classifier.predict([...alternating, { time: 1e9, cpu: 1e25 }]);
    expect(probability >= 0 && probability <= 1).toBe(true);
  });

  it('answers when one class is all but missing', async () => {
    const samples = series(50, (row) => ({ cpu: row === 20 ? 2 : 1 }));
    expect((await fitted(samples, { algorithm })).predict(samples)[0].rises).toBe(true);
  });
});

it('svc does not diverge on spiky use, and survives its iteration limit', async () => {
  const spiky = series(400, (_, random) => ({
    cpu: random.next() + (random.next() < 0.03 ? 20 * random.next() : 0),
  }));
  const tracker = (
    await fitted(spiky, { algorithm: 'svc', parameters: { svc: { iterations: 60 } } })
  ).track();
  const squaredErrors = spiky
    .slice(0, -2)
    .map((sample, row) => (tracker.push(sample)[0].probability - (spiky[row + 2].cpu >= sample.cpu)) ** 2);
  // Saying one half every time scores 0.25.
  expect(mean(squaredErrors)).toBeLessThan(0.2);
  expect((await fitted(spiky, { algorithm: 'svc', parameters: { svc: { iterations: 1 } } })).fitted).toBe(
    true,
  );
});

describe('choosing', () => {
  it.each(['time', 'stratified'])('searches a grid with %s folds', async (split) => {
    const seen = [];
    const classifier = new HorizonClassifier({
      horizons: [2],
      resources: ['cpu'],
      algorithm: 'svc',
      pool: onThisThread,
      search: { split, grid: { svc: { gamma: [1e6, 0.3] } } },
    });
    await classifier.fit(noise(300), { onProgress: (progress) => seen.push(progress) });
    expect(classifier.models[0].parameters.gamma).toBe(0.3);
    expect(classifier.models[0].macroF1).toBeGreaterThan(0.65);
    expect(seen.at(-1)).toEqual({ done: 7, total: 7 });
  });

  it('picks the best algorithm for each resource', async () => {
    // The trend is nearly always right on a slow wave, and worse than chance on noise.
    const samples = series(600, (row, random) => ({ cpu: random.next(), io: 2 + Math.sin(row / 10) }));
    const classifier = await fitted(samples, {
      algorithm: ['trend', 'gnb'],
      resources: ['cpu', 'io'],
      horizons: [1],
    });
    expect(classifier.models.map(({ algorithm }) => algorithm)).toEqual(['gnb', 'trend']);
  });

  it('takes an algorithm for each resource', async () => {
    const classifier = await fitted(noise(60), { algorithm: { io: 'gnb' }, resources: ['cpu', 'io'] });
    expect(classifier.predict(noise(9)).map(({ level }) => level !== undefined)).toEqual([true, false]);
  });
});
