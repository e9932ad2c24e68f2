import { once } from 'node:events';
import { mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ownCgroup } from '../../src/system/cgroup.js';
import { cli, cliPath } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

const MIB = 2 ** 20;
const TOO_LARGE = 'dd if=/dev/zero of=/dev/null bs=600M count=1';
const own = ownCgroup('memory');
let groups = 0;

/** A new cgroup below this process's, and the start of a command line that runs in it. */
function container(mebibytes) {
  const group = join(own.path, `forerun-test-${process.pid}-${groups++}`);
  mkdirSync(group);
  onTestFinished(() => vi.waitFor(() => rmdirSync(group), 10_000));
  writeFileSync(join(group, 'memory.limit_in_bytes'), String(mebibytes * MIB));
  writeFileSync(join(group, 'memory.swappiness'), '0');
  return { group, enter: ['sh', '-c', 'echo $$ > "$0/cgroup.procs"; exec "$@"', group] };
}

function job() {
  const store = join(scratchFolder(), 'runs.db');
  return {
    wrapper: [process.execPath, cliPath, 'run', '--no-probe', '--job', 'j', '--store', store, '--'],
    runs: async () => JSON.parse((await cli(['history', 'j', '--all', '--json', '--store', store])).stdout),
  };
}

const start = (...[program, ...args]) => execa(program, args, { reject: false });

// Under version 2 a group that holds processes cannot limit the groups below it.
describe.runIf(own?.version === 1 && process.getuid() === 0)("at a cgroup's memory limit", () => {
  test('a kill is told from another, in a group that the job has moved to', async () => {
    const { enter } = container(100);
    const { wrapper, runs } = job();
    for (const script of [`sleep 0.2; exec ${TOO_LARGE}`, 'sleep 0.2; kill -9 $$'])
      await start(...wrapper, ...enter, 'sh', '-c', script);
    const [tooLarge, killed] = await runs();
    expect(tooLarge).toMatchObject({ outcome: 'killed', usage: { outOfMemory: true } });
    expect(tooLarge.usage.peakMemory / (100 * MIB)).toBeCloseTo(1, 0);
    expect(killed).toMatchObject({ outcome: 'killed', usage: { outOfMemory: false } });
  });

  test("a worker's kill counts although its parent exits with 1", async () => {
    const { wrapper, runs } = job();
    await start(...container(300).enter, ...wrapper, 'sh', '-c', `${TOO_LARGE}; exit 1`);
    const [{ usage }] = await runs();
    expect(usage.outOfMemory).toBe(true);
    expect(usage.memoryLimit / (250 * MIB)).toBeCloseTo(1, 0);
  });

  test("a stranger's kill is not blamed on the job", async () => {
    const { wrapper, runs } = job();
    const running = start(...container(300).enter, ...wrapper, 'sh', '-c', 'echo; read line; kill -9 $$');
    await once(running.stdout, 'data');
    expect(await start(...container(50).enter, ...TOO_LARGE.split(' '))).toMatchObject({ signal: 'SIGKILL' });
    running.stdin.end('\n');
    await running;
    expect(await runs()).toMatchObject([{ outcome: 'killed', usage: { outOfMemory: false } }]);
  });

  test.each([
    [245, true],
    [100, undefined],
  ])(
    'a job of %d MiB that is lost with its container of 300 has outOfMemory %s',
    async (mebibytes, expected) => {
      const { group, enter } = container(300);
      const { wrapper, runs } = job();
      const hold = `dd if=/dev/zero bs=${mebibytes}M count=1 | { head -c 1 >/dev/null; sleep 2; echo; sleep 99; }`;
      const running = start(...enter, ...wrapper, 'sh', '-c', hold);
      await once(running.stdout, 'data');
      // As the kernel does under version 2 with memory.oom.group, which Kubernetes sets.
      await start('kill', '-9', ...readFileSync(join(group, 'cgroup.procs'), 'utf8').trim().split('\n'));
      await running;
      const [{ outcome, usage }] = await runs();
      expect([outcome, usage.outOfMemory]).toEqual(['killed', expected]);
      expect(usage.peakMemory / (mebibytes * MIB)).toBeCloseTo(1, 1);
    },
  );
});
