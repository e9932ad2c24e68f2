import * as client from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { EvictionMover, KubernetesCluster, schedulerExtender } from '../../src/adapters/kubernetes/index.js';
import { Rebalancer, Scheduler } from '../../src/index.js';
import { failureOf, serve } from '../support/http.js';
import { eventually, manifest, runGuide, startExample } from './examples.js';
import { startKubernetes } from './servers/kubernetes.js';
import { freePort } from './servers/process.js';
import { startPrometheus } from './servers/prometheus.js';

const TOKEN = 'hunter2';
/** Left to itself, kube-scheduler prefers them in this order. */
const NODES = ['first', 'second', 'third'];
let kubernetes, api, port, kubeconfig, namespace;
let namespaces = 0;

function create(object) {
  const { apiVersion, kind, metadata } = object;
  const scope = metadata.namespace ? `namespaces/${metadata.namespace}/` : '';
  return api(
    'POST',
    `${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/${scope}${kind.toLowerCase()}s`,
    object,
  );
}

beforeAll(async () => {
  port = await freePort();
  const [config] = manifest('scheduler-config.yaml');
  const url = Object.assign(new URL(config.extenders[0].urlPrefix), {
    host: `127.0.0.1:${port}`,
    password: TOKEN,
  });
  config.extenders[0].urlPrefix = url.href;
  ({ api } = kubernetes = await startKubernetes(config));
  for (const object of manifest('rbac.yaml')) await create(object);
  const { status } = await api('POST', 'api/v1/namespaces/forerun/serviceaccounts/forerun/token', {
    spec: {},
  });
  kubeconfig = kubernetes.kubeconfigOf('forerun', status.token);
  const allocatable = { cpu: '2', memory: '8Gi', pods: '110' };
  for (const name of NODES)
    await create({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name, labels: { name } },
      status: { allocatable },
    });
});
afterAll(() => kubernetes?.stop());

async function newNamespace() {
  namespace = `test-${++namespaces}`;
  await create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  onTestFinished(async () => {
    for (const kind of ['deployments', 'replicasets', 'statefulsets'])
      await api('DELETE', `apis/apps/v1/namespaces/${namespace}/${kind}`);
    await eventually(async () =>
      expect((await api('DELETE', `api/v1/namespaces/${namespace}/pods?gracePeriodSeconds=0`)).items).toEqual(
        [],
      ),
    );
  });
}

async function podsOf(app) {
  const { items } = await api('GET', `api/v1/namespaces/${namespace}/pods?labelSelector=app=${app}`);
  const running = items.filter(
    ({ metadata, status }) => status.phase === 'Running' && !metadata.deletionTimestamp,
  );
  return running.map(({ metadata, spec }) => ({
    id: `${namespace}/${metadata.name}`,
    uid: metadata.uid,
    host: spec.nodeName,
  }));
}

/** Starts one pod under a controller, and gives it once it runs. */
async function deploy(app, kind = 'Deployment', more = {}) {
  const preferences = NODES.slice(0, 2).map((name, index) => ({
    weight: 2 - index,
    preference: { matchExpressions: [{ key: 'name', operator: 'In', values: [name] }] },
  }));
  const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: preferences } };
  const containers = [{ name: 'main', image: 'none', resources: { requests: { cpu: '10m' } } }];
  const template = {
    metadata: { labels: { app } },
    spec: { schedulerName: 'forerun', containers, affinity, ...more },
  };
  const spec = { replicas: 1, selector: { matchLabels: { app } }, template };
  await create({ apiVersion: 'apps/v1', kind, metadata: { name: app, namespace }, spec });
  return eventually(async () => (await podsOf(app))[0] ?? expect.fail(`${app} is not running`));
}

