import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { Prediction } from '../../src/model/index.js';
import { cli, cliPath } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

function onNewStore() {
  const env = { FORERUN_STORE: join(scratchFolder(), 'runs.db') };
  return (line) => cli(line.split(' '), { env });
}

test.skipIf(process.platform === 'win32')(
  'the built file runs by itself, as an installed command does',
  async () => {
    expect((await execa(cliPath, ['--version'])).stdout).toMatch(/^\d+\.\d+\.\d+/);
  },
);

test('record, predict, jobs and forget', async () => {
  const forerun = onNewStore();
  await forerun('record etl 1h --id a --time 2026-01-01');
  await forerun('record etl 01:10:00 --id b --model ridge');
  await forerun('record etl 5 --outcome failed');
  expect((await forerun('record etl 9 --id a --label a=b --feature c=1 --limit 1h')).stderr).toMatch(
    /already has/,
  );

  const prediction = Prediction.fromJSON(JSON.parse((await forerun('predict etl --no-probe --json')).stdout));
  expect(prediction.runs).toBe(2);
  expect((await forerun('predict etl --no-probe --quantile 0.95')).stdout).toBe(
    String(Math.ceil(prediction.high)),
  );
  expect((await forerun('predict etl --format slurm --default 9')).stdout).toMatch(/^01:\d\d:\d\d$/);
  expect((await forerun('predict etl')).stdout).toMatch(
    /^etl should take about 1h .*\n(.*\n)? {2}last 1 run: error/,
  );

  const [job] = JSON.parse((await forerun('jobs --json')).stdout);
  expect(job).toMatchObject({ name: 'etl', runs: 3, unsuccessful: 1, model: 'ridge', accuracy: { runs: 1 } });
  expect((await forerun('forget etl --before 2026-01-02')).stdout).toBe('Deleted 1 run of etl');
  expect((await forerun('jobs')).stdout).toMatch(/etl +\w+ .* ridge +2 +50 % +0 % +1h/);
  expect(await forerun('forget other')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('no job named other'),
  });
});

test.each([
  ['predict etl --format seconds', '', 3],
  ['predict etl --json', 'null', 3],
  ['predict etl --format slurm --default 2h', '02:00:00', 0],
  ['predict etl --quantile 0.95 --default 600', '600', 0],
  ['predict etl --quantile 95', '', 2],
  ['record etl soon', '', 2],
  ['record etl 0', '', 2],
  ['record etl 00:00:00 --cpu-time 00:00:00 --outcome failed', '', 0],
  ['probe --serve --publish', '', 2],
])('with no history, %s prints "%s" and exits with %d', async (line, stdout, exitCode) => {
  expect(await cli(line.split(' '))).toMatchObject({ stdout, exitCode });
});

test('a bad store is one error that names it', async () => {
  const store = join(scratchFolder({ notes: 'text' }), 'notes');
  const result = await cli(['predict', 'etl', '--default', '60', '--store', store]);
  expect(result).toMatchObject({
    exitCode: 1,
    stdout: '',
    stderr: `forerun: The file ${store} is not a forerun store`,
  });
});

test('probe prints a reading, and why a time is missing', async () => {
  const { stdout } = await cli(['probe', '--json', '--backend', 'js', '--probe-dir', '/no/such/folder']);
  expect(JSON.parse(stdout)).toMatchObject({
    backend: 'js',
    cpu: expect.any(Number),
    absent: { disk: expect.any(String) },
  });
});

test('jobs expects the next run on the host that FORERUN_HOST names', async () => {
  const store = join(scratchFolder(), 'runs.db');
  const rows = Array.from({ length: 40 }, (_, row) => (row % 2 ? `slow,${100 + row / 40}` : 'quick,10'));
  await cli(['import', '-', '--job', 'etl', '--store', store], {
    input: ['host,seconds', ...rows].join('\n'),
  });
  const { stdout } = await cli(['jobs', '--json', '--store', store], { env: { FORERUN_HOST: 'quick' } });
  expect(JSON.parse(stdout)[0].typicalSeconds).toBeLessThan(15);
});

test('predict names the store that lacks the job', async () => {
  expect((await onNewStore()('predict etl')).stderr).toMatch(/no successful run in \S+runs\.db/);
});

test('a shell line in one word is explained', async () => {
  expect(await cli(['run', '--no-probe', '--', 'true && true'])).toMatchObject({
    exitCode: 127,
    stderr: expect.stringContaining('use sh -c'),
  });
});

test.runIf(process.platform === 'linux').each([
  ['run --no-probe -- no-such-program', 127],
  ['predict etl --no-probe', 3],
])('%s keeps its exit code when its message cannot be written', async (line, exitCode) => {
  const args = ['-c', '"$@" 2>/dev/full', 'sh', process.execPath, cliPath, ...line.split(' ')];
  const env = { FORERUN_STORE: ':memory:' };
  expect(await execa('sh', args, { env, reject: false })).toMatchObject({ exitCode });
});
