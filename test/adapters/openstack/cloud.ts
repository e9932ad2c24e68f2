import { json } from 'node:stream/consumers';
import { serve } from '../../support/http.js';

export const SERVER = '9168b536-cd40-4630-b43f-b259807c6e87';
export const CREDENTIAL = { id: 'app', secret: 'hunter2' };

const resting = (host) => ({ status: 'ACTIVE', host, task: null });
export const MIGRATING = { status: 'MIGRATING', host: 'a', task: 'migrating' };
export const ON_A = resting('a');
export const ON_B = resting('b');

/**
 * Keystone v3 and Nova as their API references describe them, with one server on host `a`. Once a migration is
 * accepted, each look at the server takes the next entry of `course`: a state, or a status to fail with.
 */
export async function startCloud(course = [MIGRATING, ON_B]) {
  const cloud = {
    state: ON_A,
    logins: [],
    tokens: new Set(),
    tokenSeconds: 3600,
    regions: ['One'],
    /** A status with which to turn the migration down, or 'lose' to accept it and drop the connection. */
    onAction: undefined,
    onLook: () => undefined,
    actions: 0,
    aborted: false,
  };
  let ahead = [];

  function logIn({ identity, scope }) {
    cloud.logins.push({ identity, scope });
    const secret =
      identity.application_credential?.secret ?? (scope?.project && identity.password?.user.password);
    if (secret !== CREDENTIAL.secret)
      return [401, { error: { code: 401, message: 'The request you have made requires authentication.' } }];
    const token = `token-${cloud.logins.length}`;
    cloud.tokens.add(token);
    const endpoints = cloud.regions.flatMap((region) => [
      { interface: 'internal', region, url: `${cloud.url}/elsewhere` },
      { interface: 'public', region, url: `${cloud.url}/${region}/v2.1` },
    ]);
    // A clock far from ours, as a cloud's may be.
    const [issued, expires] = [0, 1000 * cloud.tokenSeconds].map((ms) => new Date(1e12 + ms).toISOString());
    const catalog = [
      { type: 'image', endpoints },
      { type: 'compute', endpoints },
    ];
    return [
      201,
      { token: { issued_at: issued, expires_at: expires, catalog } },
      { 'x-subject-token': token },
    ];
  }

  function migrate(body, version) {
    const { host, block_migration: block, ...others } = body['os-migrateLive'];
    if (host === undefined || block !== 'auto' || !(version >= 25) || Object.keys(others).length > 0)
      return [
        400,
        { badRequest: { code: 400, message: 'Invalid input for field/attribute os-migrateLive.' } },
      ];
    cloud.actions++;
    if (typeof cloud.onAction === 'number') return [cloud.onAction, { fault: { message: 'Not now' } }];
    ahead = [...course];
    return cloud.onAction === 'lose' ? [] : [202, undefined, { 'x-openstack-request-id': 'req-1' }];
  }

  function look() {
    cloud.onLook();
    const next = ahead.shift() ?? cloud.state;
    if (typeof next === 'number')
      return [next, { computeFault: { code: next, message: 'Unexpected API Error' } }];
    const { status, host, task, fault } = (cloud.state = next);
    return [
      200,
      { server: { id: SERVER, status, fault, 'OS-EXT-SRV-ATTR:host': host, 'OS-EXT-STS:task_state': task } },
    ];
  }

  async function route(request) {
    const { method, url, headers } = request;
    if (`${method} ${url}` === 'POST /identity/v3/auth/tokens') return logIn((await json(request)).auth);
    if (!cloud.tokens.has(headers['x-auth-token']))
      return [401, { error: { code: 401, message: 'Unauthorized' } }];
    const version = Number(/^compute 2\.(\d+)$/.exec(headers['openstack-api-version'])?.[1]);
    const call = `${method} ${url.replace(`/${cloud.regions.at(-1)}/v2.1/servers/${SERVER}`, '')}`;
    if (call === 'GET ') return look();
    if (call === 'POST /action') return migrate(await json(request), version);
    if (call === 'GET /migrations' && version >= 23)
      return [200, { migrations: [{ id: 7, status: 'running' }] }];
    if (call !== 'DELETE /migrations/7') return [404, { itemNotFound: { code: 404, message: 'Not found' } }];
    cloud.aborted = true;
    return [202];
  }

  cloud.url = await serve(async (request, response) => {
    const [status, body, headers] = await route(request);
    if (status) response.writeHead(status, headers).end(JSON.stringify(body));
    else response.destroy();
  });
  return cloud;
}
