import { readdirSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/folders.js';

test('the demo predicts on the native probes and leaves nothing behind', async () => {
  const folder = scratchFolder();
  const env = { TMPDIR: folder, XDG_STATE_HOME: folder, NODE_DISABLE_COMPILE_CACHE: '1' };
  const { stdout } = await execa('npm', ['run', '--silent', 'demo', '--', '8'], { env });
  expect(stdout).toMatch(/^ +2 .* \d\.\d\d s +\d\.\d\d to \d+\.\d\d +\d\.\d\d s +\d+ % +\d+ %$/m);
  expect(stdout).toMatch(/"same as last run" \d+ %\.\n.*Probes: native/);
  expect(readdirSync(folder)).toEqual([]);
});
