import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { findProgram, freePort, serverFolder, startServer } from '../process.js';
import { ADMIN, besideThis, settingsOf } from './settings.js';
import { IMAGE, startStandIn } from './stand-in.js';

export { ADMIN };

const CALL_MS = 120_000;
const listens = (url) => async () =>
  (await fetch(url, { signal: AbortSignal.timeout(CALL_MS) })).status < 500;

/** Debian's Keystone, Placement and Nova on loopback, with the compute hosts `a` and `b` and no hypervisor. */
export async function startOpenStack() {
  const [folder, standIn] = [serverFolder('openstack'), await startStandIn()];
  const stops = [folder.remove, standIn.stop];
  const stop = async () => {
    for (const stopOne of stops.toReversed()) await stopOne();
  };
  try {
    const urls = await startServices(folder.path, standIn.url, stops);
    return { ...(await administer(urls)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function startServices(folder, standIn, stops) {
  const ports = new Set();
  while (ports.size < 3) ports.add(String(await freePort()));
  const [keystone, placement, nova] = ports;
  const urls = {
    keystone: `http://127.0.0.1:${keystone}/v3`,
    placement: `http://127.0.0.1:${placement}`,
    nova: `http://127.0.0.1:${nova}/v2.1`,
    standIn,
  };
  for (const [name, text] of Object.entries(settingsOf(folder, urls)))
    writeFileSync(join(folder, name), text);
  mkdirSync(join(folder, 'keys'), { mode: 0o700 });
  writeFileSync(join(folder, 'keys/0'), `${randomBytes(32).toString('base64url')}=`);
  // Only Debian's own Python has the packages, and no proxy or cloud of the user's may be picked up.
  const env = { PATH: '/usr/bin', HOME: folder, OS_PLACEMENT_CONFIG_DIR: folder, PYTHONWARNINGS: 'ignore' };
  const start = async (name, ...args) =>
    stops.push(
      await startServer('/usr/bin/python3', [besideThis(`run_${name}.py`), ...args], listens(urls[name]), {
        env,
        cwd: folder,
      }),
    );
  const config = join(folder, 'keystone.conf');
  const manage = (...args) =>
    execa(findProgram('keystone-manage'), ['--config-file', config, ...args], {
      env,
      extendEnv: false,
      timeout: CALL_MS,
    });
  await manage('db_sync');
  const addresses = ['public', 'internal'].map((kind) => `--bootstrap-${kind}-url=${urls.keystone}`);
  await manage(
    'bootstrap',
    `--bootstrap-password=${ADMIN.password}`,
    '--bootstrap-region-id=One',
    ...addresses,
  );
  await start('keystone', config, keystone);
  await start('placement', placement);
  await start('nova', join(folder, 'nova.conf'));
  return urls;
}

/** Enters Nova in the catalog, and gives calls that act as the administrator. */
async function administer(urls) {
  const headers = { 'content-type': 'application/json', 'openstack-api-version': 'compute 2.65' };
  async function call(base, method, path, body) {
    const signal = AbortSignal.timeout(CALL_MS);
    const response = await fetch(`${base}/${path}`, { method, headers, body: JSON.stringify(body), signal });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} was answered with ${response.status}: ${text}`);
    if (path === 'auth/tokens') headers['x-auth-token'] = response.headers.get('x-subject-token');
    return text ? JSON.parse(text) : undefined;
  }
  const keystone = (...request) => call(urls.keystone, ...request);
  const nova = (...request) => call(urls.nova, ...request);

  const domain = { name: 'Default' };
  const identity = {
    methods: ['password'],
    password: { user: { name: ADMIN.username, password: ADMIN.password, domain } },
  };
  const { token } = await keystone('POST', 'auth/tokens', {
    auth: { identity, scope: { project: { name: ADMIN.project, domain } } },
  });
  const { service } = await keystone('POST', 'services', { service: { type: 'compute', name: 'nova' } });
  await keystone('POST', 'endpoints', {
    endpoint: { service_id: service.id, interface: 'public', region_id: 'One', url: urls.nova },
  });
  await nova('POST', 'flavors', { flavor: { id: 'small', name: 'small', vcpus: 1, ram: 512, disk: 1 } });

  const serverOf = async (id) => (await nova('GET', `servers/${id}`)).server;
  return {
    authUrl: urls.keystone,
    nova,
    keystone,
    /** A new application credential of the administrator's, with one role. */
    async credential(role) {
      const body = {
        application_credential: { name: randomBytes(8).toString('hex'), roles: [{ name: role }] },
      };
      const { application_credential: made } = await keystone(
        'POST',
        `users/${token.user.id}/application_credentials`,
        body,
      );
      return { id: made.id, secret: made.secret };
    },
    async stateOf(id) {
      const server = await serverOf(id);
      return {
        status: server.status,
        host: server['OS-EXT-SRV-ATTR:host'],
        task: server['OS-EXT-STS:task_state'],
      };
    },
    /** The statuses of a server's migrations, the latest first. */
    migrationsOf: async (id) =>
      (await nova('GET', `os-migrations?instance_uuid=${id}`)).migrations.map(({ status }) => status),
    /** Gives the id of a new server, once it is active on host `a`. See `ScriptedDriver` for names. */
    async boot(name = 'ordinary') {
      const server = {
        name,
        imageRef: IMAGE,
        flavorRef: 'small',
        networks: 'none',
        availability_zone: 'nova:a',
      };
      const { id } = (await nova('POST', 'servers', { server })).server;
      for (const deadline = Date.now() + CALL_MS; ; await sleep(500)) {
        const { status, fault } = await serverOf(id);
        if (status === 'ACTIVE') return id;
        if (status !== 'BUILD' || Date.now() > deadline)
          throw new Error(`The server is in ${status}: ${JSON.stringify(fault)}`);
      }
    },
  };
}