async function connect() {
  await newNamespace();
  const scheduler = new Scheduler({ now: Date.now, staleSeconds: 600 });
  const cluster = await KubernetesCluster.connect({ scheduler, kubeconfig, schedulerName: 'forerun' });
  onTestFinished(() => cluster.close());
  const extender = schedulerExtender(cluster, { token: TOKEN });
  const answers = [];
  await serve(
    (request, response) => extender(request, response).then(() => answers.push(response.statusCode)),
    port,
  );
  async function running(...args) {
    const pod = await deploy(...args);
    await eventually(() => expect(cluster.pods.items.get(pod.id).status.phase).toBe('Running'));
    return pod;
  }
  const moveOf = (pod, to) => ({ workload: pod.id, from: pod.host, to, reason: 'a test' });
  return {
    scheduler,
    cluster,
    answers,
    running,
    moveOf,
    mover: new EvictionMover(cluster, { timeoutSeconds: 60 }),
  };
}

test("the guide's scaleTo spares the pods that it is told to keep", async () => {
  await newNamespace();
  await deploy('workers');
  const config = new client.KubeConfig();
  config.loadFromFile(kubernetes.adminKubeconfig);
  let options;
  const autoscale = async (_forerun, _queue, given) => (options = given);
  const { AppsV1Api, CoreV1Api, setHeaderOptions } = client;
  const given = { AppsV1Api, CoreV1Api, setHeaderOptions, autoscale, forerun: {}, queue: {} };
  await runGuide('kubernetes.md', 'Sparing busy workers', {
    ...given,
    kubeconfig: config,
    namespace,
    name: 'workers',
  });
  const names = async () => (await podsOf('workers')).map(({ id }) => id.split('/')[1]).sort();
  const [oldest] = await names();
  await options.scaleTo(5, { keep: [] });
  await eventually(async () => expect(await names()).toHaveLength(5));
  // Left to itself, Kubernetes keeps the oldest.
  const keep = (await names()).filter((name) => name !== oldest).slice(2);
  await options.scaleTo(2, { keep });
  await eventually(async () => expect([await names(), await options.replicas()]).toEqual([keep, 2]));
});

test('a pod lands away from the workload that it would clash with, and only then', async () => {
  const { scheduler, answers, running } = await connect();
  const [batch, before] = [await running('batch'), await running('before')];
  expect([batch.host, before.host]).toEqual(['first', 'first']);
  // Idle now, and forecast to want twice the node.
  scheduler.report(batch.id, {
    time: Date.now(),
    demand: { cpu: 0 },
    ahead: [{ aheadSeconds: 15, demand: { cpu: 4 } }],
  });
  const containers = [{ name: 'main', image: 'none', resources: { requests: { cpu: '1' } } }];
  expect(await running('after', 'Deployment', { containers })).toMatchObject({ host: 'second' });
  expect(new Set(answers)).toEqual(new Set([200]));
});

test.each(['Deployment', 'StatefulSet'])('the replacement of a pod of a %s is steered', async (kind) => {
  const { scheduler, running, moveOf, mover } = await connect();
  const pod = await running('web', kind);
  const outcome = await new Rebalancer({ scheduler, mover, dryRun: false }).carryOut(moveOf(pod, 'third'));
  const [replacement] = await podsOf('web');
  expect(replacement).toMatchObject({ host: 'third', uid: expect.not.stringMatching(pod.uid) });
  expect(outcome).toMatchObject({ status: 'moved', host: 'third', workload: replacement.id });
  await eventually(() => expect(scheduler.workloads()).toEqual([replacement.id]));
  expect(scheduler.decide(replacement.id)).toMatchObject({ host: 'third', cause: 'cooldown' });
});

