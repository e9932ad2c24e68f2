import { generateKeyPairSync } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, serverFolder, startServer } from './process.js';

const ADMIN_TOKEN = 'admin-token';
const flags = (values) => Object.entries(values).map(([name, value]) => `--${name}=${value}`);

/** etcd, the API server, the controllers and a scheduler with `schedulerConfig`. No container ever runs. */
export async function startKubernetes(schedulerConfig) {
  const folder = serverFolder('kubernetes');
  const stops = [folder.remove];
  async function stop() {
    for (const step of stops.splice(0).reverse()) await step();
  }
  function write(name, content) {
    writeFileSync(join(folder.path, name), typeof content === 'string' ? content : JSON.stringify(content));
    return join(folder.path, name);
  }
  const [etcdUrl, peerUrl] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const [server, authority] = [`https://127.0.0.1:${port}`, join(folder.path, 'apiserver.crt')];

  /** Calls the API as the administrator. */
  async function api(method, path, body) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = {
      authorization: `Bearer ${ADMIN_TOKEN}`,
      'content-type': type,
      accept: 'application/json',
    };
    const response = await new Promise((resolve, reject) => {
      const options = { method, headers, ca: readFileSync(authority) };
      request(`${server}/${path}`, options, resolve).on('error', reject).end(JSON.stringify(body));
    });
    const answer = await text(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${answer}`);
    return answer === 'ok' || JSON.parse(answer);
  }

  const kubeconfigOf = (name, token) =>
    write(`${name}.kubeconfig`, {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name, cluster: { server, 'certificate-authority': authority } }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      'current-context': name,
    });

  const start = async (program, values, isReady) =>
    stops.push(await startServer(program, flags(values), isReady));
  try {
    const etcd = {
      'data-dir': join(folder.path, 'etcd'),
      'listen-client-urls': etcdUrl,
      'advertise-client-urls': etcdUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
    };
    await start('etcd', etcd, async () => (await fetch(`${etcdUrl}/health`)).ok);
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const key = write('accounts.key', privateKey.export({ type: 'pkcs1', format: 'pem' }));
    const apiServer = {
      'etcd-servers': etcdUrl,
      'cert-dir': folder.path,
      'secure-port': port,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'service-cluster-ip-range': '10.0.0.0/24',
      'authorization-mode': 'RBAC',
      'token-auth-file': write('tokens.csv', `${ADMIN_TOKEN},admin,1,system:masters\n`),
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
      'service-account-issuer': server,
      'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition',
    };
    await start('kube-apiserver', apiServer, () => api('GET', 'readyz'));
    const kubeconfig = kubeconfigOf('admin', ADMIN_TOKEN);
    const controllers = 'deployment,replicaset,statefulset,disruption';
    const quiet = { 'secure-port': 0, 'leader-elect': false };
    await start('kube-controller-manager', { ...quiet, kubeconfig, controllers }, async (log) => log !== '');
    const config = write('scheduler.json', { ...schedulerConfig, clientConnection: { kubeconfig } });
    await start('kube-scheduler', { ...quiet, config }, async (log) =>
      log.includes('Starting Kubernetes Scheduler'),
    );
  } catch (error) {
    await stop();
    throw error;
  }
  stops.push(actAsKubelets(api));
  return { api, kubeconfigOf, adminKubeconfig: kubeconfigOf('admin', ADMIN_TOKEN), stop };
}

/** Reports bound pods as ready, and lets deleted ones go. Gives a function that stops it. */
function actAsKubelets(api) {
  let running = true;
  async function tend({ metadata: { namespace, name, uid, deletionTimestamp }, spec, status }) {
    const path = `api/v1/namespaces/${namespace}/pods/${name}`;
    const ready = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    if (deletionTimestamp) await api('DELETE', `${path}?gracePeriodSeconds=0`);
    else if (spec.nodeName && status.phase === 'Pending')
      await api('PATCH', `${path}/status`, { metadata: { uid }, status: ready });
  }
  const loop = (async () => {
    for (; running; await sleep(200))
      await Promise.allSettled((await api('GET', 'api/v1/pods')).items.map(tend));
  })();
  return () => ((running = false), loop);
}
