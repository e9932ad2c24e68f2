import {
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { locate } from '../../src/store/address.js';
import { TupleStore } from '../../src/store/index.js';
import { processEntry } from '../../src/jobs/running.js';
import { Spool } from '../../src/jobs/spool.js';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';
import { nodeScript } from '../support/scripts.js';
import { lockStore, withSqlite } from '../support/sqlite.js';
import { open } from './support.js';

let path, spool;
beforeEach(async () => {
  vi.stubEnv('XDG_STATE_HOME', scratchFolder());
  path = join(scratchFolder(), 'runs.db');
  spool = new Spool(path);
  await (await TupleStore.open(path)).close();
});
afterEach(() => vi.unstubAllEnvs());

const storedIds = () => withSqlite(path, 'SELECT id FROM runs ORDER BY position').map(({ id }) => id);
const entry = (id) => ({ job: 'etl', run: { id, seconds: 1, outcome: 'ok' } });

test('a run that a locked store refuses is spooled privately, and the next process stores it', async () => {
  const { forerun, warnings } = await open({ store: path, waitSeconds: 0.2 });
  const unlock = lockStore(path);
  const labels = { branch: 'main' };
  expect(await forerun.run('etl', () => 7, { id: 'a', labels })).toMatchObject({ stored: false });
  await forerun.close();
  expect(warnings).toMatchObject([
    { message: expect.stringMatching(/locked by another process.*is kept in/) },
  ]);
  expect(spool.files().map((file) => statSync(file).mode & 0o777)).toEqual([0o600]);
  unlock();
  await open({ store: join(scratchFolder(), 'other.db') });
  expect(spool.files()).toHaveLength(1);
  const next = await open({ store: await TupleStore.open(path) });
  expect(await next.store.read('etl')).toMatchObject([{ id: 'a', labels }]);
  expect(spool.files()).toEqual([]);
  await next.store.close();
});

test('a run survives a kill while its process waits for the store', async () => {
  const unlock = lockStore(path);
  const child = execa(
    ...nodeScript(`
      const launcher = await forerun.Forerun.open({ store: '${path}', probe: false, waitSeconds: 600 });
      await launcher.run('etl', () => undefined, { id: 'a' });`),
    { reject: false },
  );
  await vi.waitUntil(() => spool.files().some((file) => statSync(file).size > 0), { timeout: 30_000 });
  child.kill('SIGKILL');
  await child;
  unlock();
  expect((await cli(['jobs', '--json', '--store', path])).stdout).toMatch(/"runs": ?1\b/);
  expect(spool.files()).toEqual([]);
});

test('the copy in the spool goes when the store takes the run after all', async () => {
  const { forerun, warnings } = await open({ store: path, waitSeconds: 600 });
  const unlock = lockStore(path);
  const running = forerun.run('etl', () => undefined);
  await vi.waitUntil(() => spool.files().length > 0, { timeout: 30_000 });
  unlock();
  expect(await running).toMatchObject({ stored: true });
  expect([spool.files(), warnings]).toEqual([[], []]);
});

test('a file that is delivered twice, as after a kill before its removal, adds its runs once', async () => {
  const file = spool.add([entry('a'), entry('b')]);
  copyFileSync(file, `${file}.copy.json`);
  await Promise.all([open({ store: path }), open({ store: path })]);
  expect([storedIds(), spool.files()]).toEqual([['a', 'b'], []]);
});

test('files that are not for this process to deliver, or cannot be removed, hold up no others', async () => {
  for (let count = 0; count < 120; count++) spool.add([entry('a')], [processEntry()]);
  const stuck = spool.add([entry('b')]);
  mkdirSync(`${stuck}.end`);
  spool.add([entry('c')], [], `${spool.files().at(-1)}.json`);
  // Its search is bounded in time, which a busy machine must not use up.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  const store = await TupleStore.open(path);
  await spool.deliver(store, () => undefined);
  clock.mockRestore();
  await store.close();
  expect(storedIds()).toEqual(['b', 'c']);
});

test("on a full disk, a command's first file makes room for its finished run", async () => {
  const { forerun } = await open({ store: path, waitSeconds: 0.1 });
  const unlock = lockStore(path);
  const { add } = Spool.prototype;
  const full = vi.spyOn(Spool.prototype, 'add').mockImplementation(function (...file) {
    if (spool.files().length > 0) throw new Error('ENOSPC');
    return add.apply(this, file);
  });
  await forerun.runCommand('etl', [process.execPath, '-v'], { stdio: 'ignore' });
  expect(JSON.parse(readFileSync(spool.files()[0], 'utf8')).runs).toMatchObject([{ run: { outcome: 'ok' } }]);
  await forerun.close();
  full.mockRestore();
  unlock();
  const next = await open({ store: path });
  expect(await (await next.forerun.openStore()).read('etl')).toHaveLength(1);
});

test('a recovered command keeps the memory limit of the container that it ran in', async () => {
  const run = { id: 'a', seconds: 1, outcome: 'killed', usage: { memoryLimit: 5e8, lost: true } };
  writeFileSync(`${spool.add([{ job: 'etl', run }], [])}.end`, '{"seconds":2,"peakMemory":4e8,"exitCode":1}');
  const { forerun } = await open({ store: path });
  const [{ outcome, usage }] = await (await forerun.openStore()).read('etl', { all: true });
  expect([outcome, usage]).toEqual(['failed', { peakMemory: 4e8, memoryLimit: 5e8 }]);
});

test('a damaged file is set aside by name, but not while it may still be being written', async () => {
  const [old, young] = [spool.add([entry('a')]), spool.add([entry('b')]), spool.add([entry('c')])];
  for (const file of [old, young]) writeFileSync(file, readFileSync(file).subarray(0, 50));
  utimesSync(old, 0, 0);
  const { warnings } = await open({ store: path });
  expect(warnings).toMatchObject([{ message: expect.stringContaining(`${old}.damaged`) }]);
  expect([storedIds(), spool.files()]).toEqual([['c'], [young]]);
});

test('with no spool a run waits in memory, and closing says that it could not be kept', async () => {
  vi.stubEnv('XDG_STATE_HOME', path);
  const { forerun, warnings } = await open({ store: path, waitSeconds: 0.1 });
  let unlock = lockStore(path);
  await forerun.run('etl', () => undefined, { id: 'a' });
  expect(warnings.at(-1).message).toMatch(/in memory only, as the spool cannot be written \(ENOTDIR/);
  unlock();
  await vi.waitUntil(() => storedIds().length === 1, { timeout: 30_000 });
  unlock = lockStore(path);
  await forerun.run('etl', () => undefined);
  await forerun.close();
  unlock();
  expect(warnings.at(-1).message).toMatch(/a run of etl .* may not have been stored/);
});

test('the spool knows a server by its place, and holds no password', () => {
  const identityOf = (address) => locate(address).identity;
  const identity = identityOf('postgres://me:secret@db/jobs?password=secret');
  expect(identityOf('postgresql://you@db:5432/jobs?schema=forerun&sslmode=require')).toBe(identity);
  const others = ['db/jobs?schema=b', 'db/other', 'db:1/jobs', '/jobs?host=/run/a', '/jobs?host=/run/b'];
  expect(new Set([identity, ...others.map((place) => identityOf(`postgres://${place}`))]).size).toBe(6);
  const file = new Spool(identity).add([entry('a')]);
  expect(readdirSync(spool.folder) + readFileSync(file, 'utf8')).not.toContain('secret');
});
