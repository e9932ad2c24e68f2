import { serve } from '../../support/http.js';

export const SERVER = '9168b536-cd40-4630-b43f-b259807c6e87';
export const CREDENTIAL = { id: 'app', secret: 'hunter2' };

const resting = (host) => ({ status: 'ACTIVE', host, task: null });
export const MIGRATING = { status: 'MIGRATING', host: 'a', task: 'migrating' };
export const ON_A = resting('a');
export const ON_B = resting('b');

/**
 * Keystone and Nova with one server on host `a`, for faults that the real ones cannot be made to show. Once a
 * migration is accepted, each look at the server takes the next entry of `course`: a state, or a status to fail with.
 */
export async function startCloud(course = [MIGRATING, ON_B]) {
  const cloud = {
    state: ON_A,
    logins: 0,
    tokens: new Set(),
    tokenSeconds: 3600,
    /** A status with which to turn the migration down, or 'lose' to accept it and drop the connection. */
    onAction: undefined,
    onLook: () => undefined,
    actions: 0,
    aborts: 0,
  };
  let ahead = [];

  function logIn() {
    cloud.logins++;
    const token = `token-${cloud.logins}`;
    cloud.tokens.add(token);
    // A clock far from ours, as a cloud's may be.
    const [issued, expires] = [0, 1000 * cloud.tokenSeconds].map((ms) => new Date(1e12 + ms).toISOString());
    const catalog = [{ type: 'compute', endpoints: [{ interface: 'public', url: `${cloud.url}/v2.1` }] }];
    return [
      201,
      { token: { issued_at: issued, expires_at: expires, catalog } },
      { 'x-subject-token': token },
    ];
  }

  function migrate() {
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
    const { status, host, task, flavor } = (cloud.state = next);
    return [
      200,
      { server: { id: SERVER, status, flavor, 'OS-EXT-SRV-ATTR:host': host, 'OS-EXT-STS:task_state': task } },
    ];
  }

  function route(request) {
    const { method, url, headers } = request;
    if (`${method} ${url}` === 'POST /identity/v3/auth/tokens') return logIn();
    if (!cloud.tokens.has(headers['x-auth-token']))
      return [401, { error: { code: 401, message: 'Unauthorized' } }];
    const call = `${method} ${url.replace(`/v2.1/servers/${SERVER}`, '')}`;
    if (call === 'GET ') return look();
    if (call === 'POST /action') return migrate();
    cloud.aborts++;
    return [404];
  }

  cloud.url = await serve((request, response) => {
    const [status, body, headers] = route(request);
    if (status) response.writeHead(status, headers).end(JSON.stringify(body));
    else response.destroy();
  });
  return cloud;
}
