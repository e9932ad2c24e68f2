import fc from 'fast-check';
import { expect, it } from 'vitest';
import { HorizonClassifier } from '../../../src/forecast/usage/index.js';
import { onThisThread, phased, refusal, series } from '../../support/usage-series.js';

const parameters = { boosted: { trees: 2, depth: 2 }, rfc: { trees: 2, depth: 2, treeRows: 50 } };
const classifier = new HorizonClassifier({
  horizons: [3],
  algorithm: { io: 'rfc' },
  parameters,
  pool: onThisThread,
});
await classifier.fit(phased(300));

function placesIn(value) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])]);
}

it('keeps the settings of an untrained classifier', async () => {
  const restored = HorizonClassifier.fromJSON(
    new HorizonClassifier({ horizons: [7], algorithm: 'trend' }).toJSON(),
  );
  expect(restored.fitted).toBe(false);
  await restored.fit(phased(40));
  expect(restored.models[0]).toMatchObject({ horizon: 7, algorithm: 'trend' });
});

it('restores a model whose period was rounded down to one sample', async () => {
  const latest = [0, 0];
  const echoing = series(
    300,
    (row, random) => {
      latest[row % 2] = random.next() + 0.54 * latest[row % 2];
      return { cpu: latest[row % 2] };
    },
    776,
  );
  const trained = new HorizonClassifier({ horizons: [3], parameters, pool: onThisThread });
  await trained.fit(echoing);
  expect(HorizonClassifier.fromJSON(trained.toJSON()).predict(echoing)).toEqual(trained.predict(echoing));
});

it.each([
  [null, /no format name/],
  [{ ...classifier.toJSON(), version: 2 }, /newer/],
  [{ ...classifier.toJSON(), state: { settings: { lags: 0 } } }, /settings.lags must be/],
])('refuses what is not its snapshot (%#)', async (json, message) => {
  await expect(async () => HorizonClassifier.fromJSON(json)).rejects.toMatchObject(
    refusal('INVALID_SNAPSHOT', message),
  );
});

it('either refuses damage or still forecasts numbers', () => {
  const damage = fc.constantFrom(undefined, null, -1, 0, 9999, 0.5, 'text', [], {});
  fc.assert(
    fc.property(fc.nat(), damage, (pick, value) => {
      const json = classifier.toJSON();
      const sampleIndexes = placesIn(json);
      const [holder, key] = sampleIndexes[pick % sampleIndexes.length];
      holder[key] = value;
      let restored;
      try {
        restored = HorizonClassifier.fromJSON(json);
      } catch (error) {
        return error.code === 'INVALID_SNAPSHOT';
      }
      const forecasts = restored.fitted ? restored.predict(phased(60)) : [];
      return forecasts.every(({ probability, level = {} }) =>
        [probability, ...Object.values(level)].every(Number.isFinite),
      );
    }),
    { numRuns: 400 },
  );
});
