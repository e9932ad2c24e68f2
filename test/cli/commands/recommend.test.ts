import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Forerun } from '../../../src/jobs/index.js';
import { cli } from '../../support/cli.js';
import { scratchFolder } from '../../support/folders.js';

/** The command line, on a store that has `count` times the run. */
async function cliKnowing(count, run) {
  const store = join(scratchFolder(), 'runs.db');
  const forerun = await Forerun.open({ store, probe: false });
  for (let index = 0; index < count; index++) await forerun.record('etl', run);
  await forerun.close();
  return (...args) => cli(args, { env: { FORERUN_STORE: store } });
}

test('recommend prints one request as JSON, for sbatch and for Kubernetes', async () => {
  const forerun = await cliKnowing(30, { seconds: 600, usage: { peakMemory: 2 ** 30, cpuSeconds: 1200 } });
  const print = async (...flags) => (await forerun('recommend', 'etl', ...flags)).stdout;
  const { seconds, memory, cores } = JSON.parse(await print('--json'));
  expect([seconds > 600 && seconds < 1200, cores]).toEqual([true, 2]);
  const mebibytes = memory / 2 ** 20;
  const time = `--time=00:${Math.ceil(seconds / 60)}:00`;
  expect(await print('--format', 'sbatch')).toBe(`${time} --mem=${mebibytes}M --cpus-per-task=2`);
  expect(await print('--format', 'sbatch', '--after-out-of-memory', '2G')).toBe(
    `${time} --mem=4096M --cpus-per-task=2`,
  );
  expect(await print('--format', 'sbatch', '--mem-per-cpu')).toContain(
    ` --mem-per-cpu=${Math.ceil(mebibytes / 2)}M `,
  );
  const limits = { memory: `${mebibytes + 96}Mi` };
  expect(JSON.parse(await print('--format', 'kubernetes')).spec.template.spec).toEqual({
    activeDeadlineSeconds: seconds + 600,
    containers: [{ name: 'etl', resources: { requests: { cpu: '2', ...limits }, limits } }],
  });
});

test('recommend exits with 3 for an unknown job, but gives sbatch no options', async () => {
  expect(await cli(['recommend', 'etl'])).toMatchObject({ exitCode: 3, stdout: '' });
  expect(await cli(['recommend', 'etl', '--format', 'sbatch'])).toMatchObject({ exitCode: 0, stdout: '' });
});

test('check is silent while jobs are well, and exits with 4 when one is not', async () => {
  const forerun = await cliKnowing(3, { seconds: 1 });
  expect(await forerun('check')).toMatchObject({ exitCode: 0, stdout: '' });
  await forerun('record', 'etl', '1', '--outcome', 'failed');
  expect(await forerun('check', 'etl')).toMatchObject({
    exitCode: 4,
    stdout: 'etl: failing: the last run failed',
  });
  expect(await forerun('check', 'other', '--json')).toMatchObject({ exitCode: 3 });
});

describe('run --timeout auto', () => {
  const sleeping = (seconds) => [
    'run',
    '--no-probe',
    '--job',
    'etl',
    '--timeout',
    'auto',
    '--',
    'sleep',
    seconds,
  ];

  test('sets no limit before five runs have finished', async () => {
    const forerun = await cliKnowing(4, { seconds: 0.02 });
    const { exitCode, stderr } = await forerun(...sleeping('0'));
    expect([exitCode, stderr]).toEqual([0, expect.stringContaining('no time limit until 5 runs')]);
  });

  test('warns of a run past its limit, even when quiet, and lets it finish', async () => {
    const forerun = await cliKnowing(20, { seconds: 0.1 });
    const { exitCode, stderr } = await forerun(...sleeping('2').toSpliced(1, 0, '-q'));
    expect([exitCode, stderr]).toEqual([
      0,
      expect.stringMatching(/^forerun: warning: etl is past its limit[^\n]*$/),
    ]);
  });

  test('sets no limit without --job', async () => {
    const { stderr } = await cli(sleeping('0').toSpliced(2, 2, '-q'));
    expect(stderr).toContain('no limit without --job');
  });

  test('runs without a limit when the store is unreadable', async () => {
    const store = join(scratchFolder(), 'runs.db');
    writeFileSync(store, 'not a database, and long enough to be taken for a header');
    const { exitCode, stderr } = await cli(sleeping('0'), { env: { FORERUN_STORE: store } });
    expect([exitCode, stderr]).toEqual([0, expect.stringContaining('its history could not be read')]);
  });
});
