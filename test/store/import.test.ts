import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { TupleStore } from '../../src/store/index.js';
import { SqliteStaging } from '../../src/store/sqlite/staging.js';
import { scratchFolder } from '../support/folders.js';
import { withSqlite } from '../support/sqlite.js';

const COUNT = 3000;
const labels = { from: 'file' };
/** Newest first, in two jobs, and every tenth with labels. */
const entries = Array.from({ length: COUNT }, (_, index) => ({
  job: index % 2 ? 'new' : 'etl',
  run: { id: `r${index}`, time: COUNT - index, seconds: 1, ...(index % 10 === 0 && { labels }) },
}));

/** An import into a store with one run. `meanwhile` is called when its runs are in the file but not yet shown. */
async function importing(meanwhile) {
  const path = join(scratchFolder(), 'runs.db');
  const [importer, other] = [
    await TupleStore.open(path),
    await TupleStore.open(path, { timeoutSeconds: 0.2 }),
  ];
  onTestFinished(() => Promise.all([importer.close(), other.close()]));
  await other.append('etl', { id: 'r2', seconds: 5 });
  const { hide } = SqliteStaging.prototype;
  const spy = vi.spyOn(SqliteStaging.prototype, 'hide').mockImplementation(async function (...args) {
    const added = await hide.apply(this, args);
    if (added === undefined) return undefined;
    spy.mockRestore();
    expect(withSqlite(path, 'SELECT count(*) AS runs FROM runs')).toEqual([{ runs: COUNT }]);
    await meanwhile(other, path);
    return added;
  });
  return { result: importer.appendAll(entries), other, path };
}

const runCounts = async (store) =>
  Object.fromEntries((await store.jobs()).map(({ name, runs }) => [name, runs]));

test('an import is hidden while others write, and then makes the readers that it fell behind start over', async () => {
  let before;
  const { result, other } = await importing(async (other) => {
    await other.append('etl', { id: 'meanwhile', seconds: 1, labels });
    before = [await other.learning.readLog('etl', 0, 10), await other.learning.readLabelled(0, 10)];
    expect(await runCounts(other)).toEqual({ etl: 2 });
    expect(await other.read('new')).toEqual([]);
    await expect(other.appendAll(entries)).rejects.toThrow(/another import/);
  });
  expect(await result).toEqual({ added: COUNT - 1, known: 1 });
  expect(before.map(({ rows }) => rows.map(({ run }) => run.id))).toEqual([
    ['r2', 'meanwhile'],
    ['meanwhile'],
  ]);
  const after = [await other.learning.readLog('etl', 0, COUNT), await other.learning.readLabelled(0, COUNT)];
  expect(after.map(({ rows }) => rows.length)).toEqual([COUNT / 2 + 1, COUNT / 10 + 1]);
  for (const log of [0, 1]) expect(after[log].revision).not.toBe(before[log].revision);
  const times = after[0].rows.slice(1, -1).map(({ run }) => run.time);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
});

test('an import that nobody overtook voids nothing that was learnt', async () => {
  let before;
  const { result, other } = await importing(async (other) => {
    await other.append('unrelated', { seconds: 1 });
    before = await other.learning.readLog('etl', 0, 0);
  });
  await result;
  expect(await other.learning.readLog('etl', 0, 0)).toEqual(before);
});

test('a dead import shows nothing, takes no id from a real run, and is cleared by the next', async () => {
  const { result, other, path } = await importing(() => Promise.reject(new Error('died')));
  await expect(result).rejects.toThrow('died');
  expect(await other.append('new', { id: 'r1', seconds: 7 })).toBe(true);
  expect(await other.read('new')).toMatchObject([{ id: 'r1', seconds: 7 }]);
  expect(await other.forget('etl')).toBe(1);
  expect(await runCounts(other)).toEqual({ new: 1 });
  expect(await other.appendAll(entries.slice(0, 2000))).toEqual({ added: 1999, known: 1 });
  expect(await runCounts(other)).toEqual({ etl: 1000, new: 1000 });
  expect((await other.learning.readLabelled(0, COUNT)).rows).toHaveLength(200);
  expect(withSqlite(path, 'SELECT count(*) AS runs FROM runs')).toEqual([{ runs: 2000 }]);
});

test('an import that was stopped for longer than its lease fails whole', async () => {
  const { result, other } = await importing(async (other, path) => {
    withSqlite(path, 'UPDATE pending_import SET expires = 0');
    await other.appendAll(entries.slice(0, 2000));
  });
  await expect(result).rejects.toThrow(/took over/);
  expect(await runCounts(other)).toEqual({ etl: 1000, new: 1000 });
});
