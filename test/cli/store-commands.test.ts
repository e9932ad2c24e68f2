import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { TupleStore } from '../../src/store/index.js';
import { cli, cliPath } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

async function storeWith(job, runs) {
  const path = join(scratchFolder(), 'runs.db');
  const store = await TupleStore.open(path);
  await store.appendAll(runs.map((run) => ({ job, run: { seconds: 1, ...run } })));
  await store.close();
  return path;
}

test('a renamed job forgets runs by date, and by the id that history shows', async () => {
  const runs = [{ time: 1 }, { time: 2, id: 'kept' }, { time: Date.now() }];
  const env = { FORERUN_STORE: await storeWith('old', runs) };
  const forerun = async (line) => (await cli(line.split(' '), { env })).stdout;
  expect(await forerun('rename old etl')).toBe('Moved 3 runs from old to etl');
  expect(await forerun('forget etl --since 1h')).toBe('Deleted 1 run of etl');
  const [id] = /\b[\da-f]{8}\b/.exec(await forerun('history etl'));
  expect(await forerun(`forget etl --id ${id}`)).toBe('Deleted 1 run of etl');
  expect(JSON.parse(await forerun('history etl --json'))).toMatchObject([{ id: 'kept' }]);
});

test.each([
  ['status', 3, ''],
  ['report --out -', 3, ''],
  ['forget etl', 1, ''],
  ['predict etl --no-probe --default 60', 0, '60'],
])('%s says that a mistyped store is not there, and creates none', async (line, exitCode, stdout) => {
  const folder = scratchFolder();
  const result = await cli([...line.split(' '), '--store', join(folder, 'typo', 'typo.db')]);
  expect(result).toMatchObject({ exitCode, stdout, stderr: expect.stringMatching(/no store at .*typo\.db/) });
  expect(readdirSync(folder)).toEqual([]);
});

test.each([
  'record etl 5 --store postgres//ann:hunter2@127.0.0.1/work',
  'replay postgres://ann:hunter2@127.0.0.1/work',
  '--store=postgres://ann:hunter2@127.0.0.1/work jobs',
  'history etl --limit postgres://127.0.0.1/work?password=hunter2',
])('%s shows no password, and makes no file', async (line) => {
  const cwd = scratchFolder();
  const { all, failed } = await cli(line.split(' '), { cwd, all: true });
  expect([failed, readdirSync(cwd)]).toEqual([true, []]);
  expect(all).not.toContain('hunter2');
});

test('a report that is printed holds nothing that a terminal would obey', async () => {
  const name = 'a\x1b[2J\x9b2J\x7f';
  const store = await storeWith(name, [{ host: name }, { host: name }]);
  const { stdout } = await cli(['report', '--out', '-', '--store', store]);
  expect(stdout).toContain('a&#27;[2J');
  expect(stdout).not.toMatch(/[^\P{Cc}\n\t]/u);
});

test('JSON holds nothing that a terminal would obey', async () => {
  const host = 'a\x1b[2J\x9b2J\x7f';
  const { stdout } = await cli(['history', 'etl', '--json', '--store', await storeWith('etl', [{ host }])]);
  expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
  expect(JSON.parse(stdout)).toMatchObject([{ host }]);
});

test.skipIf(process.platform === 'win32')(
  'an export of which the disk takes only a part fails clearly',
  async () => {
    const store = await storeWith('etl', Array(450).fill({}));
    const line = [process.execPath, cliPath, 'history', '--format', 'jsonl', '--store', store];
    const options = { cwd: scratchFolder(), reject: false };
    const result = await execa('sh', ['-c', 'ulimit -f 80; exec "$@" > export', 'sh', ...line], options);
    expect(result).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/^forerun: .*incomplete.*EFBIG.*$/),
    });
  },
);
