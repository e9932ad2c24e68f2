import fc from 'fast-check';
import { expect, test } from 'vitest';
import { schedulerExtender } from '../../../src/adapters/kubernetes/index.js';
import { Scheduler } from '../../../src/schedule/index.js';
import { ask, serve } from '../../support/http.js';

const Pod = {
  metadata: { name: 'new', namespace: 'shop', labels: { app: 'encoder' } },
  spec: { containers: [{ resources: { requests: { cpu: '100m' } } }] },
};
const NodeNames = ['busy', 'soon', 'quiet', 'unheard-of'];

/** Encoders want 2 cores. One runs on `busy`, and the workload on `soon` is about to want 4. */
async function extender(options) {
  const scheduler = new Scheduler({ now: () => 0 });
  for (const id of ['busy', 'soon', 'quiet']) scheduler.setHost({ id, capacity: { cpu: 2 } });
  scheduler.setWorkload({ id: 'shop/old', kind: 'shop/encoder', host: 'busy' });
  scheduler.report('shop/old', { time: 0, demand: { cpu: 2 } });
  scheduler.setWorkload({ id: 'shop/report', host: 'soon' });
  scheduler.report('shop/report', {
    time: 0,
    demand: { cpu: 0 },
    ahead: [{ aheadSeconds: 20, demand: { cpu: 4 } }],
  });
  return `${await serve(schedulerExtender(scheduler, options))}/under/any/prefix`;
}

test('nodes with a present or forecast clash are filtered out and score lowest', async () => {
  const url = await extender();
  expect((await ask(`${url}/filter`, { Pod, Nodes: null, NodeNames })).json).toEqual({
    NodeNames: ['quiet', 'unheard-of'],
    FailedNodes: { busy: expect.stringContaining('0.50'), soon: expect.any(String) },
  });
  const { json } = await ask(`${url}/prioritize`, { Pod, NodeNames });
  expect(json.map(({ Host }) => Host)).toEqual(NodeNames);
  const [busy, soon, quiet, unknown] = json.map(({ Score }) => Score);
  expect([quiet, unknown]).toEqual([10, 5]);
  expect(Math.max(busy, soon)).toBeLessThan(unknown);
});

test('whole nodes are answered with whole nodes', async () => {
  const items = NodeNames.map((name) => ({ metadata: { name }, status: { capacity: { cpu: '2' } } }));
  const { json } = await ask(`${await extender()}/filter`, { Pod, Nodes: { items }, NodeNames: null });
  expect(json.Nodes.items).toEqual(items.slice(2));
});

test('a pod that would suffer anywhere keeps all its nodes', async () => {
  const { json } = await ask(`${await extender()}/filter`, { Pod, NodeNames: ['busy', 'soon'] });
  expect(json).toEqual({ NodeNames: ['busy', 'soon'], FailedNodes: {} });
});

test('with no data every node passes and scores the same', async () => {
  const url = await serve(schedulerExtender(new Scheduler({ now: () => 0 })));
  const request = { Pod: { metadata: { name: 'bare' } }, NodeNames: ['a', '__proto__'] };
  expect((await ask(`${url}/filter`, request)).json).toEqual({
    NodeNames: request.NodeNames,
    FailedNodes: {},
  });
  expect((await ask(`${url}/prioritize`, request)).json).toMatchObject([{ Score: 5 }, { Score: 5 }]);
});

test('malformed requests get a 4xx that names the field', async () => {
  const url = await extender();
  expect(await ask(`${url}/bind`, { Pod, NodeNames })).toMatchObject({ status: 404 });
  expect(await ask(`${url}/filter`, { Pod })).toMatchObject({ status: 400 });
  expect(await ask(`${url}/filter`, { Pod, NodeNames: [1] })).toEqual({
    status: 400,
    json: { error: 'NodeNames.0 is missing or malformed' },
  });
});

test('no JSON in any field makes it fail', async () => {
  const url = await extender();
  const paths = ['', 'Pod', 'NodeNames', 'Nodes', 'Pod.metadata', 'Pod.spec'].concat(
    ['name', 'namespace', 'labels', 'labels.app', 'annotations', 'ownerReferences'].map(
      (key) => `Pod.metadata.${key}`,
    ),
    ['containers', 'containers.0', 'containers.0.resources', 'containers.0.resources.requests.cpu'].map(
      (key) => `Pod.spec.${key}`,
    ),
    ['initContainers', 'overhead', 'resources', 'volumes', 'priority'].map((key) => `Pod.spec.${key}`),
  );
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...paths), fc.jsonValue({ maxDepth: 2 }), async (path, value) => {
      const holder = { body: structuredClone({ Pod, NodeNames }) };
      const keys = ['body', ...path.split('.').filter(Boolean)];
      keys.slice(0, -1).reduce((parent, key) => parent[key], holder)[keys.at(-1)] = value;
      expect([200, 400]).toContain((await ask(`${url}/filter`, JSON.stringify(holder.body))).status);
    }),
    { numRuns: 300 },
  );
});

test('5,000 nodes are answered, by name or whole', async () => {
  const url = await extender();
  const names = Array.from({ length: 5000 }, (_, index) => `node-${index}`.padEnd(253, 'x'));
  expect((await ask(`${url}/filter`, { Pod, NodeNames: names })).json.NodeNames).toHaveLength(5000);
  const items = names.map((name) => ({ metadata: { name }, status: { images: Array(300).fill(0) } }));
  expect((await ask(`${url}/filter`, { Pod, Nodes: { items } })).json.Nodes.items).toHaveLength(5000);
});

test.each([
  ['20000 entries', `[${'{},'.repeat(1e7)}{}]`],
  ['1600000 values', `[${`[${'{},'.repeat(1000)}{}],`.repeat(1000)}{}]`],
  [
    '30000 different keys',
    JSON.stringify(Array.from({ length: 16_000 }, (_, at) => ({ [`a${at}`]: 0, [`b${at}`]: 0 }))),
  ],
  ['64 deep', '['.repeat(1e6)],
])('a body under the byte limit is refused past %s', async (limit, items) => {
  expect(await ask(`${await extender()}/filter`, `{"Nodes":{"items":${items}}}`)).toEqual({
    status: 413,
    json: { error: expect.stringContaining(limit) },
  });
});
