import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { execa } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { cli, cliPath } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

const JOB = `
  let interrupts = 0;
  process.on('SIGINT', () => interrupts++ || setTimeout(() => (console.log('interrupts:', interrupts), process.kill(process.pid, 'SIGKILL')), 1000));
  console.log('terminal:', [0, 1, 2].map(require('tty').isatty).join());
  require('fs').createReadStream('/dev/tty').once('data', (line) => {
    process.stdout.write('read ' + line.toString().trim() + ' and');
    setTimeout(() => console.log(' went on'), 2500);
  });`;

function terminalIn(folder) {
  const tmux = async (...args) =>
    (await execa('tmux', ['-u', '-S', join(folder, 'tmux'), '-f', '/dev/null', ...args])).stdout;
  const shows = (pattern, session = '0') =>
    vi.waitFor(async () => expect(await tmux('capture-pane', '-p', '-t', session)).toMatch(pattern), 30_000);
  return { tmux, shows };
}

test('on a real terminal a job reads keys, keeps its lines whole and gets Ctrl-C once', async () => {
  const folder = scratchFolder({ 'job.cjs': JOB });
  const { tmux, shows } = terminalIn(folder);
  const store = join(folder, 'runs.db');
  await cli(['record', 'job.cjs', '100', '--store', store]);
  await tmux('new-session', '-d', '-x', '200', '-c', folder, 'sh');
  onTestFinished(() => tmux('kill-server'));

  await tmux('send-keys', `${process.execPath} ${cliPath} run --store ${store} node job.cjs`, 'Enter');
  await shows(/terminal: true,true,true/);
  await tmux('send-keys', 'hello', 'Enter');
  await shows(/^read hello and went on$/m);
  expect(await tmux('display-message', '-p', '#{pane_title}')).toMatch(/^job\.cjs: \d+ %, about .* left$/);
  await tmux('send-keys', 'C-c');
  await shows(/interrupts: 1\n.*was stopped/);
  expect(await tmux('display-message', '-p', '#{pane_title}')).not.toContain('left');
});

test('Ctrl-Z stops a job without it being timed, and status --watch follows it in a narrow terminal', async () => {
  const folder = scratchFolder();
  const { tmux, shows } = terminalIn(folder);
  const store = join(folder, 'runs.db');
  const forerun = `${process.execPath} ${cliPath}`;
  await cli(['record', 'etl', '100', '--store', store]);
  await tmux('new-session', '-d', '-s', 'status', '-x', '44', `${forerun} status --watch --store ${store}`);
  onTestFinished(() => tmux('kill-server'));
  await shows(/^Nothing is running/, 'status');
  await tmux('new-session', '-d', '-s', 'job', '-x', '200', 'bash --norc');

  const keys = (...args) => tmux('send-keys', '-t', 'job', ...args);
  await keys(`${forerun} run --no-probe --job etl --store ${store} head -n 1`, 'Enter');
  await shows(/^etl +\S+ +[█░]+ +\d+ % .*s$/m, 'status');
  await keys('C-z');
  await shows(/Stopped/, 'job');
  await delay(4000);
  await keys('fg', 'Enter');
  await shows(/fg\n.*head/, 'job');
  await keys('line', 'Enter');
  await shows(/etl took/, 'job');
  await shows(/^Nothing is running\.\s*$/, 'status');
  const run = JSON.parse((await cli(['history', 'etl', '--json', '--store', store])).stdout).at(-1);
  expect(run.seconds).toBeLessThan((Date.now() - run.time) / 1000 - 4);
});
