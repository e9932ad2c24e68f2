import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readText } from '../../src/system/kernel-files.js';
import { accountTree, collectProcessTree, treeMeter } from '../../src/usage/process-tree.js';
import { machine } from './machine.js';
import fc from 'fast-check';

vi.mock('../../src/system/kernel-files.js', { spy: true });

function processFiles(
  pid,
  {
    parent = 1,
    name = 'job',
    state = 'S',
    own = 0,
    reaped = 0,
    start = 5,
    io = 0,
    wait = 0,
    threads = 1,
    pages = 10,
  } = {},
) {
  return {
    [`proc/${pid}/stat`]: `${pid} (${name}) ${state} ${parent} 1 1 0 -1 0 0 0 0 0 ${own} 0 ${reaped} 0 20 0 ${threads} 0 ${start} 0 ${pages} 0\n`,
    [`proc/${pid}/io`]:
      io === null
        ? undefined
        : `rchar: 777\nread_bytes: ${io}\nwrite_bytes: ${io}\ncancelled_write_bytes: 9\n`,
    [`proc/${pid}/schedstat`]: `${own + start} ${wait * 1e9} ${1 + reaped + io + threads + Number(state === 'Z')}\n`,
  };
}

/** Meters the tree of process 10. A step maps PIDs to their new state, or to null when they are gone. */
function metered(processes, extra = {}) {
  const filesOf = (all) =>
    Object.assign(
      {},
      ...Object.entries(all).map(([pid, each]) =>
        each ? processFiles(pid, each) : { [`proc/${pid}`]: undefined },
      ),
    );
  const { root, write } = machine();
  write({ ...filesOf(processes), ...extra });
  const meter = treeMeter(10, root);
  const step = (changes, files = {}) => (write({ ...filesOf(changes), ...files }), meter());
  return Object.assign(step, { change: (changes) => write(filesOf(changes)) });
}

describe('on fixtures', () => {
  it('sums the descendants only, whatever their names', () => {
    const odd = { parent: 10, name: 'a) R 1 (\n' };
    const step = metered({ 10: { own: 500 }, 11: odd, 12: {} });
    const used = step({
      10: { own: 600, wait: 1 },
      11: { ...odd, own: 50, io: 100 },
      12: { own: 900 },
      13: { parent: 11, own: 50, wait: 2 },
    });
    expect(used).toEqual({ cpu: 2, io: 200, memory: 30 * 4096, waiting: 3 });
  });

  it('counts the memory that forked workers share once', () => {
    const pids = [10, 11, 12, 13];
    const shared = pids.flatMap((pid) => [
      [
        `proc/${pid}/smaps_rollup`,
        'Rss: 4400 kB\nPss: 1100 kB\nPss_Anon: 900 kB\nPss_File: 100 kB\nPss_Shmem: 100 kB\n',
      ],
      [`proc/${pid}/status`, 'RssFile:\t400 kB\n'],
    ]);
    const step = metered(
      Object.fromEntries(pids.map((pid) => [pid, { parent: pid > 10 ? 10 : 1, pages: 1100 }])),
    );
    expect(step({}, Object.fromEntries(shared)).memory).toBe(4400 * 1024);
  });

  it('counts a reaped child once, seen or not', () => {
    const step = metered({ 10: {}, 11: { parent: 10, own: 100, io: 10 } });
    expect(step({ 10: { reaped: 150, io: 15 }, 11: null })).toMatchObject({
      cpu: 0.5,
      io: 10,
      waiting: undefined,
    });
    expect(step({ 10: { reaped: 250, io: 20 } })).toMatchObject({ cpu: 1, io: 10 });
  });

  it('counts a child once that is reaped in the middle of a reading', async () => {
    const step = metered({ 10: {}, 11: { parent: 10, own: 100 } });
    const { readText: read } = await vi.importActual('../../src/system/kernel-files.js');
    onTestFinished(() => readText.mockReset());
    readText.mockImplementation((path) => {
      if (path.endsWith('/11/schedstat')) step.change({ 10: { reaped: 125 }, 11: null });
      return read(path);
    });
    expect([step({}).cpu, step({}).cpu]).toEqual([0.25, 0]);
  });

  it('takes nothing off for a child that was not waited for', () => {
    const step = metered({ 10: {}, 11: { parent: 10, own: 100, io: 10 } });
    expect(step({ 10: { own: 200, io: 50 }, 11: null })).toMatchObject({ cpu: 2, io: 100 });
  });

  it('follows an orphan, and ends with the last process', () => {
    const step = metered({ 10: {}, 11: { parent: 10 } });
    expect(step({ 10: null, 11: { own: 100 } }).cpu).toBe(1);
    expect(step({ 11: { own: 100, state: 'Z', threads: 2 } }).cpu).toBe(0);
    expect(step({ 11: { own: 100, state: 'Z' } })).toBeUndefined();
  });

  it('tells reused PIDs apart', () => {
    const step = metered({ 10: {}, 11: { parent: 10 }, 12: {} }, { 'proc/loadavg': '0 0 0 1/9 900\n' });
    const changes = { 11: { start: 70, own: 900 }, 12: { start: 70, parent: 10, own: 100 } };
    expect(step(changes, { 'proc/loadavg': '0 0 0 1/9 12\n' }).cpu).toBe(1);
    expect(step({ 10: { start: 80 }, 12: null })).toBeUndefined();
  });

  it('leaves out what is unreadable or was reset', () => {
    const step = metered({ 10: { own: 100 }, 11: { parent: 10, io: null } });
    expect(step({ 10: { own: 200 } })).toMatchObject({ cpu: 1, io: undefined });
    expect(step({ 10: { own: 3, io: 500 }, 11: null })).toMatchObject({ io: undefined });
    expect(step({ 10: { own: 1, io: 600 } })).toEqual({ io: 200, memory: 40_960 });
    expect(step({ 10: { own: 1, io: 600 } }, { 'proc/10/schedstat': '0 0 0\n' }).waiting).toBeUndefined();
  });

  it("counts a zombie's unreadable traffic when it is reaped", () => {
    const step = metered({ 10: {}, 11: { parent: 10, io: 10 } });
    expect(step({ 11: { parent: 10, state: 'Z', pages: 0, io: null } }).io).toBe(0);
    expect(step({ 10: { io: 30 }, 11: null }).io).toBe(40);
  });

  it('notices, within ten samples, that the memory of a sleeping child was reclaimed', () => {
    const step = metered({ 10: {}, 11: { parent: 10, pages: 90 } });
    const pages = Array.from({ length: 10 }, () => step({ 11: { parent: 10, pages: 5 } }).memory / 4096);
    expect([pages[0], pages[9]]).toEqual([100, 15]);
  });

  it("sums every thread's waiting", () => {
    const step = metered({ 10: { wait: 5 } });
    const threads = {
      'proc/10/task/10/schedstat': '1 6000000000 1',
      'proc/10/task/14/schedstat': '1 2000000000 1',
    };
    expect(step({ 10: { threads: 2 } }, threads).waiting).toBe(3);
  });

  it('says what is wrong', async () => {
    expect(() => collectProcessTree(0)).toThrow(/pid must be/);
    expect(() => collectProcessTree(1, { stepSeconds: 0 })).toThrow(/stepSeconds/);
    await expect(
      collectProcessTree(7, { fileRoot: machine(processFiles(1)).root }).next(),
    ).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await expect(collectProcessTree(7, { fileRoot: machine().root }).next()).rejects.toMatchObject({
      code: 'UNSUPPORTED',
    });
  });
});

