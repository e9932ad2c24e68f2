import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Forerun, RuntimeModel } from '../../src/index.js';
import { cli, cliPath } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

const RUNS =
  'time;wall;status\n2024-03-01T02:00:00Z;1500;ok\n2024-03-02T02:00:00Z;20;failed\n2024-03-03T02:00:00Z;2500;ok\n';

async function imported() {
  const cwd = scratchFolder();
  const run = (args, options) => cli(args, { cwd, env: { FORERUN_STORE: 'a.db', TZ: 'UTC' }, ...options });
  const result = await run(['import', '-', '--job', 'etl', '--unit', 'seconds=ms'], { input: RUNS });
  return { cwd, run, result };
}

test('import says what it did, and history lists it', async () => {
  const { run, result } = await imported();
  expect(result.stdout).toMatch(/Read 3 runs.*1 run did not succeed.*Added 3 runs/s);
  const table = await run(['history', 'etl']);
  expect(table.stdout.split('\n')[1]).toMatch(/^2024-03-01 02:00:00 +- +ok +1\.50 s/);
  expect(table.stderr).toContain('1 unsuccessful run is left out');
  const seconds = async (...flags) =>
    JSON.parse((await run(['history', 'etl', '--json', ...flags])).stdout).map((each) => each.seconds);
  expect(await seconds('--limit', '1')).toEqual([2.5]);
  expect(await seconds('--all', '--since', '2024-03-02')).toEqual([0.02, 2.5]);
  expect(await run(['history', 'other'])).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('no job "other"'),
  });
});

test('labels, limits and usage are listed, exported and imported again; history creates no store', async () => {
  const { cwd, run } = await imported();
  const input = 'seconds,codec,limit,peak_memory,oom\n5,zstd,60,1073741824,true\n';
  await run(['import', '-', '--job', 'pack', '--label', 'codec'], { input });
  const { stdout } = await run(['history', 'pack', '--all']);
  expect(stdout).toMatch(/limit +peak memory +labels\n.*out of memory.*GiB +codec=zstd$/);
  await run(['import', '-', '--store', 'b.db'], {
    input: (await run(['history', '--format', 'csv'])).stdout,
  });
  expect((await run(['history', 'pack', '--all', '--store', 'b.db'])).stdout).toBe(stdout);
  expect((await run(['history', 'pack', '--store', 'none.db'])).exitCode).toBe(3);
  expect(existsSync(join(cwd, 'none.db'))).toBe(false);
});

test('an export and a copy of the store hold every run', async () => {
  const { run } = await imported();
  const history = async (store) =>
    (await run(['history', 'etl', '--all', '--json', '--store', store])).stdout;
  const { stdout: input } = await run(['history', '--format', 'csv']);
  await run(['import', '-', '--store', 'b.db'], { input });
  await run(['import', 'a.db', '--store', 'c.db']);
  const original = await history('a.db');
  expect(JSON.parse(original)).toHaveLength(3);
  expect([await history('b.db'), await history('c.db')]).toEqual([original, original]);
  expect((await run(['import', 'a.db'])).stderr).toContain('is the store itself');
  expect((await run(['import', 'a.db', '--store', 'c.db', '--step', '5s'])).stderr).toContain('--step');
});

test('an import that is killed leaves no copy of its input', async () => {
  const TMPDIR = scratchFolder();
  const importing = execa(process.execPath, [cliPath, 'import', '-', '--dry-run'], {
    env: { TMPDIR },
    reject: false,
  });
  // More than a pipe holds, so the copy has begun once this is written.
  await new Promise((resolve) => importing.stdin.write('1\n'.repeat(500_000), resolve));
  importing.kill('SIGKILL');
  await importing;
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith('forerun-import'))).toEqual([]);
});

test('report writes its file, and never over the store', async () => {
  const { cwd, run } = await imported();
  expect((await run(['report', '--out', 'a.db'])).exitCode).toBe(2);
  expect((await run(['report', '--out', 'missing/r.html'])).stderr).toContain('cannot be written');
  await run(['report', '--out', 'r.html', '--job', 'etl']);
  expect(readFileSync(join(cwd, 'r.html'), 'utf8')).toContain('<h2>etl</h2>');
});

test('a long history is learnt once, by the import', async () => {
  const { cwd, run } = await imported();
  const input = `seconds\n${Array.from({ length: 1000 }, (_, index) => 60 + (index % 7)).join('\n')}`;
  const learn = vi.spyOn(RuntimeModel.prototype, 'add');
  onTestFinished(() => learn.mockRestore());
  async function predict(store) {
    learn.mockClear();
    const forerun = await Forerun.open({ store: join(cwd, store) });
    const prediction = await forerun.predict('long');
    await forerun.close();
    return { prediction: prediction.toJSON(), learnt: learn.mock.calls.length };
  }
  await run(['import', '-', '--job', 'long', '--no-learn'], { input });
  const { prediction, learnt } = await predict('a.db');
  expect(learnt).toBe(1000);
  await run(['import', 'a.db', '--store', 'b.db']);
  expect(await predict('b.db')).toEqual({ prediction, learnt: 0 });
  await run(['import', '-', '--job', 'long'], { input });
  expect(await predict('a.db')).toEqual({ prediction, learnt: 0 });
}, 60_000);

test('jobs --workloads lists imported usage', async () => {
  const { run } = await imported();
  await run(['import', '-', '--workload', 'db'], { input: 'time,cpu\n2024-03-01T02:00:00Z,1\n' });
  expect((await run(['jobs', '--workloads'])).stdout).toMatch(/^workload .*\ndb +2024-03-01 02:00:00 +1$/);
});
