import { chmodSync, copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { TupleStore } from '../../src/index.js';
import { Spool } from '../../src/jobs/spool.js';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';
import { nodeScript } from '../support/scripts.js';
import { withSqlite } from '../support/sqlite.js';
import { contentsOf, releases, takesEverythingNew } from './contents.js';

const { path: fixture, read } = releases().find(({ version }) => version === '0.1.0');

function storeOfFormat1() {
  const path = join(scratchFolder(), 'store.db');
  copyFileSync(fixture('store.db'), path);
  return path;
}

const formatOf = (path) => withSqlite(path, 'PRAGMA store.user_version')[0].user_version;

test.each([
  ['its tables are made', 'CREATE TABLE'],
  ['its version is set', 'user_version = '],
])('a migration that is killed when %s leaves format 1, and the next finishes it', async (_, statement) => {
  const path = storeOfFormat1();
  const script = `
    const { prototype } = (await import('libsql')).default;
    const { exec } = prototype;
    prototype.exec = function (sql) {
      // With so small a cache, uncommitted pages reach the disk.
      if (sql.includes('CREATE TABLE')) exec.call(this, 'PRAGMA store.cache_size = 1; PRAGMA store.cache_spill = 1');
      exec.call(this, sql);
      if (sql.includes('${statement}')) process.kill(process.pid, 'SIGKILL');
    };
    await forerun.TupleStore.open('${path}');`;
  expect(await execa(...nodeScript(script), { reject: false })).toMatchObject({ signal: 'SIGKILL' });
  expect(formatOf(path)).toBe(1);
  const store = await TupleStore.open(path);
  onTestFinished(() => store.close());
  expect(formatOf(path)).toBe(3);
  expect(await contentsOf(store)).toEqual(read('contents.json'));
  await takesEverythingNew(store);
});

describe('reading', () => {
  test('leaves a store of format 1 as it is, and refuses writes', async () => {
    const path = storeOfFormat1();
    const store = await TupleStore.open(path, { readOnly: true });
    expect(await contentsOf(store)).toEqual(read('contents.json'));
    expect([await store.records.list('running'), (await store.learning.readLabelled(0, 9)).rows]).toEqual([
      [],
      [],
    ]);
    await expect(store.append('etl', { seconds: 1 })).rejects.toThrow(/for reading only/);
    await store.close();
    expect(readdirSync(dirname(path))).toEqual(['store.db']);
    expect(readFileSync(path).equals(readFileSync(fixture('store.db')))).toBe(true);
  });

  test('by a command upgrades no store, even for a run that waits in the spool', async () => {
    const path = storeOfFormat1();
    vi.stubEnv('XDG_STATE_HOME', scratchFolder());
    onTestFinished(() => vi.unstubAllEnvs());
    new Spool(path).add([{ job: 'etl', run: { id: 'late', seconds: 1, outcome: 'ok' } }]);
    expect(await cli(['history', 'etl', '--store', path])).toMatchObject({ exitCode: 0 });
    expect(formatOf(path)).toBe(1);
  });

  test.skipIf(process.platform === 'win32')('works in a folder that cannot be written', async () => {
    const path = storeOfFormat1();
    chmodSync(path, 0o444);
    chmodSync(dirname(path), 0o555);
    onTestFinished(() => chmodSync(dirname(path), 0o700));
    // Root may write anywhere, so it gives up its rights once the driver is loaded.
    const script = `
      await (await forerun.TupleStore.open('${join(scratchFolder(), 'other.db')}')).close();
      if (process.getuid() === 0) process.setuid('nobody');
      const store = await forerun.TupleStore.open('${path}', { readOnly: true });
      console.log((await store.read('etl')).length);`;
    expect((await execa(...nodeScript(script))).stdout).toBe('24');
  });
});
