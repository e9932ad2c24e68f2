import { spawn } from 'node:child_process';
import { describe, expect, it, onTestFinished } from 'vitest';
import { allowedCpus } from '../../../src/act/cpu-sets.js';
import { Agent, Forerun, processTrees, TupleStore } from '../../../src/index.js';
import { cpusAt } from '../../../src/system/kernel-files.js';
import { fleet, statusesOf } from './fleet.js';
import { groupContract } from './group.js';

describe('agents that share a store', () =>
  groupContract(async () => {
    const store = await TupleStore.open(':memory:');
    return async () => store;
  }));

/** One agent with the hosts `left` and `right`, whose workload waits while it is on the left. */
function crowded(workload = {}, options = {}) {
  const world = fleet({ job: 'left' });
  const read = async () => {
    const cpu = world.where.job === 'left' ? 0.25 : 1;
    return [{ id: 'job', host: world.where.job, use: { cpu, waiting: 1 - cpu }, ...workload }];
  };
  const hosts = { read: async () => ['left', 'right'].map((id) => ({ id, capacity: { cpu: 1 } })) };
  return { world, read, agent: world.agentOn('here', { hosts, sources: [{ read }], ...options }) };
}

describe('one agent', () => {
  it('only says what it would do, by default', async () => {
    const { world, agent } = crowded({}, { dryRun: undefined });
    expect((await world.run(60, agent)).at(-1)).toMatchObject({
      hosts: [{ unregistered: { cpu: 3 } }, { unregistered: {} }],
      moves: [{ status: 'dry-run', workload: 'job', to: 'right' }],
    });
    expect(world.moves).toEqual([]);
    expect(agent.metrics()).toContain('forerun_agent_moves_advised 1\n');
  });

  it('moves once, with no store and no model', async () => {
    const { world, agent } = crowded();
    expect(statusesOf(await world.run(3000, agent))).toEqual(['started', 'moved']);
    expect(agent.metrics()).toContain('forerun_agent_moves_total{status="moved"} 1\n');
  });

  it('calls a move that lands on the host it left a failure, and tries again only a few times a day', async () => {
    const { world, agent } = crowded({}, { stepSeconds: 30 });
    world.onMove = async ({ from }) => ({ host: from });
    const steps = [];
    for (const end = world.time + 86_400_000; world.time < end; world.time += 57_000)
      steps.push(...(await world.run(3, agent)));
    expect(new Set(statusesOf(steps))).toEqual(new Set(['started', 'failed']));
    expect(world.moves.length).toBeLessThanOrEqual(7);
  });

  it('carries on once a clock that jumped forward is put right', async () => {
    const { world, agent } = crowded();
    world.time += 3e10;
    await world.run(6, agent);
    world.time -= 3e10;
    const steps = await world.run(60, agent);
    expect([steps.at(-1).time, statusesOf(steps)]).toEqual([world.time, ['started', 'moved']]);
  });

  it('keeps the cooldown of a workload that drops out of sight', async () => {
    let hidden = false;
    const { world, read, agent } = crowded({}, { sources: [{ read: async () => (hidden ? [] : read()) }] });
    await world.run(45, agent);
    hidden = true;
    await world.run(9, agent);
    hidden = false;
    expect((await world.run(3, agent))[0].decisions).toMatchObject([{ cause: 'cooldown' }]);
  });

  it('escapes names in its metrics, and leaves out what is unknown', async () => {
    const { world, agent } = crowded({ id: 'a"\\\n' });
    await world.run(3, agent);
    expect(agent.metrics()).toContain(
      'forerun_agent_workload_cpu_cores{workload="a\\"\\\\\\n",host="left"} 0.25\n',
    );
    expect(agent.metrics()).not.toMatch(/^forerun_agent_workload_memory/m);
  });

  it('warns of a source that fails or answers nonsense, and moves nothing on what it last said', async () => {
    let answer;
    const { world, read, agent } = crowded({}, { sources: [{ read: () => (answer ?? read)() }] });
    await world.run(9, agent);
    answer = async () => Promise.reject(new Error('daemon down'));
    await world.run(3, agent);
    answer = async () => [{ id: 'job', use: { cpu: -1 } }];
    expect((await world.run(60, agent)).at(-1).workloads).toMatchObject([{ id: 'job' }]);
    expect(world.warnings.slice(0, 2).map(String)).toEqual([
      expect.stringContaining('daemon down'),
      expect.stringContaining('use.cpu'),
    ]);
    expect(world.moves).toEqual([]);
  });

  it('moves nothing whose source has mistyped pinned', async () => {
    const { world, agent } = crowded({ pined: true });
    await world.run(60, agent);
    expect([world.moves, String(world.warnings[0])]).toEqual([[], expect.stringContaining('mean pinned')]);
  });

  it('goes on sampling without its store, and moves nothing', async () => {
    const store = await TupleStore.open(':memory:');
    const { world, agent } = crowded({}, { store });
    await world.run(6, agent);
    await store.close();
    expect((await world.run(60, agent)).at(-1)).toMatchObject({
      deciding: false,
      workloads: [{ sample: { cpu: 0.25 } }],
    });
    expect(world.moves).toEqual([]);
    expect(world.warnings[0].code).toBe('STORE_CLOSED');
  });

  it('keeps off a host whose published probe readings have slowed', async () => {
    const store = await TupleStore.open(':memory:');
    const { world, agent } = crowded({}, { store });
    for (const cpu of [1, 1, 1, 1, 1, 1, 1, 1].map((each, index) => (index < 3 ? each : 5))) {
      await store.learning.writeReading({ host: 'right', time: world.time, seconds: 1, probe: { cpu } });
      await world.run(3, agent);
    }
    expect((await world.run(30, agent)).at(-1).decisions).toMatchObject([{ cause: 'suffers-anywhere' }]);
  });

  it('runs until it is aborted or closed', async () => {
    const controller = new AbortController();
    const { agent } = crowded({}, { stepSeconds: 0.01 });
    let steps = 0;
    const onStep = () => ++steps === 3 && controller.abort(new Error('enough'));
    await expect(agent.run({ signal: controller.signal, onStep })).rejects.toThrow('enough');
    await expect(agent.step()).rejects.toThrow('closed');
    const other = crowded({}, { stepSeconds: 1000 }).agent;
    await other.run({ onStep: () => void setTimeout(() => other.close(), 1) });
    expect(steps).toBe(3);
  });

  it.each([
    [{ dryRun: false, sources: [] }, 'mover'],
    [{ dryRun: false, cpuSets: { a: [0] } }, 'what may be moved'],
    [{ cpuSets: { a: [0], b: [0, 1] } }, 'no CPU in two'],
    [{ sources: [{}] }, 'a read method'],
    [{ store: 'postgres://user:secret@host' }, "got 'string'"],
    [{ stepSeconds: 0 }, 'stepSeconds'],
    [{ scheduler: { cooldownSeconds: -1 } }, 'cooldownSeconds'],
    [{ forecasts: { horizons: [0] } }, 'horizon'],
  ])('refuses %j', (options, message) => expect(() => new Agent(options)).toThrow(message));
});

