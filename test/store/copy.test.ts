import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { TupleStore } from '../../src/store/index.js';
import { scratchFolder } from '../support/folders.js';

async function open(address = ':memory:') {
  const store = await TupleStore.open(address);
  onTestFinished(() => store.close());
  return store;
}

test('a copy brings runs, model choices, samples and events, and only once', async () => {
  const [source, target] = [await open(), await open(join(scratchFolder(), 'copy.db'))];
  await source.append('etl', { time: 1, seconds: 1, host: 'a' });
  await source.append('etl', { time: 2, seconds: 2, outcome: 'failed' });
  await source.learning.setModel('etl', 'ridge');
  await source.appendSamples('web', [{ time: 1, cpu: 0 }]);
  await source.appendEvent('web', { type: 'profile', time: 1, profile: 'io' });

  expect(await target.copyFrom(source)).toEqual({ added: 3, known: 0 });
  await source.append('etl', { time: 3, seconds: 3 });
  expect(await target.copyFrom(source)).toEqual({ added: 1, known: 3 });
  expect(await target.jobs()).toEqual(await source.jobs());
  expect(await target.read('etl', { all: true })).toEqual(await source.read('etl', { all: true }));
  expect(await target.readSamples('web')).toEqual([{ time: 1, cpu: 0 }]);
  expect(await target.readEvents('web')).toHaveLength(1);
  expect(await target.copyFrom(target)).toEqual({ added: 0, known: 4 });
});

test('a job keeps the model that was chosen for it here', async () => {
  const [source, target] = [await open(), await open()];
  await source.learning.setModel('etl', 'ridge');
  await target.learning.setModel('etl', 'lasso');
  await target.copyFrom(source);
  expect(await target.jobs()).toMatchObject([{ model: 'lasso' }]);
});

test('an address in place of a store is refused without being shown', async () => {
  const error = await (await open()).copyFrom('postgres://u:hunter2@db/x').catch((error) => error);
  expect(error.message).toMatch(/open TupleStore/);
  expect(error.message).not.toContain('hunter2');
});
