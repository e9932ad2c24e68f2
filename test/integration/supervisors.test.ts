// The supervisors that zig builds for other systems, each under a loader or an emulator that runs it here.
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { prebuildPath } from '../../src/system/package-file.js';
import { readProcessStat } from '../../src/system/process-tree.js';

const root = resolve(import.meta.dirname, '../..');
const copy = mkdtempSync(join(tmpdir(), 'forerun-supervisors-'));
const built = join(copy, 'built');

beforeAll(async () => {
  for (const path of ['package.json', 'native-probes', 'dist/cli.cjs', 'dist/run.cjs'])
    cpSync(join(root, path), join(copy, path), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
  await execa('node', ['native-probes/build.js', '--all'], { cwd: copy });
  cpSync(join(copy, 'native-probes/prebuilds'), built, { recursive: true });
});
afterAll(() => rmSync(copy, { recursive: true, force: true }));

test.each(['x64', 'arm64'])('the %s builds ask for no glibc after 2.28', (arch) => {
  for (const kind of ['node', 'supervisor']) {
    const versions = readFileSync(join(built, `linux-${arch}-glibc.${kind}`), 'latin1').match(
      /(?<=GLIBC_2\.)\d+/g,
    );
    expect(Math.max(...versions)).toBeLessThanOrEqual(28);
  }
});

test.runIf(process.arch === 'x64').each([
  ['linux-x64-glibc', ''],
  ['linux-x64-musl', ''],
  ['linux-arm64-glibc', 'qemu-aarch64-static -L /usr/aarch64-linux-gnu'],
])('the supervisor for %s runs, measures and ends a job', async (target, emulator) => {
  const own = join(copy, 'native-probes/prebuilds', basename(prebuildPath('supervisor')));
  writeFileSync(own, `#!/bin/sh\nexec ${emulator} ${built}/${target}.supervisor "$@"\n`, { mode: 0o755 });
  const env = { FORERUN_STORE: join(copy, 'runs.db') };
  const run = (...args) =>
    execa('node', ['dist/cli.cjs', 'run', '--no-probe', '--job', target, ...args], {
      cwd: copy,
      env,
      reject: false,
    });

  const hold = 'dd if=/dev/zero bs=60M count=1 2>/dev/null';
  writeFileSync(
    join(copy, 'no-first-line'),
    `{ ${hold} & ${hold}; } | { sleep 1; cat >/dev/null; }; exit $1`,
    { mode: 0o755 },
  );
  expect(await run('./no-first-line', '3')).toMatchObject({ exitCode: 3 });
  // An emulated supervisor cannot adopt orphans, which are then found by a variable in their environment.
  const orphan = `${emulator ? '' : 'env -i'} setsid sleep 20`;
  const late = await run('--timeout', '0.5', 'sh', '-c', `(${orphan} >/dev/null 2>&1 & echo $!); sleep 20`);
  expect([late.exitCode, readProcessStat(Number(late.stdout))?.state ?? 'Z']).toEqual([124, 'Z']);
  expect(await run('no-such-program')).toMatchObject({ exitCode: 127 });

  const history = await execa('node', [join(root, 'dist/cli.cjs'), 'history', target, '--all', '--json'], {
    env,
  });
  const [held, ended] = JSON.parse(history.stdout);
  expect(held.usage.peakMemory / (120 * 2 ** 20)).toBeCloseTo(1, 0.5);
  expect(ended).toMatchObject({ outcome: 'timeout', seconds: 0.5 });
});
