import { join } from 'node:path';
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

test('on a real terminal a job reads keys, keeps its lines whole and gets Ctrl-C once', async () => {
  const folder = scratchFolder({ 'job.cjs': JOB });
  const tmux = async (...args) =>
    (await execa('tmux', ['-S', join(folder, 'tmux'), '-f', '/dev/null', ...args])).stdout;
  const shows = (pattern) =>
    vi.waitFor(async () => expect(await tmux('capture-pane', '-p')).toMatch(pattern), 30_000);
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