describe.runIf(process.platform === 'linux')('with real processes', () => {
  it.each([
    [20, []],
    [2000, ['started', 'moved']],
  ])('knows when a launched job of %i s will end', async (seconds, statuses) => {
    const store = await TupleStore.open(':memory:');
    for (let run = 0; run < 20; run++) await store.append('etl', { seconds, time: run });
    const forerun = await Forerun.open({ store, host: 'here', probe: false });
    const stop = new AbortController();
    const job = forerun.runCommand('etl', ['sleep', '60'], { signal: stop.signal }).catch(() => undefined);
    onTestFinished(() => (stop.abort(), job.then(() => forerun.close())));
    await expect.poll(async () => (await forerun.running())[0]?.pid, { timeout: 10_000 }).toBeDefined();
    // A move takes longer than the short job has left.
    const { world, agent } = crowded(
      { pid: (await forerun.running())[0].pid },
      { store, scheduler: { moveSeconds: 30 } },
    );
    expect(statusesOf(await world.run(90, agent))).toEqual(statuses);
  });

  it.runIf(process.platform === 'linux' && allowedCpus().length > 1)(
    'pins a waiting process to another CPU set',
    async () => {
      const [one, other] = allowedCpus();
      const child = spawn('taskset', ['-c', String(one), 'sleep', '60']);
      onTestFinished(() => void child.kill());
      await expect.poll(() => cpusAt(`/proc/${child.pid}`)).toEqual([one]);
      const real = processTrees({ pids: [child.pid] });
      // Whatever else runs on this machine, the process seems to lose more where it is.
      const read = async (options) =>
        (await real.read(options)).map((found) => ({ ...found, use: { cpu: 0.01, waiting: 0.99 } }));
      const world = fleet({});
      const agent = world.agentOn('here', {
        hosts: undefined,
        mover: undefined,
        sources: [
          { read },
          { read: async () => [{ id: 'rival', cpus: [one], pinned: true, use: { cpu: 0.99, waiting: 30 } }] },
        ],
        cpuSets: { one: [one], other: [other] },
      });
      await expect
        .poll(async () => statusesOf(await world.run(3, agent)), { interval: 30, timeout: 20_000 })
        .toEqual(['moved']);
      expect(cpusAt(`/proc/${child.pid}`)).toEqual([other]);
    },
  );
});
