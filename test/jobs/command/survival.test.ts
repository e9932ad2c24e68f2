// What becomes of a job when the processes round it are killed, stopped or broken.
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { execa } from 'execa';
import { describe, expect, test, vi } from 'vitest';
import { spawnCommand } from '../../../src/jobs/command/spawn.js';
import { TupleStore } from '../../../src/store/index.js';
import { prebuildPath } from '../../../src/system/package-file.js';
import { readProcessStat } from '../../../src/system/process-tree.js';
import { cli, cliPath } from '../../support/cli.js';
import { scratchFolder } from '../../support/folders.js';
import { lockStore, withSqlite } from '../../support/sqlite.js';
import { open } from '../support.js';

const isGone = (pid) => (readProcessStat(pid)?.state ?? 'Z') === 'Z';
const until = (check) => vi.waitFor(async () => expect(await check()).toBeTruthy(), 20_000);

/** Starts a wrapped script that prints a PID, and waits until it is listed. */
async function wrap(script, flags = []) {
  const store = join(scratchFolder(), 'runs.db');
  const { forerun } = await open({ store });
  const args = ['run', '-q', '--no-probe', '--job', 'j', '--size', '7', '--store', store, ...flags];
  const wrapper = cli([...args, 'sh', '-c', script], { detached: true });
  const printed = Number(await once(wrapper.stdout, 'data'));
  await until(async () => (await forerun.running())[0]?.pid);
  const [{ pid }] = await forerun.running();
  const supervisor = readProcessStat(pid).parent;
  const history = async () =>
    JSON.parse((await cli(['history', 'j', '--all', '--json', '--store', store])).stdout);
  return { wrapper, printed, supervisor, forerun, history, store };
}

