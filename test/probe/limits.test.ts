import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readLimits } from '../../src/probe/limits.js';
import { planTasks, PRESETS } from '../../src/probe/plan.js';
import { scratchFolder } from '../support/folders.js';

const MIB = 2 ** 20;
const machine = {
  'proc/self/status': 'Name:\tnode\nCpus_allowed_list:\t0-3,8,10-12\n',
  'proc/meminfo': 'MemTotal:       16777216 kB\nMemAvailable:    8388608 kB\n',
  'sys/devices/system/cpu/cpu0/cache/index2/size': '1024K\n',
  'sys/devices/system/cpu/cpu0/cache/index3/size': '49152K\n',
};
const v2Mount = (point) => `30 25 0:26 / ${point} rw shared:4 - cgroup2 cgroup2 rw\n`;
const v1Mounts = (root) =>
  `31 25 0:27 ${root} /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n` +
  `32 25 0:28 ${root} /cg/my\\040memory rw - cgroup cgroup rw,memory\n`;
const limitsOf = (files) => readLimits(scratchFolder({ ...machine, ...files }));

test('with no cgroup the machine is the limit', () => {
  expect(limitsOf({})).toMatchObject({
    cores: 8,
    memoryBytes: 16_384 * MIB,
    freeBytes: 8192 * MIB,
    cacheBytes: 48 * MIB,
  });
  expect(limitsOf({ 'sys/devices/system/cpu/online': '0-1\n' }).cores).toBe(2);
});

test("version 2: a parent's fractional quota binds, and idle cache counts as free", () => {
  const limits = limitsOf({
    'proc/self/cgroup': '0::/pod/app\n',
    'proc/self/mountinfo': v2Mount('/cg'),
    'cg/pod/cpu.max': '150000 100000\n',
    'cg/pod/app/cpu.max': 'max 100000\n',
    'cg/pod/memory.max': 'max\n',
    'cg/pod/app/memory.max': `${512 * MIB}\n`,
    'cg/pod/app/memory.current': `${500 * MIB}\n`,
    'cg/pod/app/memory.stat': `anon 1\ninactive_file ${100 * MIB}\n`,
  });
  expect(limits).toMatchObject({ cores: 1.5, memoryBytes: 512 * MIB, freeBytes: 112 * MIB });
});

test.each([
  ['version 1 in a container', '/docker/x', '', ''],
  ['hybrid', '/', 'docker/x/', '0::/elsewhere\n'],
])('%s', (_, root, folder, unified) => {
  const limits = limitsOf({
    'proc/self/cgroup': `4:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n${unified}`,
    'proc/self/mountinfo': v1Mounts(root) + (unified && v2Mount('/cg/unified')),
    'cg/cpu,cpuacct/cpu.cfs_quota_us': '-1\n',
    [`cg/cpu,cpuacct/${folder}cpu.cfs_quota_us`]: '25000\n',
    [`cg/cpu,cpuacct/${folder}cpu.cfs_period_us`]: '100000\n',
    [`cg/my memory/${folder}memory.limit_in_bytes`]: `${256 * MIB}\n`,
    [`cg/my memory/${folder}memory.usage_in_bytes`]: `${56 * MIB}\n`,
  });
  expect(limits).toMatchObject({ cores: 0.25, memoryBytes: 256 * MIB, freeBytes: 200 * MIB });
  expect(planTasks(PRESETS.quick, limits).memory).toMatchObject({ threads: 1, shareBytes: 64 * MIB });
});

test('with room, the array is four times the cache, or the published size', () => {
  const limits = limitsOf({});
  expect(planTasks(PRESETS.quick, limits).memory).toMatchObject({ threads: 8, shareBytes: 24 * MIB });
  const { memory, disk } = planTasks(PRESETS.paper, limits);
  expect(memory).toMatchObject({ shareBytes: 256 * MIB, strideBytes: 128 });
  expect(disk.threads * disk.operations * disk.strideBytes).toBe(256 * MIB);
});

test('no plan takes more than half of the free memory', () => {
  const megabytes = fc.integer({ min: 0, max: 5000 }).map((count) => count * MIB);
  const limits = fc.record({
    cores: fc.double({ min: 0.01, max: 256, noNaN: true }),
    memoryBytes: megabytes,
    freeBytes: megabytes,
    cacheBytes: megabytes,
  });
  fc.assert(
    fc.property(
      limits,
      fc.constantFrom(...Object.values(PRESETS)),
      fc.constantFrom(0, 12 * MIB),
      (each, design, threadBytes) => {
        const { memory } = planTasks(design, each, threadBytes);
        if (typeof memory === 'string') return /MiB of memory are free/.test(memory);
        expect(memory.threads * (memory.shareBytes + threadBytes)).toBeLessThanOrEqual(each.freeBytes / 2);
        expect(memory.shareBytes).toBeGreaterThan(0);
        expect(memory.shareBytes % memory.strideBytes).toBe(0);
      },
    ),
  );
});
