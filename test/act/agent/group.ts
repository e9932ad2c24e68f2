import { expect, it } from 'vitest';
import { ForerunError } from '../../../src/index.js';
import { endless, fleet, statusesOf } from './fleet.js';

/** What agents that share a store must do. `newStore` gives a function that opens one and the same empty store. */
export function groupContract(newStore) {
  async function pair(where = { vm: 'b' }, strangers = { b: 3 }) {
    const open = await newStore();
    const world = fleet(where, strangers);
    const start = async (host, options = {}) => world.agentOn(host, { store: await open(), ...options });
    return { world, start, store: await open(), a: await start('a'), b: await start('b') };
  }

  it('has one agent decide, and the one with the workload move it', async () => {
    const { world, store, a, b } = await pair();
    const steps = await world.run(60, a, b);
    expect(steps.map(({ deciding }) => deciding)).toEqual(steps.map((_, index) => index % 2 === 0));
    expect(world.moves).toMatchObject([{ workload: 'vm', from: 'b', to: 'a', by: 'b' }]);
    expect(statusesOf(steps)).toEqual(['started', 'moved']);
    await Promise.all([a.close(), b.close()]);
    expect(await store.readEvents('vm')).toContainEqual(
      expect.objectContaining({ type: 'move', from: 'b', to: 'a' }),
    );
    expect((await store.readSamples('vm')).length).toBeGreaterThanOrEqual(19);
    expect(world.warnings).toEqual([]);
  });

  it('keeps a workload off the host it left, after every agent has restarted', async () => {
    const { world, start, a, b } = await pair();
    await world.run(45, a, b);
    await Promise.all([a.close(), b.close()]);
    Object.assign(world.strangers, { a: 3, b: 0 });
    const restarted = [await start('b'), await start('a')];
    const steps = await world.run(120, ...restarted);
    expect(steps[0].deciding).toBe(true);
    expect(world.moves).toHaveLength(1);
    world.time += 900_000;
    await world.run(60, ...restarted);
    expect(world.moves).toHaveLength(2);
  });

  it('hands a move under way to the next decider', async () => {
    const { world, a, b } = await pair();
    let land;
    world.onMove = () => new Promise((resolve) => (land = resolve));
    await world.run(45, a, b);
    await a.close();
    expect((await world.run(6, b)).at(-1)).toMatchObject({
      deciding: true,
      decisions: [{ cause: 'moving' }],
    });
    world.where.vm = 'a';
    land();
    expect(statusesOf(await world.run(9, b))).toEqual(['moved']);
    expect(world.moves).toHaveLength(1);
  });

  it.each([
    ['a', 'moved'],
    ['b', 'failed'],
  ])(
    'does not repeat a move that its agent was making when it died: on %s it has %s',
    async (host, status) => {
      const { world, start, a, b } = await pair();
      world.onMove = endless;
      await world.run(45, a, b);
      const successor = await start('b');
      expect(statusesOf(await world.run(60, a, successor))).toEqual([]);
      world.where.vm = host;
      world.time += 900_000;
      expect(statusesOf(await world.run(9, a, successor))).toEqual([status]);
      expect(world.moves).toHaveLength(1);
    },
  );

  it('takes the default for a staleSeconds of null, as JSON settings may give it', async () => {
    const { world, start } = await pair();
    const options = { scheduler: { staleSeconds: null }, now: () => world.time++ };
    await world.run(60, await start('a', options), await start('b', options));
    expect(world.moves).toHaveLength(1);
  });

  it('backs off after a refusal, and says why', async () => {
    const { world, a, b } = await pair();
    world.onMove = async () => Promise.reject(new ForerunError('MOVE_REFUSED', 'it is locked'));
    const moves = (await world.run(48, a, b)).flatMap((step) => step.moves);
    expect(moves).toMatchObject([{ status: 'started' }, { status: 'refused', error: 'it is locked' }]);
  });

  it('sends nothing to the host of a silent agent', async () => {
    const { world, a, b } = await pair({ vm: 'a' }, {});
    await world.run(6, a, b);
    await world.run(63, a);
    world.strangers.a = 3;
    expect((await world.run(60, a)).at(-1).decisions).toMatchObject([{ cause: 'no-destination' }]);
  });

  it.each([
    ['from', 'b'],
    ['to', 'a'],
  ])('moves nothing %s the host of an agent that has stopped', async (_way, host) => {
    const { world, a, b } = await pair();
    await world.run(6, a, b);
    const [stopped, left] = host === 'a' ? [a, b] : [b, a];
    await stopped.close();
    expect(statusesOf(await world.run(54, left))).toEqual([]);
  });

  it('never moves the workloads of a dry run, which does not hold up the others', async () => {
    const { world, start, a } = await pair();
    const steps = await world.run(45, await start('b', { dryRun: true }), a);
    expect(steps.slice(-2)).toMatchObject([
      { moves: [{ status: 'dry-run', to: 'a' }] },
      { deciding: true, moves: [] },
    ]);
    expect(world.moves).toEqual([]);
  });

  it('goes on moving beside a dry run on the same host', async () => {
    const { world, start, a, b } = await pair();
    const steps = await world.run(60, a, b, await start('b', { dryRun: true }));
    expect(world.moves).toMatchObject([{ workload: 'vm', from: 'b', to: 'a', by: 'b' }]);
    expect(statusesOf(steps).filter((status) => status !== 'dry-run')).toEqual(['started', 'moved']);
  });

  it('forgets what a dry run saw once a real agent has replaced it', async () => {
    const { world, start, a } = await pair({ vm: 'b', gone: 'b' });
    const trial = await start('b', { dryRun: true });
    await world.run(9, a, trial);
    await trial.close();
    delete world.where.gone;
    world.time += 90_000;
    await world.run(60, a, await start('b'));
    expect(world.moves).toMatchObject([{ workload: 'vm', to: 'a' }]);
  });

  it('trains from nothing, and finds its models again after a restart', async () => {
    const { world, start } = await pair();
    const sources = [
      {
        read: async () => [
          { id: `run ${runs}`, kind: 'etl', use: { cpu: (world.time / 3000) % 10 < 5 ? 1 : 0 } },
        ],
      },
    ];
    const options = { sources, forecasts: { horizons: [3], pool: (task) => task.runHere() } };
    let runs = 1;
    const first = await start('c', options);
    const steps = await world.run(3 * 170, first);
    expect(steps[0].workloads[0].source).toBe('moving-average');
    await first.settled();
    await first.close();
    runs++;
    expect((await (await start('c', options)).step()).workloads).toMatchObject([
      { id: 'run 2', source: 'own' },
    ]);
  });
}
