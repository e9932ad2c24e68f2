// What a job could notice of `forerun run`, each case beside the same command run bare.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { TupleStore } from '../../src/store/index.js';
import { readProcessStat } from '../../src/system/process-tree.js';
import { cli, cliPath } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

async function runsIn(path, job) {
  const store = await TupleStore.open(path);
  return store.read(job, { all: true }).finally(() => store.close());
}

/** Runs a bash script in which `$W` is the wrapper, and in which it is nothing. */
async function wrappedAndBare(script, flags = '--no-probe') {
  const cwd = scratchFolder();
  const store = join(cwd, 'runs.db');
  const wrapper = `${process.execPath} ${cliPath} run -q ${flags} --job j --store ${store} --`;
  const [wrapped, bare] = await Promise.all(
    [wrapper, ''].map((W) =>
      execa('bash', ['-c', script], { cwd, env: { W }, encoding: 'latin1', stdin: 'ignore' }),
    ),
  );
  return {
    wrapped: wrapped.stdout,
    bare: bare.stdout,
    warnings: wrapped.stderr,
    runs: await runsIn(store, 'j'),
  };
}

describe.runIf(process.platform === 'linux')('a wrapped job', () => {
  test('dies of a real-time signal, and is not learnt', async () => {
    const { wrapped, bare, runs } = await wrappedAndBare(`$W sh -c 'kill -35 $$'; echo $?`);
    expect([wrapped, bare]).toEqual(['163', '163']);
    expect(runs).toMatchObject([{ outcome: 'killed' }]);
  });

  test('keeps bytes that are not UTF-8 in its arguments and environment', async () => {
    const { wrapped, bare } = await wrappedAndBare(String.raw`
      $W printf '[%s]' $'caf\xe9' $'caf\xe8' $'caf\xef\xbf\xbd'
      env -i A=$'\xff\xfe' $'N\xe9=1' B=é $W /usr/bin/env | sort`);
    expect(wrapped).toBe(bare);
    expect(wrapped).toContain('[caf\xe9][caf\xe8]');
  });

  test('keeps the soft limit of open files, and nohup', async () => {
    const { wrapped, bare } = await wrappedAndBare(`
      ulimit -Sn 777; $W sh -c 'ulimit -Sn'
      nohup $W sh -c 'kill -HUP $$; echo outlived'
      trap '' HUP; $W sh -c 'kill -HUP $$; echo outlived'; true`);
    expect([wrapped, bare]).toEqual(Array(2).fill('777\noutlived\noutlived'));
  });

  // Each of Node's threads reserves address space as it needs it, so that under lower limits it aborts now and then.
  const MEMORY_LIMITS = ['-v 1600000', parseInt(process.versions.node) < 24 ? '-d 200000' : '-d 800000'];

  test.each([...MEMORY_LIMITS, '-t 2', '-f 0 -n 64'])(
    'runs under ulimit %s with probes on',
    async (limit) => {
      const { wrapped } = await wrappedAndBare(`ulimit ${limit}; $W sh -c 'echo ran; exit 3'; echo $?`, '');
      expect(wrapped).toBe('ran\n3');
    },
  );

  test.each(['SIGSTOP', 'SIGSTOP to the job alone'])('is not timed during %s', async (how) => {
    const store = join(scratchFolder(), 'runs.db');
    const args = [
      'run',
      '-q',
      '--no-probe',
      '--job',
      'sh',
      '--store',
      store,
      'sh',
      '-c',
      'echo $$; read line',
    ];
    const child = cli(args, { detached: true });
    const pid = Number(await once(child.stdout, 'data'));
    const before = performance.now();
    process.kill(how === 'SIGSTOP' ? -child.pid : pid, 'SIGSTOP');
    await delay(1200);
    process.kill(-child.pid, 'SIGCONT');
    child.stdin.end('\n');
    await child;
    const [{ seconds }] = await runsIn(store, 'sh');
    expect(seconds).toBeLessThan((performance.now() - before) / 1000 - 0.6);
  });

  test('keeps its exit code when SIGTERM comes while the store is awaited', async () => {
    const store = join(scratchFolder(), 'runs.db');
    const child = cli(['run', '-q', '--no-probe', '--store', store, 'sh', '-c', 'echo $$; read line']);
    const pid = Number(await once(child.stdout, 'data'));
    const locker = new (await import('libsql')).default(store);
    onTestFinished(() => locker.close());
    await vi.waitFor(() => locker.exec('BEGIN EXCLUSIVE'), 10_000);
    child.stdin.end('\n');
    await vi.waitFor(() => expect(readProcessStat(pid)).toBeUndefined(), 10_000);
    await delay(100);
    process.kill(child.pid, 'SIGTERM');
    expect(await child).toMatchObject({ exitCode: 0 });
  });

  test("killed at a batch system's limit, keeps its signal and is stored as timed out", async () => {
    const { wrapped, runs } = await wrappedAndBare(
      `$W sh -c 'sleep 0.3; kill $$'; echo $?`,
      '--no-probe --limit 0.3',
    );
    expect(wrapped).toBe('143');
    expect(runs).toMatchObject([{ outcome: 'timeout', limitSeconds: 0.3 }]);
  });

  test('may be a script without a #! line', async () => {
    const script = join(scratchFolder(), 'job');
    writeFileSync(script, 'echo ran', { mode: 0o755 });
    expect(await cli(['run', '-q', '--no-probe', script])).toMatchObject({ stdout: 'ran', exitCode: 0 });
  });
});
