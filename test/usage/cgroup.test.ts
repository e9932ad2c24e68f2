import { renameSync } from 'node:fs';
import { expect, it } from 'vitest';
import { cgroupMeter } from '../../src/usage/cgroup.js';
import { machine } from './machine.js';

const mount = (folder, type, options, root = '/') =>
  `1 1 0:1 ${root} /sys/fs/cgroup${folder} rw - ${type} ${type} rw,${options}\n`;
const legacyMounts = ['cpu,cpuacct', 'blkio', 'memory']
  .map((names) => mount(`/${names}`, 'cgroup', names))
  .join('');
const inGroup = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${folder}/${name}`, text]));
const pressure = (seconds) => `some avg10=0.00 total=${seconds * 1e6}\nfull avg10=0.00 total=0\n`;

const unified = (step) => ({
  'cpu.stat': `usage_usec ${2e6 * step}\nthrottled_usec ${0.5e6 * step}\n`,
  'cpu.pressure': pressure(0.25 * step),
  'io.stat': `8:0 rbytes=${100 * step} wbytes=${10 * step} rios=1 dbytes=${999 * step}\n`,
  'memory.current': 5000,
  'memory.stat': 'anon 1\ninactive_file 1000\n',
});

const legacy = (step) => ({
  ...inGroup('cpu,cpuacct/job', { 'cpuacct.usage': 3e9 * step, 'cpu.stat': 'throttled_time 0\n' }),
  ...inGroup('blkio/job', {
    'blkio.throttle.io_service_bytes_recursive': `8:0 Read ${step}\n8:0 Write ${2 * step}\n8:0 Sync ${step}\n8:0 Total ${3 * step}\nTotal ${3 * step}\n`,
  }),
  ...inGroup('memory/job', {
    'memory.usage_in_bytes': 900,
    'memory.stat': 'inactive_file 1\ntotal_inactive_file 200\n',
  }),
});

function metered(mounts, files, group = '/job') {
  const { root, write } = machine({ 'proc/self/mountinfo': mounts });
  write(files);
  const meter = cgroupMeter(group, root);
  return Object.assign((changes) => (write(changes), meter()), { root });
}

it.each(['/job', 'job', '/sys/fs/cgroup/job/'])('reads version 2 by the name %s', (group) => {
  const step = metered(mount('', 'cgroup2', ''), inGroup('job', unified(1)), group);
  expect(step(inGroup('job', unified(2)))).toEqual({ cpu: 2, io: 110, memory: 4000, waiting: 0.5 });
});

it('reads version 1, where no throttling does not mean no waiting', () => {
  expect(metered(legacyMounts, legacy(1))(legacy(2))).toEqual({ cpu: 3, io: 3, memory: 700 });
});

it('takes the controllers of a hybrid host from version 1, and pressure from version 2', () => {
  const files = (step) => ({
    ...legacy(step),
    ...inGroup('unified/job', { 'cpu.stat': 'usage_usec 0\n', 'cpu.pressure': pressure(step) }),
  });
  const step = metered(
    legacyMounts + mount('/unified', 'cgroup2', ''),
    files(1),
    '/sys/fs/cgroup/memory/job',
  );
  expect(step(files(2))).toEqual({ cpu: 3, io: 3, memory: 700, waiting: 1 });
});

it('sums the run queue of its threads and those of the groups below, but not what a newcomer brings', () => {
  const waits = (step) => ({
    'proc/5/schedstat': `1 ${step}000000000 1`,
    'proc/6/schedstat': `1 ${step}000000000 1`,
    'proc/7/schedstat': '1 9000000000 1',
  });
  const step = metered(legacyMounts, {
    ...waits(1),
    ...inGroup('cpu,cpuacct/job', { tasks: '5\n', 'inner/tasks': '6\n' }),
  });
  expect(step({ ...waits(2), ...inGroup('cpu,cpuacct/job', { tasks: '5\n7\n' }) }).waiting).toBe(2);
});

it("finds a container's own group at the mount point", () => {
  const step = metered(mount('', 'cgroup2', '', '/docker/abc'), inGroup('.', unified(1)), '/docker/abc');
  expect(step(inGroup('.', unified(2))).cpu).toBe(2);
});

it('knows an idle disk from a kernel that does not count', () => {
  const file = 'blkio.throttle.io_service_bytes_recursive';
  const ioWith = (top) =>
    metered(legacyMounts, inGroup('blkio', { [file]: top, [`job/${file}`]: 'Total 0\n' }))({}).io;
  expect([ioWith('8:0 Read 5\nTotal 5\n'), ioWith('Total 0\n')]).toEqual([0, undefined]);
});

it('leaves out a reset, an unreadable file and a new group of the same name, and ends with the group', () => {
  const step = metered(mount('', 'cgroup2', ''), inGroup('job', unified(5)));
  expect(step(inGroup('job', unified(1)))).toEqual({ memory: 4000 });
  expect(step(inGroup('job', { ...unified(2), 'io.stat': undefined, 'memory.current': 'max' }))).toEqual({
    cpu: 2,
    waiting: 0.5,
  });
  renameSync(`${step.root}/sys/fs/cgroup/job`, `${step.root}/old`);
  expect(step(inGroup('job', unified(9)))).toEqual({ memory: 4000 });
  expect(step({ 'sys/fs/cgroup/job': undefined })).toBeUndefined();
});

it('says what is wrong', () => {
  expect(() => metered(legacyMounts, legacy(1), '/other')).toThrow(/no cgroup is named \/other/);
  expect(() => metered('', {})).toThrow(/cgroups mounted/);
});
