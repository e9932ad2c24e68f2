import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { readProcessStat } from '../../src/system/process-tree.js';
import { TupleStore } from '../../src/store/index.js';
import { cli, cliPath } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

const linux = process.platform === 'linux';
const run = (flags, script, options) =>
  cli(['run', '--no-probe', '--job', 'sh', ...flags, '--', 'sh', '-c', script], options);

async function runsIn(path, job) {
  const store = await TupleStore.open(path);
  return store.read(job, { all: true }).finally(() => store.close());
}

test('estimates from the second run on, on stderr alone', async () => {
  const store = join(scratchFolder(), 'runs.db');
  const args = [
    'run',
    '--job',
    'etl',
    '--store',
    store,
    '--size',
    '7',
    '--feature',
    'rows=3',
    '--',
    'echo',
    'out',
  ];
  expect((await cli(args)).stderr).toMatch(/^forerun: etl has no history yet\nforerun: etl took \d/);
  const second = await cli(args);
  expect(second).toMatchObject({ stdout: 'out', exitCode: 0 });
  expect(second.stderr).toMatch(
    /etl should take about .*90 % range .* from 1 run\)\nforerun: etl took .* the range$/,
  );
  expect((await runsIn(store, 'etl'))[0]).toMatchObject({
    size: 7,
    signals: { rows: 3 },
    probe: { cpu: expect.any(Number) },
  });
});

test('keeps arguments, binary input and output, and the exit code', async () => {
  const args = ['--help', '', 'a b', '$HOME', '--', '--job', '*'];
  const echoed = await cli(['run', '-q', '--no-probe', '--', 'printf', '[%s]', ...args]);
  expect(echoed).toMatchObject({ stdout: args.map((each) => `[${each}]`).join(''), stderr: '' });
  const input = Uint8Array.from({ length: 300_000 }, (_, index) => index % 251);
  const piped = await run(['-q'], 'cat; exit 42', { input, encoding: 'buffer', stripFinalNewline: false });
  expect(Buffer.compare(piped.stdout, input)).toBe(0);
  expect(piped.exitCode).toBe(42);
});

test.runIf(linux)('keeps further descriptors', async () => {
  const script =
    '"$0" "$1" run -q --no-probe --store :memory: -- sh -c "echo three >&3; echo nine >&9" 3>&1 9>&1';
  expect((await execa('sh', ['-c', script, process.execPath, cliPath])).stdout).toBe('three\nnine');
});

test.each(['SIGTERM', 'SIGKILL', 'SIGPIPE', 'SIGUSR1'])('dies of %s when the job does', async (signal) => {
  const store = join(scratchFolder(), 'runs.db');
  expect(await run(['--store', store], `kill -${signal.slice(3)} $$`)).toMatchObject({ signal });
  expect(await runsIn(store, 'sh')).toMatchObject([{ outcome: 'killed' }]);
});

test('exits as a shell does for a program that cannot be run', async () => {
  const text = join(scratchFolder({ text: '' }), 'text');
  expect(await cli(['run', '--no-probe', 'no-such-program'])).toMatchObject({
    exitCode: 127,
    stderr: expect.stringContaining('not found'),
  });
  expect(await cli(['run', '--no-probe', text])).toMatchObject({ exitCode: 126 });
});

describe('passes a signal on once', () => {
  const counter = `
    let count = 0;
    setInterval(() => {}, 1000);
    process.on(process.argv[1], () => count++ || setTimeout(() => (console.log(count), process.exit(0)), 700));
    console.log('ready');`;
  test.each([
    ['SIGTERM', 'process'],
    ['SIGINT', 'process'],
    ['SIGTERM', 'group'],
    ['SIGINT', 'group'],
  ])('%s to the %s', async (signal, target) => {
    const store = join(scratchFolder(), 'runs.db');
    const args = [
      'run',
      '--no-probe',
      '--job',
      'j',
      '--store',
      store,
      process.execPath,
      '-e',
      counter,
      signal,
    ];
    const child = cli(args, { detached: true });
    await once(child.stdout, 'data');
    process.kill(target === 'group' ? -child.pid : child.pid, signal);
    expect(await child).toMatchObject({ stdout: 'ready\n1', exitCode: 0 });
    expect(await runsIn(store, 'j')).toMatchObject([{ outcome: 'killed' }]);
  });
});

test.runIf(linux)('a timeout ends the whole tree, orphans and the stubborn too', async () => {
  const store = join(scratchFolder(), 'runs.db');
  const script = `
    sleep 100 & echo $!
    (env -i setsid sleep 100 & echo $!)
    env -i sh -c 'trap "" TERM; echo $$; exec sleep 100' &
    wait`;
  const { stdout, exitCode, stderr } = await run(
    ['--timeout', '1', '--kill-after', '0.2', '--store', store],
    script,
  );
  expect(exitCode).toBe(124);
  expect(stderr).toContain('timed out');
  const states = stdout.split('\n').map((pid) => readProcessStat(Number(pid))?.state ?? 'Z');
  expect(states).toEqual(['Z', 'Z', 'Z']);
  expect(await runsIn(store, 'sh')).toMatchObject([{ outcome: 'timeout' }]);
});

test('warns once of a bad store, leaves it alone and runs the job', async () => {
  const store = join(scratchFolder(), 'notes');
  writeFileSync(store, 'my notes');
  const result = await run(['-q', '--store', store], 'echo ran; exit 3');
  expect(result).toMatchObject({
    stdout: 'ran',
    exitCode: 3,
    stderr: expect.stringMatching(/^forerun: warning: .*notes[^\n]*\nforerun: a run of sh [^\n]*$/),
  });
  expect(readFileSync(store, 'utf8')).toBe('my notes');
});

test("works in cron's bare environment, which it leaves as it is", async () => {
  const HOME = scratchFolder();
  const { stdout } = await execa(process.execPath, [cliPath, 'run', '-q', 'env'], {
    env: { HOME },
    extendEnv: false,
    stdin: 'ignore',
  });
  expect(stdout).toBe(`HOME=${HOME}`);
  const state = linux ? '.local/state' : 'Library/Application Support';
  expect(await runsIn(join(HOME, state, 'forerun/forerun.db'), 'env')).toHaveLength(1);
});

test('loads no ML package', async () => {
  const report = `process.on('exit', () => console.log(Object.keys(require.cache).join('\\n')))`;
  const preload = join(scratchFolder({ 'report.cjs': report }), 'report.cjs');
  const { stdout } = await cli(['run', '--no-probe', '--store', `${preload}.db`, 'true'], {
    env: { NODE_OPTIONS: `-r ${preload}` },
  });
  expect(stdout).toMatch(/node_modules.libsql/);
  expect(stdout).not.toMatch(/node_modules.(@tensorflow|ml-)/);
});
