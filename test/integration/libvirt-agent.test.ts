import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { allowedCpus } from '../../src/act/cpu-sets.js';
import { libvirtDomains, LiveMigrationMover, VcpuPinMover } from '../../src/adapters/libvirt/index.js';
import { Agent, TupleStore } from '../../src/index.js';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';
import { eventually } from './examples.js';
import { startLibvirt, TUNNELLED } from './servers/libvirt.js';

let a, b;
beforeAll(async () => {
  a = await startLibvirt();
  b = await startLibvirt();
});
afterEach(() => Promise.all([a.clear(), b.clear()]));
afterAll(() => Promise.all([a?.stop(), b?.stop()]));

/** Hosts are described rather than measured, so that the rest of the machine's load decides nothing. */
const CORES = { crowded: 0.1, roomy: 16 };
const hostsOf = (...ids) => ({ read: async () => ids.map((id) => ({ id, capacity: { cpu: CORES[id] } })) });

function agentOf(options) {
  const scheduler = { moveSeconds: 1, moveCostSeconds: 0.1, staleSeconds: 600 };
  const agent = new Agent({ dryRun: false, forecasts: false, stepSeconds: 1, scheduler, ...options });
  onTestFinished(() => agent.close());
  return agent;
}

/** Steps the agents in turn until a move has ended, and gives the news of it. */
async function untilMoved(...agents) {
  const ended = [];
  await eventually(async () => {
    for (const agent of agents)
      ended.push(...(await agent.step()).moves.filter(({ status }) => status !== 'started'));
    expect(ended).not.toEqual([]);
  });
  return ended;
}

test('two agents migrate a starved domain between their daemons, and record it', async () => {
  const store = await TupleStore.open(`${scratchFolder()}/store.db`);
  onTestFinished(() => store.close());
  const uris = { roomy: b.uri, crowded: a.uri };
  const mover = new LiveMigrationMover({ hosts: uris, flags: TUNNELLED });
  const agents = Object.entries(uris).map(([host, uri]) =>
    agentOf({ host, store, mover, hosts: hostsOf(host), sources: [libvirtDomains({ uri })] }),
  );
  await a.boot('db', 'busy');

  expect(await untilMoved(...agents)).toMatchObject([
    { status: 'moved', workload: 'db', from: 'crowded', to: 'roomy' },
  ]);
  expect([await a.virsh('list', '--all'), await b.virsh('domstate', 'db')]).toEqual(['', 'running']);
  await eventually(async () =>
    expect((await agents[0].step()).workloads).toMatchObject([
      { id: 'db', host: 'roomy', sample: { cpu: expect.any(Number) } },
    ]),
  );
  expect(await store.readEvents('db')).toContainEqual(expect.objectContaining({ type: 'move', to: 'roomy' }));
});

test('the command finds a domain in the CPU set to which it is pinned, and samples it', async () => {
  const [cpu] = allowedCpus();
  await a.boot('db', 'idle');
  await new VcpuPinMover({ uri: a.uri, hosts: { left: [cpu] } }).move({
    workload: 'db',
    from: '',
    to: 'left',
  });
  const flags = ['--libvirt', a.uri, '--cpu-set', `left=${cpu}`, '--step', '200ms', '--count', '2', '--json'];
  const { stdout } = await cli(['agent', ...flags, '--store', `${scratchFolder()}/store.db`]);
  expect(JSON.parse(stdout.split('\n').at(-1)).workloads).toMatchObject([
    { id: 'db', host: 'left', sample: { cpu: expect.any(Number), memory: expect.any(Number) } },
  ]);
});
