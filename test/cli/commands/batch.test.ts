import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test, vi } from 'vitest';
import { cli, cliPath } from '../../support/cli.js';
import { scratchFolder } from '../../support/folders.js';

const batch = (lines, flags, cwd) =>
  cli(['batch', '--no-probe', ...flags], {
    input: lines.join('\r\n'),
    cwd,
    env: { FORERUN_STORE: join(cwd, 'runs.db') },
  });

test('output stays together, failures come last, a dry run plans, and no command is stored', async () => {
  const cwd = scratchFolder();
  const slow = (name) => `echo ${name}1; sleep 0.2; echo ${name}2 # hunter2`;
  const lines = [
    '\uFEFF# a title',
    'exit 7',
    '',
    slow('a'),
    slow('b'),
    '{"command": ["touch", "last"], "after": [4, 5]}',
  ];
  const { stdout, stderr, exitCode } = await batch(lines, ['--workers', '3'], cwd);
  expect(['a1\na2\nb1\nb2', 'b1\nb2\na1\na2']).toContain(stdout);
  expect([exitCode, stderr.split('\n').at(-1)]).toEqual([
    1,
    'forerun: task 2 failed with exit code 7: exit 7',
  ]);
  const kept = [cwd, join(process.env.XDG_STATE_HOME, 'forerun/batch')];
  for (const folder of kept)
    for (const file of readdirSync(folder))
      expect(readFileSync(join(folder, file), 'latin1')).not.toContain('hunter2');

  const { plan, forecast } = JSON.parse(
    (await batch(lines.slice(3, 5), ['--dry-run', '--json', '-j', '1'], cwd)).stdout,
  );
  expect(plan).toHaveLength(2);
  expect(forecast.seconds).toBeGreaterThan(0.3);
});

test('a line that is broken JSON is named but not shown', async () => {
  const { stderr, exitCode } = await batch(['true', '{"command": "login hunter2'], [], scratchFolder());
  expect([exitCode, stderr]).toEqual([2, 'forerun: Line 2 must be one JSON object with a "command"']);
});

test('a reader of the events that goes away ends the batch', async () => {
  const running = batch(['sleep 0.1', 'sleep 99'], ['--json', '-j', '2'], scratchFolder());
  running.stdout.destroy();
  expect((await running).signal).toBe('SIGPIPE');
});

test.runIf(process.platform === 'linux').each(['SIGINT', 'SIGKILL'])(
  '%s leaves no process behind, and --resume goes on from there',
  async (signal) => {
    const cwd = scratchFolder();
    const lines = [
      'echo once >> log',
      '{"command": "test -e pid || { setsid sleep 99 & echo $! > pid; wait; }", "after": 1}',
    ];
    const running = batch(lines, [], cwd);
    const pid = await vi.waitFor(() => /\d+(?=\n)/.exec(readFileSync(join(cwd, 'pid'), 'utf8'))[0], 20_000);
    running.kill(signal);
    expect((await running).signal).toBe(signal);
    await vi.waitFor(() => expect(existsSync(`/proc/${pid}`)).toBe(false), 20_000);
    const events = (await batch(lines, ['--resume', '--json'], cwd)).stdout
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(events.filter(({ type }) => type === 'end')).toMatchObject([{ id: '2', outcome: 'ok', done: 2 }]);
    expect(readFileSync(join(cwd, 'log'), 'utf8')).toBe('once\n');
  },
);

test.runIf(process.platform === 'linux')(
  'more workers than the open files allow wait their turn',
  async () => {
    const limited = ['-c', 'ulimit -n 80; exec "$@"', 'sh', process.execPath, cliPath];
    const { stdout, exitCode } = await execa('sh', [...limited, 'batch', '--no-probe', '-j', '60'], {
      input: '{"command": "sleep 0.05; echo x", "memory": 1}\n'.repeat(60),
      env: { FORERUN_STORE: join(scratchFolder(), 'runs.db') },
      reject: false,
    });
    expect([exitCode, stdout.split('\n').length]).toEqual([0, 60]);
  },
);
