import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { watchSignals } from '../../src/probe/signals.js';
import { scratchFolder } from '../support/folders.js';

const pressure = (total) =>
  `some avg10=0.00 avg60=0.00 avg300=0.00 total=${total}\nfull avg10=0.00 total=1\n`;

test('signals are shares of the time watched, and absent where unreadable or reset', () => {
  const root = scratchFolder({
    'proc/loadavg': '0.5 0.4 0.3 4/200 999\n',
    'proc/stat': 'cpu  100 0 100 100 0 0 0 10 50 0\ncpu0 1 1\n',
    'proc/pressure/cpu': pressure(1_000_000),
    'proc/pressure/io': pressure(9_000_000),
    'proc/self/cgroup': '0::/pod/app\n',
    'proc/self/mountinfo': '30 25 0:26 / /cg rw - cgroup2 cgroup2 rw\n',
    'cg/pod/app/cpu.stat': 'nr_periods 0\nnr_throttled 0\n',
    'cg/pod/cpu.stat': 'nr_periods 10\nnr_throttled 2\n',
  });
  mkdirSync(join(root, 'proc/pressure/memory'));
  let seconds = 0;
  const signals = watchSignals(root, () => seconds);
  seconds = 2;
  writeFileSync(join(root, 'proc/stat'), 'cpu  170 0 110 110 0 0 0 20 99 0\n');
  writeFileSync(join(root, 'proc/pressure/cpu'), pressure(1_500_000));
  writeFileSync(join(root, 'proc/pressure/io'), pressure(5));
  writeFileSync(join(root, 'cg/pod/cpu.stat'), 'nr_periods 14\nnr_throttled 5\n');
  expect(signals()).toEqual({ runnable: 3, psi_cpu: 0.25, steal: 0.1, throttled: 0.75 });
});

test('a system without procfs has none', () => {
  expect(watchSignals(scratchFolder())()).toEqual({});
});

test('a steal counter that jumps gives no signal', () => {
  const root = scratchFolder({ 'proc/stat': 'cpu  100 0 100 100 0 0 0 10 0 0\n' });
  const signals = watchSignals(root);
  writeFileSync(join(root, 'proc/stat'), 'cpu  110 0 110 110 0 0 0 1844674407370 0 0\n');
  expect(signals()).toEqual({});
});
