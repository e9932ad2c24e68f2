import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { allowedCpus } from '../../src/act/cpu-sets.js';
import { CpuSetMover } from '../../src/index.js';

const hasTaskset = process.platform === 'linux' && !spawnSync('taskset', ['-V']).error;
const cpus = hasTaskset ? allowedCpus() : [];

/** A Node process, which has several threads, with a child of its own. */
async function startTree() {
  const script =
    "console.log(require('child_process').spawn('cat').pid); process.stdin.resume().on('end', () => process.exit())";
  const root = spawn(process.execPath, ['-e', script], { env: { ...process.env, FORCE_COLOR: '0' } });
  onTestFinished(() => root.kill());
  const [output] = await once(root.stdout, 'data');
  const setsInUse = () => [
    ...new Set(
      [root.pid, Number(output)].flatMap((pid) =>
        readdirSync(`/proc/${pid}/task`).map(
          (thread) =>
            /Cpus_allowed_list:\s*(\S+)/.exec(readFileSync(`/proc/${pid}/task/${thread}/status`, 'utf8'))[1],
        ),
      ),
    ),
  ];
  return { root, setsInUse };
}
const moveTo = (to) => ({ workload: 'job', from: '', to, reason: '' });

describe.skipIf(cpus.length < 2)('CpuSetMover', () => {
  const [first, second] = cpus;

  it('pins every thread of a tree, and moves it', async () => {
    const { root, setsInUse } = await startTree();
    const mover = new CpuSetMover();
    expect(mover.hosts()[0]).toEqual({ id: `cpu${first}`, capacity: { cpu: 1 } });
    await mover.attach('job', root.pid, `cpu${first}`);
    expect(setsInUse()).toEqual([`${first}`]);
    await mover.move(moveTo(`cpu${second}`));
    expect(setsInUse()).toEqual([`${second}`]);
  });

  it('puts the tree back when the set cannot be had in full', async () => {
    const { root, setsInUse } = await startTree();
    const mover = new CpuSetMover({ hosts: { good: [first], partly: [second, 1023] } });
    await mover.attach('job', root.pid, 'good');
    await expect(mover.move(moveTo('partly'))).rejects.toMatchObject({ code: 'MOVE_FAILED' });
    expect(setsInUse()).toEqual([`${first}`]);
  });

  it('refuses a workload that has ended or is not attached', async () => {
    const { root } = await startTree();
    const mover = new CpuSetMover();
    await mover.attach('job', root.pid, `cpu${first}`);
    root.stdin.end();
    await once(root, 'exit');
    await expect(mover.move(moveTo(`cpu${second}`))).rejects.toMatchObject({ code: 'MOVE_REFUSED' });
    mover.detach('job');
    await expect(mover.move(moveTo(`cpu${second}`))).rejects.toThrow('not attached');
  });

  it('says what to install when taskset is missing', async () => {
    const { root } = await startTree();
    vi.stubEnv('PATH', '/nonexistent');
    onTestFinished(() => vi.unstubAllEnvs());
    await expect(new CpuSetMover().attach('job', root.pid, `cpu${first}`)).rejects.toThrow('util-linux');
  });
});

it('checks its sets', async () => {
  expect(() => new CpuSetMover({ hosts: { a: [] } })).toThrow('hosts.a');
  expect(() => new CpuSetMover({ hosts: { a: ['0-3'] } })).toThrow('hosts.a');
  await expect(new CpuSetMover({ hosts: {} }).move(moveTo('a'))).rejects.toMatchObject({ code: 'NOT_FOUND' });
});