test("a disruption budget's refusal is respected", async () => {
  const { scheduler, running, moveOf, mover } = await connect();
  const pod = await running('db');
  const spec = { minAvailable: 1, selector: { matchLabels: { app: 'db' } } };
  const budget = `apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets/db`;
  await create({
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name: 'db', namespace },
    spec,
  });
  await eventually(async () => expect((await api('GET', budget)).status.currentHealthy).toBe(1));

  const outcome = await new Rebalancer({ scheduler, mover, dryRun: false }).carryOut(moveOf(pod, 'third'));
  expect(outcome).toMatchObject({
    status: 'refused',
    error: { message: expect.stringMatching(/429.*disruption budget/) },
  });
  expect(await podsOf('db')).toEqual([pod]);
  expect(scheduler.decide(pod.id)).toMatchObject({ cause: 'backoff' });

  await api('PATCH', budget, { spec: { minAvailable: 0 } });
  await eventually(async () => expect((await api('GET', budget)).status.disruptionsAllowed).toBe(1));
  await create({
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name: 'twin', namespace },
    spec,
  });
  expect(await failureOf(mover.move(moveOf(pod, 'third')))).toMatchObject({ code: 'MOVE_REFUSED' });
  await api('DELETE', budget.replace(/db$/, 'twin'));
  expect(await mover.move(moveOf(pod, 'third'))).toMatchObject({ host: 'third' });
});

test('a pod is not evicted for a node that it cannot run on, and goes elsewhere when the node turns it away', async () => {
  const { running, moveOf, mover } = await connect();
  const [choosy, web] = [
    await running('choosy', 'Deployment', { nodeSelector: { name: 'first' } }),
    await running('web'),
  ];
  expect(await failureOf(mover.move(moveOf(choosy, 'third')))).toMatchObject({ code: 'MOVE_REFUSED' });
  expect(await podsOf('choosy')).toEqual([choosy]);
  await api('PATCH', 'api/v1/nodes/third', { spec: { taints: [{ key: 'full', effect: 'NoSchedule' }] } });
  onTestFinished(() => api('PATCH', 'api/v1/nodes/third', { spec: { taints: null } }));
  expect(await mover.move(moveOf(web, 'third'))).toMatchObject({ host: 'second' });
});

test('the sample role cannot delete pods, and a missing right is named', async () => {
  const user = 'system:serviceaccount:forerun:forerun';
  const spec = { user, resourceAttributes: { verb: 'delete', resource: 'pods' } };
  const review = await create({
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SubjectAccessReview',
    metadata: {},
    spec,
  });
  expect(review.status.allowed).toBe(false);
  await create({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name: 'nobody', namespace: 'forerun' },
  });
  const { status } = await api('POST', 'api/v1/namespaces/forerun/serviceaccounts/nobody/token', {
    spec: {},
  });
  const options = {
    scheduler: new Scheduler({ now: Date.now }),
    kubeconfig: kubernetes.kubeconfigOf('nobody', status.token),
  };
  await expect(KubernetesCluster.connect(options)).rejects.toThrow(/403: .*cannot list resource "nodes"/);
});

test('the example parts two busy pods, from what Prometheus scrapes', async () => {
  await newNamespace();
  // With the extender down, they are scheduled all the same.
  const pods = [await deploy('one'), await deploy('two')];
  expect(pods).toMatchObject([{ host: 'first' }, { host: 'first' }]);
  const cadvisor = await serve((_, response) => {
    const labels = pods.map(
      ({ id }) => `{namespace="${namespace}",pod="${id.split('/')[1]}",container="main"}`,
    );
    const metrics = ['cpu_usage', 'pressure_cpu_waiting'].map((name) => `container_${name}_seconds_total`);
    const lines = metrics.flatMap((metric) =>
      labels.map((label) => `${metric}${label} ${process.uptime()}\n`),
    );
    response.setHeader('content-type', 'text/plain; version=0.0.4').end(lines.join(''));
  });
  const PROMETHEUS_URL = await startPrometheus({ targets: { cadvisor: new URL(cadvisor).port } });
  const env = {
    KUBECONFIG: kubeconfig,
    PROMETHEUS_URL,
    TOKEN,
    PORT: String(port),
    STEP_SECONDS: '1',
    EVICT: 'yes',
  };
  const running = startExample('kubernetes.ts', env);
  const [, destination] = /^moved: \S+ to (\w+)/m.exec(await running.prints(/^moved: .*\n/m));
  const hosts = [...(await podsOf('one')), ...(await podsOf('two'))].map(({ host }) => host);
  expect(hosts.sort()).toEqual(['first', destination]);
  await running.stop();
});
