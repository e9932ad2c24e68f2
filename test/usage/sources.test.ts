import { describe, expect, it } from 'vitest';
import { cgroupsUnder, processTrees } from '../../src/index.js';
import { cpuTimer } from '../../src/system/cpus.js';
import { machine } from './machine.js';

const read = (source) => source.read({ host: 'h' });
const ids = async (source) => (await read(source)).map(({ id }) => id);

function processFiles(pid, { name = 'job', parent = 1, ticks = 0, start = 1, pages = 1 } = {}) {
  return {
    [`proc/${pid}/stat`]: `${pid} (${name}) R ${parent} 1 1 0 -1 0 0 0 0 0 ${ticks} 0 0 0 20 0 1 0 ${start} 0 ${pages} 0`,
    [`proc/${pid}/comm`]: `${name}\n`,
    [`proc/${pid}/status`]: 'Cpus_allowed_list:\t0-1,4\n',
  };
}

describe('processTrees', () => {
  it('follows the children of a process as they come and go', async () => {
    const { root, write } = machine({
      ...processFiles(10),
      ...processFiles(11, { parent: 10, name: 'etl' }),
      ...processFiles(12, { parent: 11 }),
    });
    const source = processTrees({ childrenOf: [10], fileRoot: root });
    expect(await read(source)).toEqual([{ id: 'etl-11@h', kind: 'etl', pid: 11, cpus: [0, 1, 4] }]);
    write({ ...processFiles(12, { parent: 11, ticks: 5 }), ...processFiles(13, { parent: 10 }) });
    const [first, second] = await read(source);
    expect(first.use.cpu).toBeGreaterThan(0);
    expect(second).toMatchObject({ id: 'job-13@h', use: undefined });
    write({ 'proc/11': undefined, 'proc/12': undefined });
    expect(await ids(source)).toEqual(['job-13@h']);
  });

  it('never offers a PID that a stranger has been given', async () => {
    const { root, write } = machine({ ...processFiles(10), ...processFiles(11, { parent: 10 }) });
    const source = processTrees({ pids: [10], fileRoot: root });
    await read(source);
    write({ ...processFiles(10, { start: 9 }), ...processFiles(11) });
    const [orphans] = await read(source);
    expect([orphans.pinned, orphans.pid]).toEqual([true, undefined]);
  });

  it('finds by default the processes that get busy, but no kernel thread and nothing twice', async () => {
    const all = (ticks) => ({
      ...processFiles(10),
      ...processFiles(11, { ticks, parent: 10 }),
      ...processFiles(12, { ticks, parent: 11 }),
      ...processFiles(13, { ticks, pages: 0 }),
    });
    const { root, write } = machine(all(0));
    const source = processTrees({ fileRoot: root });
    expect(await ids(source)).toEqual([]);
    write(all(1000));
    expect(await ids(source)).toEqual(['job-11@h']);
  });

  it('refuses a process that does not exist', () => {
    expect(() => processTrees({ pids: [7], fileRoot: machine(processFiles(10)).root })).toThrow(
      'no process has PID 7',
    );
  });
});

it('finds the cgroups under a parent that have processes', async () => {
  const group = (name, procs, usec = 0) => ({
    [`sys/fs/cgroup/batch/${name}/cgroup.procs`]: procs,
    [`sys/fs/cgroup/batch/${name}/cpu.stat`]: `usage_usec ${usec}\n`,
  });
  const { root, write } = machine({
    'proc/self/mountinfo': '30 1 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n',
    ...processFiles(10),
    ...group('etl', '10\n'),
    ...group('etl/inner', '11\n'),
    ...group('empty', ''),
  });
  const source = cgroupsUnder('/batch', { fileRoot: root });
  expect(await read(source)).toMatchObject([
    { id: '/batch/etl@h', kind: 'etl', pids: [10, 11], cpus: [0, 1, 4] },
  ]);
  write({ ...group('etl', '10\n', 5000), ...group('empty', '12\n') });
  expect((await read(source)).map(({ use }) => use?.cpu > 0)).toEqual([false, true]);
  expect(() => cgroupsUnder('/missing', { fileRoot: root })).toThrow('no cgroup is named');
});

it('measures the use, steal and waiting of each CPU', () => {
  const counters = (times) => ({
    'proc/stat': `cpu  0 0 0 0 0 0 0 0\ncpu0 ${50 * times} 0 0 ${20 * times} ${5 * times} 0 0 ${25 * times} 0 0\n`,
    'proc/schedstat': `cpu0 0 0 0 0 0 0 0 ${2e9 * times} 0\n`,
  });
  const { root, write } = machine(counters(1));
  const meter = cpuTimer(root);
  expect(meter().size).toBe(0);
  write(counters(2));
  expect(meter().get(0)).toEqual({ busy: 0.5, idle: 0.25, stolen: 0.25, queued: 2 });
});