it('accounts for exactly the work done, however processes fork and are reaped', () => {
  const action = fc.tuple(fc.constantFrom('fork', 'fork', 'work', 'work', 'reap'), fc.nat(), fc.nat(50));
  fc.assert(
    fc.property(fc.array(fc.array(action, { maxLength: 20 }), { minLength: 3 }), (steps) => {
      const born = (pid, parent, startTicks) => [
        pid,
        { pid, parent, startTicks, ownTicks: 0, reapedTicks: 0, ioBytes: 0 },
      ];
      const live = new Map([born(1, 0, 0)]);
      let clock = 0;
      for (const actions of steps) {
        const before = structuredClone(live);
        let work = 0;
        for (const [kind, pick, amount] of actions) {
          const member = [...live.values()][pick % live.size];
          if (kind === 'fork' && !live.has(2 + (amount % 9)))
            live.set(...born(2 + (amount % 9), member.pid, ++clock));
          if (kind === 'work')
            [member.ownTicks, member.ioBytes, work] = [
              member.ownTicks + amount,
              member.ioBytes + 3 * amount,
              work + amount,
            ];
          if (
            kind !== 'reap' ||
            member.pid === 1 ||
            [...live.values()].some(({ parent }) => parent === member.pid)
          )
            continue;
          live.get(member.parent).reapedTicks += member.ownTicks + member.reapedTicks;
          live.get(member.parent).ioBytes += member.ioBytes;
          live.delete(member.pid);
        }
        const { ownTicks, reapedTicks, ioBytes } = accountTree(before, live);
        expect([ownTicks + reapedTicks, ioBytes]).toEqual([work, 3 * work]);
      }
    }),
  );
});

it.runIf(process.platform === 'linux')(
  "agrees with a real shell's own account of its short-lived children",
  async () => {
    const work = `sh -c 'i=0; while [ $i -lt 15000 ]; do i=$((i+1)); done'`;
    const shell = spawn('sh', [
      '-c',
      `read go; for n in 1 2 3 4 5 6 7 8; do ${work} & ${work}; wait; done; times; read stop`,
    ]);
    onTestFinished(() => shell.kill());
    const meter = treeMeter(shell.pid, '/');
    let seconds = 0;
    const timer = setInterval(() => (seconds += meter().cpu), 15);
    shell.stdin.write('\n');
    let report = '';
    while (report.split('\n').length < 3) report += await once(shell.stdout, 'data');
    clearInterval(timer);
    const reported = [...report.matchAll(/m([\d.]+)s/g)].reduce((total, [, part]) => total + Number(part), 0);
    expect(reported).toBeGreaterThan(0.05);
    expect(Math.abs(seconds + meter().cpu - reported)).toBeLessThan(0.05);
  },
);
