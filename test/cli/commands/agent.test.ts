import { describe, expect, it } from 'vitest';
import { changeLog } from '../../../src/cli/commands/agent.js';
import { listenArgument } from '../../../src/cli/options.js';
import { cli } from '../../support/cli.js';

describe.runIf(process.platform === 'linux')('agent', () => {
  it('is a dry run that serves metrics on loopback, and ends quietly on a signal', async () => {
    const agent = cli([
      'agent',
      '--pid',
      `${process.pid}`,
      '--step',
      '50ms',
      '--metrics',
      '0',
      '--json',
      '--store',
      ':memory:',
    ]);
    const port = await new Promise((resolve) =>
      agent.stderr.on(
        'data',
        (chunk) => /port \d+ of 127.0.0.1/.test(chunk) && resolve(/port (\d+)/.exec(chunk)[1]),
      ),
    );
    const get = (path) => fetch(`http://127.0.0.1:${port}${path}`);
    await expect
      .poll(async () => (await get('/metrics')).text(), { timeout: 20_000 })
      .toMatch(/^forerun_agent_workload_cpu_cores\{/m);
    expect((await get('/')).status).toBe(404);
    agent.kill('SIGTERM');
    const { exitCode, stdout, stderr } = await agent;
    expect([exitCode, stderr]).toEqual([0, expect.stringContaining('dry run')]);
    expect(JSON.parse(stdout.split('\n')[1])).toMatchObject({ deciding: true, workloads: [{ sample: {} }] });
  });

  it('names its host as FORERUN_HOST does', async () => {
    const args = ['agent', '--pid', `${process.pid}`, '--count', '1', '--json'];
    const { stdout } = await cli(args, { env: { FORERUN_HOST: 'kvm1' } });
    expect(JSON.parse(stdout).hosts).toMatchObject([{ id: 'kvm1' }]);
  });

  it.each([
    [['--move', '--cpu-set', 'a=0'], 2, /what may be moved/],
    [['--move', '--pid', `${process.pid}`], 2, /where to/],
    [['--cpu-set', 'a'], 2, /left=0-3/],
    [['--cpu-set', 'a=9999'], 2, /among this machine's/],
    [['--pid', '999999999'], 1, /no process has PID/],
  ])('refuses %j', async (args, exitCode, message) => {
    expect(await cli(['agent', ...args])).toMatchObject({ exitCode, stderr: expect.stringMatching(message) });
  });
});

it('listens on loopback unless it is given an address', () => {
  expect(['9464', '[::1]:80'].map(listenArgument)).toEqual([
    { host: '127.0.0.1', port: 9464 },
    { host: '::1', port: 80 },
  ]);
  expect(() => listenArgument(':80')).toThrow('ADDRESS:PORT');
});

it('says each thing once, and names as text', () => {
  const changes = changeLog();
  const step = (reason) => ({
    time: 0,
    deciding: true,
    workloads: [{ id: 'a\x1b', host: 'left' }],
    moves: [{ status: 'dry-run', workload: 'a\x1b', from: 'left', to: 'right', reason }],
  });
  expect(changes(step('gains 9 s')).map((line) => line.slice(21))).toEqual([
    'this agent decides',
    'watching a\\x1b on left',
    'would move a\\x1b from left to right: gains 9 s',
  ]);
  expect(changes(step('gains 10 s'))).toEqual([]);
});
