import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { startSupervised } from '../../src/jobs/command/supervised.js';
import { scratchFolder } from '../support/folders.js';
import { open } from './support.js';

vi.mock('../../src/jobs/command/supervised.js', { spy: true });
afterEach(() => vi.resetAllMocks());

const MIB = 2 ** 20;
/** Fills a buffer of this size, and holds it until its output has been read. */
const hold = (mebibytes) => `dd if=/dev/zero bs=${mebibytes}M count=1 2>/dev/null`;

async function usageOf(script) {
  const { forerun, store } = await open();
  const result = await forerun.runCommand('j', ['sh', '-c', script], { stdio: 'ignore' });
  expect((await store.read('j', { all: true }))[0].usage).toEqual(result.usage);
  return result;
}

describe.runIf(process.platform === 'linux')('what a command used', () => {
  test("is its own, and not this process's", async () => {
    const { usage } = await usageOf('true');
    expect(usage.peakMemory).toBeGreaterThan(0);
    expect(usage.peakMemory).toBeLessThan(10 * MIB);
    expect(usage.cpuSeconds).toBeLessThan(0.1);
  });

  test.each([
    ['a brief grandchild', `sh -c '${hold(100)} >/dev/null; true'; true`, 100],
    ['an orphan', `(${hold(100)} &) | cat >/dev/null; sleep 0.1`, 100],
    ['processes at once', `{ ${hold(60)} & ${hold(60)} & wait; } | { sleep 1; cat >/dev/null; }`, 120],
    ['processes in turn', `${hold(60)} >/dev/null; ${hold(60)} >/dev/null; true`, 60],
  ])('counts the memory of %s', async (_, script, mebibytes) => {
    const { usage } = await usageOf(script);
    expect(usage.peakMemory / MIB).toBeGreaterThan(mebibytes);
    expect(usage.peakMemory / MIB).toBeLessThan(mebibytes + 15);
  });

  // Each worker holds 40 MiB until its input ends.
  test.each([
    ['nested forks', 'sub { my $held = "x"; $held x= 40 << 20; fork; fork; <STDIN> }'],
    [
      'a file in memory',
      `sub { my $name = "/dev/shm/$$"; open(my $file, '>', $name); unlink $name; print $file "x" x 4096 for 1..10240; <STDIN> }`,
    ],
  ])('counts once the memory of %s', async (_, worker) => {
    const { forerun } = await open();
    const perl = `my $work = ${worker}; fork; $work->(); 1 while wait > 0`;
    const { usage } = await forerun.runCommand('j', ['sh', '-c', 'sleep 1 | perl -e "$0"', perl]);
    expect(usage.peakMemory / MIB).toBeGreaterThan(80);
    expect(usage.peakMemory / MIB).toBeLessThan(100);
  });

  test("is unknown for a daemon's client", async () => {
    const docker = join(scratchFolder(), 'docker');
    writeFileSync(docker, '#!/bin/sh\nsleep 0.3', { mode: 0o755 });
    const { forerun } = await open();
    const { usage, fallback } = await forerun.runCommand('j', ['sh', '-c', `${docker} run; true`]);
    expect([usage, fallback]).toEqual([undefined, expect.stringContaining('daemon')]);
  });

  test('counts the CPU time of an orphan', async () => {
    const { usage } = await usageOf(`( (ulimit -t 1; while :; do :; done) & ) | cat`);
    expect(usage.cpuSeconds).toBeCloseTo(1, 0);
  });

  test('is absent without the supervisor, which the result says', async () => {
    startSupervised.mockResolvedValue(undefined);
    const result = await usageOf('exit 3');
    expect(result).toMatchObject({ exitCode: 3, fallback: expect.stringContaining('peak memory') });
    expect(result.usage).toBeUndefined();
    expect(result.seconds).toBeGreaterThan(0);
  });
});

test('finish and record take usage, and every condition travels through a ticket', async () => {
  const { forerun, store } = await open();
  const given = { size: 3, labels: { branch: 'main' }, limitSeconds: 60, execution: 'nightly-7' };
  const usage = { peakMemory: 5e8, cpuSeconds: 12 };
  await forerun.finish(JSON.parse(JSON.stringify(await forerun.start('j', given))), { seconds: 9, usage });
  await forerun.record('j', { ...given, seconds: 9, usage });
  expect(await store.read('j')).toMatchObject(Array(2).fill({ ...given, usage }));
  await expect(forerun.record('j', { seconds: 1, usage: { peakMemory: -1 } })).rejects.toThrow(
    'usage.peakMemory',
  );
  await expect(forerun.start('j', { labels: { level: 3 } })).rejects.toThrow('labels.level');
});
