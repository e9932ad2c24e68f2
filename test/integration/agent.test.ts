import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { TupleStore } from '../../src/index.js';
import { fleet, statusesOf } from '../act/agent/fleet.js';
import { groupContract } from '../act/agent/group.js';
import { startPostgres } from './servers/postgres.js';

let server;
beforeAll(async () => void (server = await startPostgres()), 120_000);
afterAll(() => server?.stop());

/** Each agent has a connection of its own. */
async function newStore() {
  const address = server.newAddress();
  return async () => {
    const store = await TupleStore.open(address, { timeoutSeconds: 5 });
    onTestFinished(() => store.close());
    return store;
  };
}

describe('agents on PostgreSQL', () => {
  groupContract(newStore);

  it('takes over from a decider that stops dead, which then finds that it no longer decides', async () => {
    const open = await newStore();
    const world = fleet({ vm: 'b' }, { b: 3 });
    let land;
    world.onMove = () => new Promise((resolve) => (land = resolve));
    // The lease is five steps of real time.
    const [a, b] = [
      world.agentOn('a', { store: await open(), stepSeconds: 1 }),
      world.agentOn('b', { store: await open() }),
    ];
    await world.run(45, a, b);
    expect(world.moves).toHaveLength(1);
    while (!(await b.step()).deciding) await sleep(200);
    world.where.vm = 'a';
    land();
    Object.assign(world.strangers, { a: 3, b: 0 });
    const steps = await world.run(90, a, b);
    expect(statusesOf(steps)).toEqual(['moved']);
    expect(steps.filter(({ deciding }) => deciding)).toHaveLength(steps.length / 2);

    await b.close();
    expect((await world.run(3, a))[0]).toMatchObject({ deciding: true, decisions: [{ cause: 'cooldown' }] });
    expect(world.moves).toHaveLength(1);
  });

  it('carries on after the server has crashed', async () => {
    const open = await newStore();
    const world = fleet({ vm: 'b' }, { b: 3 });
    const [a, b] = [world.agentOn('a', { store: await open() }), world.agentOn('b', { store: await open() })];
    await world.run(6, a, b);
    await server.crash();
    expect(await world.run(3, b)).toMatchObject([
      { deciding: false, workloads: [{ sample: { cpu: 0.25 } }] },
    ]);
    await server.start();
    expect(statusesOf(await world.run(60, a, b))).toEqual(['started', 'moved']);
  });
});
