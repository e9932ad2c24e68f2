import { expect, it } from 'vitest';
import { storageBytes } from '../../src/usage/devices.js';
import { collectHost, hostMeter } from '../../src/usage/host.js';
import { cpuTimer } from '../../src/system/cpus.js';
import { machine } from './machine.js';

const files = (step) => ({
  'proc/stat': `cpu  ${[100, 10, 50, 900, 700, 20, 20, 25, 60, 0].map((ticks) => ticks * step).join(' ')}\ncpu0 1\n`,
  'proc/meminfo': 'MemTotal:       1000 kB\nMemFree: 1 kB\nMemAvailable:    400 kB\n',
  'proc/diskstats': `   8       0 sda 1 1 ${2 * step} 1 1 1 ${4 * step} 1 0 1 1\n`,
  'proc/pressure/cpu': `some avg10=0.00 total=${0.5e6 * step}\n`,
});

it('reads the host, with steal as waiting and guests counted once', () => {
  const { root, write } = machine(files(1));
  const meter = hostMeter(root);
  write(files(2));
  expect(meter()).toEqual({ cpu: 2, io: 6 * 512, memory: 600 * 1024, waiting: 0.75 });
  write({ ...files(1), 'proc/meminfo': '' });
  expect(meter()).toEqual({});
});

it('ignores a steal counter that jumps by more than the time that passed, either way', () => {
  const stat = (step, stolen) => ({
    'proc/stat': ['cpu ', 'cpu0']
      .map((cpu) => `${cpu} ${50 * step} 0 0 ${50 * step} 0 0 0 ${stolen} 0 0\n`)
      .join(''),
  });
  const { root, write } = machine({ ...files(1), ...stat(1, 7) });
  const [meter, eachCpu] = [hostMeter(root), cpuTimer(root)];
  eachCpu();
  for (const [step, stolen] of [
    [2, 1_844_674_407_370],
    [3, 9],
  ]) {
    write({ ...files(step), ...stat(step, stolen) });
    expect([meter().waiting, eachCpu().get(0)]).toEqual([0.5, { busy: 0.5, idle: 0.5 }]);
  }
});

it('prefers the run queues, which can exceed one core, to pressure', () => {
  const queues = (step) => ({
    ...files(step),
    'proc/schedstat': `version 15\n${`cpu0 0 0 0 0 0 0 5 ${step}000000000 9\n`.repeat(2)}`,
  });
  const { root, write } = machine(queues(1));
  const meter = hostMeter(root);
  write(queues(2));
  expect(meter().waiting).toBe(2.25);
});

it.each([
  ['a disk under a partition under a volume', { '8:0': 150, '8:1': 100, '253:0': 100 }, 150],
  ['a volume whose disk is not counted', { '253:0': 100, '8:16': 5 }, 105],
  ['loop and compressed RAM devices', { '8:0': 100, '7:0': 100, '252:0': 100 }, 100],
  ['an unknown device alone', { '99:0': 100, '8:0': 0 }, 100],
  ['an unknown device that may repeat another', { '99:0': 100, '8:0': 100 }, undefined],
])('counts each byte once with %s', (_, bytes, expected) => {
  const { root, device } = machine();
  for (const each of [
    ['8:0', 'sda'],
    ['8:1', 'sda/sda1'],
    ['8:16', 'sdb'],
    ['253:0', 'dm-0', 'sda/sda1'],
    ['252:0', 'zram0'],
  ])
    device(...each);
  expect(storageBytes(new Map(), new Map(Object.entries(bytes)), root)).toBe(expected);
});

it('samples this machine', async () => {
  const { value } = await collectHost({ stepSeconds: 0.02 }).next();
  expect(value.cpu).toBeGreaterThanOrEqual(0);
  expect(value.memory).toBeGreaterThan(1e6);
});
