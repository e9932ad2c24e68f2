import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

/** Takes 200 MiB in two seconds, after a quiet start that makes it look small. */
const GROWS = `
  const held = [];
  setTimeout(() => setInterval(() => held.push(Buffer.alloc(5 << 20, 1)) > 40 && process.exit(), 50), 2500);`;

async function eventsOf(flags) {
  const cwd = scratchFolder({ 'grows.cjs': GROWS });
  const input = Array(4)
    .fill(JSON.stringify({ command: [process.execPath, 'grows.cjs'], memory: '100M' }))
    .join('\n');
  const { stdout, exitCode } = await cli(['batch', '--json', '-j', '4', '--memory', '500M', ...flags], {
    input,
    cwd,
  });
  expect(exitCode).toBe(0);
  return stdout.split('\n').map((line) => JSON.parse(line));
}

test('tasks that outgrow the budget are paused, and none is killed without a retry', async () => {
  const types = (await eventsOf([])).map(({ type }) => type);
  expect(types).toEqual(expect.arrayContaining(['pause', 'resume']));
  expect(types).not.toContain('retry');
});

test('with a retry, the youngest is killed past the budget and run again', async () => {
  const retries = (await eventsOf(['--retries', '1'])).filter(({ type }) => type === 'retry');
  expect(retries[0]).toMatchObject({ outcome: 'killed', usage: { outOfMemory: true } });
});

test('a large output passes whole', async () => {
  const { stdout } = await cli(['batch', '-j', '2'], { input: 'seq 3000000\nseq 3000000' });
  const lines = stdout.split('\n');
  expect([lines.length, lines[2_999_999], lines[3_000_000]]).toEqual([6_000_000, '3000000', '1']);
});
