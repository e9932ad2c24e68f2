import { expect, it } from 'vitest';
import { TupleStore } from '../../../src/index.js';
import { fleet } from './fleet.js';

const YEAR_MS = 3.15e10;

async function setUp() {
  const store = await TupleStore.open(':memory:');
  const world = fleet({ etl: 'here', batch: 'here' });
  const start = () => world.agentOn('here', { store, dryRun: true, retentionSeconds: 90 });
  const oldest = async (workload) => (await store.readSamples(workload))[0]?.time;
  return { store, world, start, oldest };
}

it('removes its own old samples and ended workloads, and never imported ones', async () => {
  const { store, world, start, oldest } = await setUp();
  const imported = [60, 30, 10].map((days) => ({ time: world.time - days * 86_400_000, cpu: 1 }));
  await store.appendSamples('etl', imported);
  const agent = start();
  await world.run(15, agent);
  expect(await oldest('batch')).toBeDefined();
  delete world.where.batch;
  await world.run(120, agent);
  await agent.close();
  expect((await store.workloads()).map(({ name }) => name)).toEqual(['etl']);
  const samples = await store.readSamples('etl');
  expect(samples.slice(0, 3)).toEqual(imported);
  expect(world.time - samples[3].time).toBeLessThanOrEqual(90_000);
});

it.each([false, true])(
  'deletes nothing for a clock that jumps forward (across a restart: %s)',
  async (restart) => {
    const { store, world, start, oldest } = await setUp();
    let agent = start();
    await world.run(30, agent);
    const first = await oldest('etl');
    if (restart) await agent.close().then(() => (agent = start()));
    world.time += YEAR_MS;
    await world.run(30, agent);
    expect(await oldest('etl')).toBe(first);

    // Once a whole period has been recorded since, the jump is believed, so the store stays bounded.
    await world.run(150, agent);
    await agent.close();
    expect(world.time - (await oldest('etl'))).toBeLessThanOrEqual(90_000);
    expect((await store.readSamples('etl')).length).toBeGreaterThanOrEqual(30);
  },
);
