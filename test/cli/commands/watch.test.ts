import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { stepLine, stepPanel } from '../../../src/cli/commands/watch.js';
import { TupleStore } from '../../../src/store/index.js';
import { cli, cliPath } from '../../support/cli.js';
import { scratchFolder } from '../../support/folders.js';
import { phased } from '../../support/usage-series.js';

async function withStore(path, use) {
  const store = await TupleStore.open(path);
  return use(store).finally(() => store.close());
}

/** Resolves once the stream has carried `text`. */
function shown(stream, text) {
  return new Promise((resolve) => stream.on('data', (chunk) => String(chunk).includes(text) && resolve()));
}

describe.runIf(process.platform === 'linux')('watch', () => {
  it('prints and stores the samples of a PID', async () => {
    const path = join(scratchFolder(), 'store.db');
    const { stdout } = await cli([
      'watch',
      '--pid',
      `${process.pid}`,
      '--step',
      '20ms',
      '--count',
      '3',
      '--json',
      '--store',
      path,
    ]);
    const steps = stdout.split('\n').map((line) => JSON.parse(line));
    expect(steps).toMatchObject(
      Array(3).fill({
        source: 'moving-average',
        forecasts: expect.arrayContaining([expect.objectContaining({ horizon: 200 })]),
      }),
    );
    expect(await withStore(path, (store) => store.readSamples(`pid-${process.pid}`))).toEqual(
      steps.map(({ sample }) => sample),
    );
  });

  it('learns from stored samples, saves nothing when told, and ends quietly on a signal', async () => {
    const path = join(scratchFolder(), 'store.db');
    await withStore(path, (store) =>
      store.appendSamples(
        'vm',
        phased(400).map((sample, row) => ({ ...sample, time: row * 50 })),
      ),
    );
    const watch = cli([
      'watch',
      '--host',
      '--name',
      'vm',
      '--step',
      '50ms',
      '--horizons',
      '10',
      '--no-save',
      '--store',
      path,
    ]);
    await shown(watch.stdout, '(own model)');
    watch.kill('SIGINT');
    expect(await watch).toMatchObject({ exitCode: 0, stderr: '' });
    expect(await withStore(path, (store) => store.readSamples('vm'))).toHaveLength(400);
  });

  it('creates no store when it is to save nothing', async () => {
    const path = join(scratchFolder(), 'store.db');
    const flags = ['--host', '--step', '20ms', '--count', '1', '--no-save', '--store', path];
    expect(await cli(['watch', ...flags])).toMatchObject({ exitCode: 0, stderr: '' });
    expect(existsSync(path)).toBe(false);
  });

  it("keeps a command's input, output and exit code, even with a bad store", async () => {
    const store = join(scratchFolder({ 'store.db': 'not a database' }), 'store.db');
    const watch = cli(['watch', '--step', '20ms', '--store', store, '--', 'sh', '-c', 'cat; exit 7']);
    await shown(watch.stderr, 'moving average');
    watch.stdin.end('hello');
    expect(await watch).toMatchObject({
      exitCode: 7,
      stdout: 'hello',
      stderr: expect.stringMatching(/^forerun: warning/),
    });
  });

  it('names the machine as FORERUN_HOST does', async () => {
    const args = ['watch', '--host', '--step', '20ms', '--count', '1', '--json'];
    const { stdout } = await cli(args, { env: { FORERUN_HOST: 'worker-2' } });
    expect(JSON.parse(stdout).workload).toBe('worker-2');
  });

  it('gives a command the limit of open files that it would have had', async () => {
    const line = [process.execPath, cliPath, 'watch', '--store', ':memory:', '--', 'sh', '-c', 'ulimit -Sn'];
    const { stdout } = await execa('sh', ['-c', 'ulimit -Sn 200; "$@"; true', 'sh', ...line]);
    expect(stdout).toBe('200');
  });

  it('outlives a hang-up under nohup, and so does its command', async () => {
    const line = [process.execPath, cliPath, 'watch', '--store', ':memory:', '--'];
    const command = ['sh', '-c', 'echo started; read line; kill -HUP $$; echo outlived'];
    // As bash and zsh name the program that they start.
    const watch = execa('nohup', [...line, ...command], { env: { _: '/usr/bin/nohup' }, reject: false });
    await shown(watch.stdout, 'started');
    watch.kill('SIGHUP');
    watch.stdin.end('\n');
    expect(await watch).toMatchObject({ exitCode: 0, stdout: 'started\noutlived' });
  });

  it('makes no store for a command line that it refuses', async () => {
    const store = join(scratchFolder(), 'store.db');
    expect((await cli(['watch', '--host', '--resources', 'disk', '--store', store])).exitCode).toBe(2);
    expect(existsSync(store)).toBe(false);
  });

  it.each([
    [['--host', '--step', '1ms'], 2, /--step .* from 10ms to 1d/],
    [['--cgroup', ''], 2, /--cgroup must be/],
    [[], 2, /exactly one of/],
    [['--host', '--pid', '1'], 2, /exactly one of/],
    [['--horizons', '1,1', '--', 'echo', 'ran'], 2, /horizons must be/],
    [['--pid', '999999999'], 1, /no process has PID/],
    [['--', 'no-such-program'], 127, /not found/],
  ])('refuses %j', async (args, exitCode, message) => {
    expect(await cli(['watch', ...args])).toMatchObject({
      exitCode,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });
});

it('shows units, a dash for the unknown, and names as text', () => {
  const forecasts = [
    {
      resource: 'io',
      horizon: 20,
      aheadSeconds: 60,
      probability: 0.25,
      level: { low: 0, median: 999_900, high: 2.5e9 },
    },
  ];
  const step = { workload: 'a\x1b[2J', sample: { time: 0, io: 1234 }, source: 'own', forecasts };
  expect(stepLine(step)).toMatch(
    /cpu - {2}io 1.21 KiB\/s {2}memory - {2}waiting - {2}\| in 1m 00s: io 976 KiB\/s \(own model\)$/,
  );
  expect(stepPanel(step)[0]).toBe('a\\x1b[2J, forecast by its own model');
  expect(stepPanel(step).at(-1)).toMatch(/^io +1m 00s +25 % +0 B\/s +976 KiB\/s +2.33 GiB\/s$/);
});
