import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import * as forerun from '../../src/index.js';
import { Spool } from '../../src/jobs/spool.js';
import { scratchFolder } from '../support/folders.js';
import { contentsOf, recordsOf, releases, takesEverythingNew } from './contents.js';

describe.each(releases())('what $version stored', ({ path, read, has }) => {
  const contents = read('contents.json');

  function copyOfStore() {
    const copy = join(scratchFolder(), 'store.db');
    copyFileSync(path('store.db'), copy);
    return copy;
  }

  test('its store opens whole, predicts, and takes its ticket', async () => {
    const store = await forerun.TupleStore.open(copyOfStore());
    expect(await contentsOf(store)).toEqual(contents);
    if (has('records.json')) expect(await recordsOf(store)).toEqual(read('records.json'));
    const launcher = await forerun.Forerun.open({ store, probe: false });
    const { runs } = await launcher.predict('etl');
    expect(runs).toBe(contents.jobs.etl.runs.filter(({ outcome }) => outcome === 'ok').length);
    expect(await launcher.finish(read('ticket.json'), { seconds: 20 })).toMatchObject({
      stored: true,
      predicted: { runs },
    });
    await launcher.close();
    await takesEverythingNew(store);
    await store.close();
  });

  test('its store can be read as it is', async () => {
    const store = await forerun.TupleStore.open(copyOfStore(), { readOnly: true });
    expect(await contentsOf(store)).toEqual(contents);
    if (has('records.json')) expect(await recordsOf(store)).toEqual(read('records.json'));
    await store.close();
  });

  test.runIf(has('arrivals.json'))('its arrivals predict, from JSON and from the store', async () => {
    const { snapshot, period, mean } = read('arrivals.json');
    const store = await forerun.TupleStore.open(copyOfStore());
    const launcher = await forerun.Forerun.open({ store, probe: false });
    for (const model of [
      forerun.ArrivalModel.fromJSON(snapshot),
      await launcher.loadArrivals('mail', { stepSeconds: 60 }),
    ])
      expect(model.predict(period).mean / mean).toBeCloseTo(1, 0.5);
    await store.close();
  });

  test.runIf(has('spool.json'))('its spool is delivered', async () => {
    const { store: identity, runs } = read('spool.json');
    const spool = new Spool(identity);
    copyFileSync(path('spool.json'), spool.add([]));
    const store = await forerun.TupleStore.open(':memory:');
    await spool.deliver(store, expect.unreachable);
    expect(await store.read('etl')).toEqual(runs.map(({ run }) => run));
  });

  test.each(['export.csv', 'export.jsonl'])('%s imports unchanged', async (name) => {
    const store = await forerun.TupleStore.open(':memory:');
    await forerun.importFile(store, path(name));
    for (const [job, { runs }] of Object.entries(contents.jobs))
      expect(await store.read(job, { all: true })).toEqual(runs);
  });

  // Predictions may improve, so they need only stay near what they were.
  test.each(read('learners.json'))(
    '$type predicts and goes on learning',
    async ({ type, snapshot, asked, predicted }) => {
      const learner = forerun[type].fromJSON(snapshot);
      const before = forerun.Prediction.fromJSON(predicted);
      expect(before.quantile(0.95)).toBeCloseTo(predicted.high);
      expect(learner.predict(asked).runs).toBe(before.runs);
      expect(learner.predict(asked).seconds / before.seconds).toBeCloseTo(1, 0.5);
      for (let run = 0; run < 10; run++) await learner.learn(asked);
      expect(learner.predict(asked).runs).toBeGreaterThan(before.runs);
    },
  );

  const { samples, classifiers, applications, source } = read('forecasts.json');

  test.each(classifiers)('the $algorithm classifier forecasts', ({ snapshot, forecasts }) => {
    const near = forecasts.map(({ resource, horizon, probability }) => ({
      resource,
      horizon,
      probability: expect.closeTo(probability, 1),
    }));
    expect(forerun.HorizonClassifier.fromJSON(snapshot).predict(samples)).toMatchObject(near);
  });

  test('application models and affinities are kept', () => {
    expect(forerun.ApplicationModels.fromJSON(applications).sourceOf('web')).toBe(source);
    const { snapshot, sharing, estimate } = read('affinity.json');
    expect(forerun.Affinity.fromJSON(snapshot).estimate(sharing)).toBeCloseTo(estimate);
  });
});
