import { inspect } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { EvictionMover, KubernetesCluster } from '../../../src/adapters/kubernetes/index.js';
import { Rebalancer, Scheduler } from '../../../src/index.js';
import { scratchFolder } from '../../support/folders.js';
import { failureOf, serve } from '../../support/http.js';

const node = (name) => ({ metadata: { name }, status: { allocatable: { cpu: '2' } } });
const pod = (name, nodeName) => ({ metadata: { name, namespace: 'n', uid: name }, spec: { nodeName } });
const soon = (check) => vi.waitFor(check, { timeout: 20_000 });

/** An API server that lists one item a page, for what a real one does too rarely to be tested. */
async function connect(items, options) {
  const api = { items, watches: {}, warnings: [] };
  const server = await serve((request, response) => {
    const { pathname, searchParams } = new URL(request.url, server);
    const kind = pathname.split('/').at(-1);
    if (kind === 'eviction') return void (api.eviction = response);
    if (api.down) return response.writeHead(500).end();
    if (searchParams.has('watch')) return (api.watches[kind] = response).flushHeaders();
    const next = Number(searchParams.get('continue')) + 1;
    const metadata = { resourceVersion: '1', continue: next < api.items[kind].length ? String(next) : '' };
    response.end(JSON.stringify({ metadata, items: api.items[kind].slice(next - 1, next) }));
  });
  const kubeconfig = { getCurrentCluster: () => ({ server }), applyToHTTPSOptions: async () => undefined };
  const scheduler = new Scheduler({ now: () => 0 });
  const onWarning = (warning) => api.warnings.push(warning.message);
  const cluster = await KubernetesCluster.connect({ scheduler, kubeconfig, onWarning, ...options });
  onTestFinished(() => cluster.close());
  await soon(() => expect(Object.keys(api.watches)).toHaveLength(2));
  const emit = (kind, type, object) => api.watches[kind].write(`${JSON.stringify({ type, object })}\n`);
  return { api, cluster, scheduler, emit };
}

test('a pod seen before its node is placed once the node is', async () => {
  const { scheduler, emit } = await connect({
    nodes: [node('a')],
    pods: [pod('p', 'a'), pod('q', 'b'), pod('r')],
  });
  expect(scheduler.workloads()).toEqual(['n/p']);
  emit('nodes', 'ADDED', node('b'));
  emit('pods', 'DELETED', pod('p', 'a'));
  await soon(() => expect(scheduler.workloads()).toEqual(['n/q']));
});

test('an expired watch lists again, and forgets what went meanwhile', async () => {
  const { api, scheduler, emit } = await connect({ nodes: [node('a')], pods: [pod('p', 'a')] });
  api.items.pods = [pod('q', 'a')];
  emit('pods', 'ERROR', { code: 410, message: 'too old resource version' });
  await soon(() => expect(scheduler.workloads()).toEqual(['n/q']));
  expect(api.warnings).toEqual([]);
});

test('while the API is down nothing is evicted, and afterwards the watch resumes', async () => {
  const { api, cluster, scheduler } = await connect({ nodes: [node('a'), node('b')], pods: [pod('p', 'a')] });
  api.down = true;
  api.watches.pods.destroy();
  await soon(() => expect(api.warnings.join()).toContain('answered 500'));
  const move = new EvictionMover(cluster).move({ workload: 'n/p', from: 'a', to: 'b' });
  expect(await failureOf(move)).toMatchObject({
    code: 'MOVE_REFUSED',
    message: expect.stringMatching(/not being watched/),
  });
  Object.assign(api, { down: false, items: { pods: [pod('p', 'b')] } });
  await soon(() => expect(scheduler.hostOf('n/p')).toBe('b'));
});

test('a hook that throws costs only its own pod', async () => {
  const describePod = (workload) => (workload.id === 'n/p' ? { requests: { cpu: NaN } } : workload);
  const { api, scheduler } = await connect(
    { nodes: [node('a')], pods: [pod('p', 'a'), pod('q', 'a')] },
    { describePod },
  );
  expect(scheduler.workloads()).toEqual(['n/q']);
  expect(api.warnings).toEqual([expect.stringContaining('not told of n/p')]);
});

test('a malformed kubeconfig is named and not quoted', async () => {
  const kubeconfig = `${scratchFolder({ config: 'users: [token: hunter2' })}/config`;
  const error = await failureOf(
    KubernetesCluster.connect({ scheduler: new Scheduler({ now: () => 0 }), kubeconfig }),
  );
  expect(error).toMatchObject({ code: 'INVALID_FILE', message: expect.not.stringContaining('hunter2') });
});

test('closing ends a move whose eviction is unanswered, and drops its request', async () => {
  const running = { ...pod('p', 'a'), status: { phase: 'Running' } };
  running.metadata.ownerReferences = [{ kind: 'ReplicaSet', name: 'web', uid: 'web', controller: true }];
  const { api, cluster } = await connect(
    { nodes: [node('a'), node('b')], pods: [running] },
    { timeoutSeconds: 3600 },
  );
  const failure = failureOf(new EvictionMover(cluster).move({ workload: 'n/p', from: 'a', to: 'b' }));
  await soon(() => expect(api.eviction).toBeDefined());
  await cluster.close();
  expect(await failure).toMatchObject({
    code: 'MOVE_FAILED',
    message: expect.stringContaining('was closed'),
  });
  await soon(() => expect(api.eviction.destroyed).toBe(true));
});

test("a mover's own time limit holds where it is longer than a Rebalancer's", async () => {
  const running = { ...pod('p', 'a'), status: { phase: 'Running' } };
  running.metadata.ownerReferences = [{ kind: 'ReplicaSet', name: 'web', uid: 'web', controller: true }];
  const items = { nodes: [node('a'), node('b')], pods: [running] };
  const { cluster, scheduler } = await connect(items, { timeoutSeconds: 3600 });
  const mover = new EvictionMover(cluster, { timeoutSeconds: 1800 });
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const move = { workload: 'n/p', from: 'a', to: 'b' };
  const outcome = new Rebalancer({ scheduler, mover, dryRun: false }).carryOut(move);
  await vi.advanceTimersByTimeAsync(1_000_000);
  expect(scheduler.movesInFlight()).toHaveLength(1);
  await cluster.close();
  expect((await outcome).error.message).toContain('was closed');
});

test('a signal that is no AbortSignal is named', async () => {
  const [signal, items] = [new AbortController(), { nodes: [node('a')], pods: [] }];
  await expect(connect(items, { signal })).rejects.toThrow(/signal must be an AbortSignal/);
  const mover = new EvictionMover((await connect(items)).cluster);
  await expect(mover.move({ workload: 'n/p', from: 'a', to: 'b' }, { signal })).rejects.toThrow(
    /signal must be an AbortSignal/,
  );
});

test('a malformed answer is named by its place and not quoted', async () => {
  const error = await failureOf(connect({ nodes: [{ metadata: { name: ['hunter2'] } }] }));
  expect(error).toMatchObject({
    code: 'REMOTE_FAILED',
    message: expect.stringMatching(/in items.0.metadata.name$/),
  });
  expect(inspect(error)).not.toContain('hunter2');
});
