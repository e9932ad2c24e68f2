import { existsSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { TupleStore } from '../../src/store/index.js';
import { Connection } from '../../src/store/sqlite/connection.js';
import { fileSystemOf } from '../../src/system/file-system.js';
import { scratchFolder } from '../support/folders.js';
import { nodeScript } from '../support/scripts.js';
import { lockStore, withSqlite } from '../support/sqlite.js';

vi.mock('../../src/system/file-system.js', { spy: true });
afterEach(() => vi.unstubAllEnvs());

async function storeWithRuns(count) {
  const path = join(scratchFolder(), 'runs.db');
  const store = await TupleStore.open(path);
  await store.appendAll(
    Array.from({ length: count }, (_, time) => ({ job: 'etl', run: { time, seconds: 1 } })),
  );
  await store.close();
  return path;
}

async function runsIn(path) {
  const store = await TupleStore.open(path);
  return store.read('etl').finally(() => store.close());
}

test('the default store is in the state folder, private, and one file once closed', async () => {
  const state = scratchFolder();
  vi.stubEnv('XDG_STATE_HOME', state);
  vi.stubEnv('FORERUN_STORE', '');
  const store = await TupleStore.open();
  await store.append('etl', { seconds: 1 });
  const folder = join(state, 'forerun');
  expect(statSync(folder).mode & 0o777).toBe(0o700);
  expect(readdirSync(folder).map((file) => statSync(join(folder, file)).mode & 0o777)).toEqual([
    0o600, 0o600, 0o600,
  ]);
  await store.close();
  expect(readdirSync(folder)).toEqual(['forerun.db']);
});

test('a network file system gets no WAL, even for a store that had it', async () => {
  const path = await storeWithRuns(1);
  vi.mocked(fileSystemOf).mockReturnValueOnce({ kind: 'network', freeBytes: 1e9 });
  const store = await TupleStore.open(path);
  await store.append('etl', { seconds: 2 });
  expect(existsSync(`${path}-wal`)).toBe(false);
  expect(await store.read('etl')).toHaveLength(2);
  await store.close();
});

describe('refuses by name and leaves untouched', () => {
  const overwrite = (path, offset, length) =>
    writeFileSync(path, readFileSync(path).fill(0xa5, offset, offset + length));
  test.each([
    ['a text file', 'STORE_FOREIGN', (path) => writeFileSync(path, 'seconds\n1\n'.repeat(100))],
    ['a file of one byte', 'STORE_FOREIGN', (path) => writeFileSync(path, '\n')],
    [
      "another program's database",
      'STORE_FOREIGN',
      (path) => withSqlite(path, 'PRAGMA store.application_id = 0'),
    ],
    ['a newer store', 'STORE_TOO_NEW', (path) => withSqlite(path, 'PRAGMA store.user_version = 99')],
    ['a truncated store', 'STORE_DAMAGED', (path) => truncateSync(path, 4096 * 20)],
    ['a store with overwritten pages', 'STORE_DAMAGED', (path) => overwrite(path, 4096 * 30, 8192)],
  ])('%s', async (_, code, spoil) => {
    const path = await storeWithRuns(2000);
    spoil(path);
    const before = readFileSync(path);
    await expect(TupleStore.open(path)).rejects.toMatchObject({
      code,
      message: expect.stringContaining(path),
    });
    expect(readFileSync(path).equals(before)).toBe(true);
    expect(readdirSync(dirname(path))).toEqual(['runs.db']);
  });
});

test('a folder or an unknown scheme is no store, and no password is shown', async () => {
  await expect(TupleStore.open(scratchFolder())).rejects.toThrow(/not a regular file/);
  await expect(TupleStore.open('mysql://me:secret@127.0.0.1/x')).rejects.toThrow(/mysql:\/\/$/);
});

test('a write waits for a lock, up to its timeout or signal', async () => {
  const path = await storeWithRuns(0);
  const hasty = await TupleStore.open(path, { timeoutSeconds: 0.05 });
  const patient = await TupleStore.open(path);
  const unlock = lockStore(path);
  await expect(hasty.append('etl', { seconds: 1 })).rejects.toMatchObject({ code: 'STORE_BUSY' });
  const signal = AbortSignal.timeout(20);
  await expect(patient.append('etl', { seconds: 2 }, { signal })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
  const pending = patient.append('etl', { seconds: 3 });
  setTimeout(unlock, 50);
  await pending;
  expect(await hasty.read('etl')).toMatchObject([{ seconds: 3 }]);
  await Promise.all([hasty.close(), patient.close()]);
});

test('checkpoints are made only under the write lock, and keep the log small', async () => {
  const path = await storeWithRuns(0);
  const store = await TupleStore.open(path);
  const { execute } = Connection.prototype;
  const othersCouldWrite = [];
  const spy = vi.spyOn(Connection.prototype, 'execute').mockImplementation(function (sql) {
    if (sql.includes('wal_checkpoint')) othersCouldWrite.push(canLock(path));
    execute.call(this, sql);
  });
  const text = 'x'.repeat(2 ** 20);
  for (let key = 0; key < 15; key++) {
    const [bytes, checkpoints] = [statSync(path).size, othersCouldWrite.length];
    await store.records.put('arrivals', `${key}`, text);
    // The file grows only by a checkpoint, so SQLite has made none of its own.
    expect(statSync(path).size > bytes).toBe(othersCouldWrite.length > checkpoints);
  }
  spy.mockRestore();
  expect(othersCouldWrite).toEqual([false, false, false]);
  expect(statSync(`${path}-wal`).size).toBeLessThan(6 * 2 ** 20);
  await store.close();
});

function canLock(path) {
  try {
    lockStore(path)();
    return true;
  } catch {
    return false;
  }
}

const writer = (path, name, count) =>
  nodeScript(`
    const store = await forerun.TupleStore.open(${JSON.stringify(path)});
    for (let index = 0; index < ${count}; index++) {
      await store.append('etl', { id: '${name}-' + index, seconds: 1 });
      fs.writeSync(1, '${name}-' + index + '\\n');
    }
    await store.close();`);

test('processes that create and write one store at once lose nothing', async () => {
  const path = join(scratchFolder(), 'runs.db');
  await Promise.all([...'abcdef'].map((name) => execa(...writer(path, name, 100))));
  expect(new Set((await runsIn(path)).map(({ id }) => id)).size).toBe(600);
});

test('a kill loses no acknowledged run', async () => {
  const path = join(scratchFolder(), 'runs.db');
  const killedAfter = async (lines) => {
    const child = execa(...writer(path, `w${lines}`, Infinity), { reject: false });
    let seen = 0;
    child.stdout.on(
      'data',
      (chunk) => (seen += String(chunk).split('\n').length - 1) >= lines && child.kill('SIGKILL'),
    );
    return (await child).stdout.split('\n');
  };
  const acknowledged = (await Promise.all([1, 40, 300, 700].map(killedAfter))).flat();
  const stored = new Set((await runsIn(path)).map(({ id }) => id));
  expect(acknowledged.length).toBeGreaterThan(1040);
  expect(acknowledged.filter((id) => !stored.has(id))).toEqual([]);
});