describe.runIf(process.platform === 'linux')('a job', () => {
  test('whose wrapper is killed stays listed, keeps its timeout and is stored as it ended', async () => {
    const { wrapper, printed, supervisor, forerun, history } = await wrap('sleep 99 & echo $!; wait', [
      '--timeout',
      '2',
    ]);
    process.kill(wrapper.pid, 'SIGKILL');
    await until(() => isGone(wrapper.pid));
    expect(await forerun.running()).toEqual([expect.not.objectContaining({ lost: true })]);
    await until(() => isGone(supervisor));
    expect(isGone(printed)).toBe(true);
    expect(await history()).toMatchObject([{ outcome: 'timeout', size: 7, seconds: expect.closeTo(2, 0) }]);
    expect(await forerun.running()).toEqual([]);
  });

  test('whose wrapper is killed after its end, before it could store it, is stored as it ended', async () => {
    const { wrapper, printed, supervisor, history } = await wrap(
      'trap "exit 0" USR1; echo $$; while :; do sleep 0.05; done',
    );
    process.kill(wrapper.pid, 'SIGSTOP');
    process.kill(printed, 'SIGUSR1');
    await until(() => readProcessStat(printed) === undefined);
    await delay(100);
    process.kill(wrapper.pid, 'SIGKILL');
    await until(() => isGone(supervisor));
    expect(await history()).toMatchObject([{ outcome: 'ok', size: 7 }]);
  });

  test('that was told to stop is no success, though its wrapper is killed while it tidies up', async () => {
    const { wrapper, printed, history } = await wrap(
      'trap echo TERM; trap "exit 0" USR1; echo $$; while :; do sleep 0.05; done',
    );
    const told = once(wrapper.stdout, 'data');
    process.kill(wrapper.pid, 'SIGTERM');
    await told;
    process.kill(wrapper.pid, 'SIGKILL');
    process.kill(printed, 'SIGUSR1');
    await wrapper;
    expect(await history()).toMatchObject([{ outcome: 'killed' }]);
  });

  test('that is killed with its wrapper is stored once, as killed', async () => {
    const { wrapper, supervisor, forerun, history } = await wrap('echo $$; exec sleep 99');
    process.kill(-wrapper.pid, 'SIGKILL');
    await wrapper;
    await until(() => isGone(supervisor));
    await Promise.all([forerun.recommend('j').catch(() => undefined), history()]);
    expect(await history()).toMatchObject([{ outcome: 'killed', size: 7 }]);
    expect(await forerun.running()).toMatchObject([{ lost: true }]);
  });

  test.each([
    ['its wrapper', 1, { outcome: 'ok' }],
    ['all its processes', -1, { outcome: 'killed', usage: { lost: true } }],
  ])('is stored once when the store is down and SIGKILL reaches %s', async (_, sign, expected) => {
    const [store, env] = [join(scratchFolder(), 'runs.db'), { XDG_STATE_HOME: scratchFolder() }];
    await (await TupleStore.open(store)).close();
    const unlock = lockStore(store);
    const args = [
      'run',
      '--no-probe',
      '--job',
      'j',
      '--store',
      store,
      'sh',
      '-c',
      'echo; read line; exit 0',
      'secret',
    ];
    const wrapper = cli(args, { detached: true, env });
    await once(wrapper.stdout, 'data');
    process.kill(sign * wrapper.pid, 'SIGKILL');
    wrapper.stdin.end();
    await wrapper;
    const spool = join(env.XDG_STATE_HOME, 'forerun/spool');
    expect((await execa('grep', ['-rlE', 'secret|read line', spool], { reject: false })).exitCode).toBe(1);
    unlock();
    const history = async () =>
      JSON.parse((await cli(['history', 'j', '--all', '--json', '--store', store], { env })).stdout);
    expect(await Promise.all([history(), history()])).toMatchObject([[expected], [expected]]);
    expect(readdirSync(spool)).toEqual([]);
  });

  test('that another host has taken for lost is stored once, as it ended', async () => {
    const { wrapper, printed, history, store } = await wrap(
      'trap "exit 0" USR1; echo $$; while :; do sleep 0.05; done',
    );
    process.kill(wrapper.pid, 'SIGSTOP');
    // To a host that cannot see its processes, it has been silent for too long.
    withSqlite(
      store,
      `UPDATE records SET text = replace(text, '"machine":"', '"machine":"far'), expires = ${Date.now() - 1}`,
    );
    expect(await history()).toMatchObject([{ outcome: 'killed', usage: { lost: true } }]);
    process.kill(wrapper.pid, 'SIGCONT');
    process.kill(printed, 'SIGUSR1');
    await wrapper;
    expect(await history()).toMatchObject([{ outcome: 'ok', size: 7 }]);
  });

  test('whose supervisor is killed is ended too', async () => {
    const { wrapper, printed, supervisor } = await wrap('sleep 99 & echo $!; wait');
    process.kill(supervisor, 'SIGKILL');
    expect(await wrapper).toMatchObject({ signal: 'SIGKILL' });
    expect(isGone(printed)).toBe(true);
  });

  test('that is paused uses no CPU time, and none of its timeout', async () => {
    let live;
    const running = spawnCommand(['sh', '-c', '(while :; do :; done) & wait'], {
      timeoutSeconds: 0.4,
      onSpawn: (command) => (live = command).setPaused(true),
    });
    await delay(800);
    expect(isGone(live.pid)).toBe(false);
    live.setPaused(false);
    const { outcome, usage } = await running;
    expect(outcome).toBe('timeout');
    expect(usage.cpuSeconds).toBeLessThan(0.6);
    expect(usage.cpuTrace.at(-1)).toEqual([0.4, usage.cpuSeconds]);
  });

  test('with leaveNothing takes its children with it when a signal ends it', async () => {
    const cwd = scratchFolder();
    await spawnCommand(['sh', '-c', 'sleep 99 & echo $! > pid; kill $$'], { cwd, leaveNothing: true });
    expect(isGone(Number((await execa('cat', ['pid'], { cwd })).stdout))).toBe(true);
  });

  test('runs, and dies of a real-time signal, under a supervisor that cannot be loaded', async () => {
    const copy = scratchFolder({ 'package.json': '{ "name": "forerun", "version": "1.0.0" }' });
    for (const file of ['cli.cjs', 'run.cjs']) cpSync(join(cliPath, '..', file), join(copy, 'dist', file));
    symlinkSync(join(cliPath, '../../node_modules'), join(copy, 'node_modules'));
    mkdirSync(join(copy, 'native-probes/prebuilds'), { recursive: true });
    const supervisor = join(copy, 'native-probes/prebuilds', basename(prebuildPath('supervisor')));
    const script = `"$0" dist/cli.cjs run --no-probe --store :memory: sh -c 'echo ran; kill -35 $$'; echo $?`;
    for (const text of ['#!/no/such/loader', '#!/bin/sh\nexit 1']) {
      writeFileSync(supervisor, text, { mode: 0o755 });
      const { stdout, stderr } = await execa('sh', ['-c', script, process.execPath], { cwd: copy });
      expect([stdout, stderr]).toEqual(['ran\n163', expect.stringContaining('could not be loaded')]);
    }
  });
});
