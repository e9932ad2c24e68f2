import {
  chownSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

async function wrapJob(folder) {
  const job = [process.execPath, '-e', 'process.exit(7)'];
  const args = ['run', '-q', '--no-probe', '--store', ':memory:', '--', ...job];
  expect(await cli(args, { env: { XDG_CACHE_HOME: folder } })).toMatchObject({ exitCode: 7, stderr: '' });
}

test('the code cache is used, unless it is damaged or belongs to another user', async () => {
  const folder = scratchFolder();
  await wrapJob(folder);
  const file = join(folder, 'forerun', readdirSync(join(folder, 'forerun'))[0]);
  const savesAfterJob = () => wrapJob(folder).then(() => readFileSync(file)[4]);
  expect(await savesAfterJob()).toBe(2);
  writeFileSync(file, readFileSync(file).fill(255, 1000, 100_000));
  expect(await savesAfterJob()).toBe(1);
  if (process.getuid?.() !== 0) return;
  chownSync(file, 65_534, 65_534);
  expect([await savesAfterJob(), statSync(file).uid]).toEqual([1, 0]);
});

test('a cache folder that cannot be made does not affect the job', async () => {
  const file = join(scratchFolder(), 'file');
  writeFileSync(file, '');
  await wrapJob(file);
});

test('a save removes drafts and all but the newest caches, and no other file', async () => {
  const folder = join(scratchFolder(), 'forerun');
  mkdirSync(folder);
  const names = ['notes', 'run-9.v8.2089', 'run-1.v8', 'run-2.v8', 'run-3.v8', 'run-4.v8', 'run-5.v8'];
  names.forEach((name, index) => {
    writeFileSync(join(folder, name), '');
    utimesSync(join(folder, name), index, index);
  });
  await wrapJob(join(folder, '..'));
  const left = readdirSync(folder).filter((name) => !name.includes(process.version));
  expect(left).toEqual(['notes', 'run-3.v8', 'run-4.v8', 'run-5.v8']);
  expect(readdirSync(folder)).toHaveLength(5);
});
