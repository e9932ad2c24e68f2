import { inspect } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Rebalancer } from '../../src/act/index.js';
import { NovaMover } from '../../src/adapters/openstack/index.js';
import { Scheduler } from '../../src/schedule/index.js';
import { failureOf } from '../support/http.js';
import { eventually, example } from './examples.js';
import { ADMIN, startOpenStack } from './servers/openstack/index.js';

const STARTUP_MS = 600_000;
const [ON_A, ON_B] = ['a', 'b'].map((host) => ({ status: 'ACTIVE', host, task: null }));
const error = (code, text) => ({ code, message: expect.stringContaining(text) });

let cloud;
beforeAll(async () => void (cloud = await startOpenStack()), STARTUP_MS);
afterAll(() => cloud?.stop());

const moverOf = (options) =>
  new NovaMover({
    authUrl: cloud.authUrl,
    credential: ADMIN,
    pollSeconds: 0.5,
    timeoutSeconds: 120,
    ...options,
  });
const moveOf = (workload, from = 'a', to = 'b') => ({ workload, from, to, reason: 'crowded' });
const act = (id, action) => cloud.nova('POST', `servers/${id}/action`, { [action]: null });
const untilRunning = (id) =>
  eventually(async () => expect((await cloud.migrationsOf(id))[0]).toBe('running'));

describe('a migration', () => {
  test('is made by the example, with an application credential', async () => {
    const [server, { id, secret }] = [await cloud.boot(), await cloud.credential('admin')];
    const env = {
      OS_AUTH_URL: cloud.authUrl,
      OS_APPLICATION_CREDENTIAL_ID: id,
      OS_APPLICATION_CREDENTIAL_SECRET: secret,
    };
    expect((await example('openstack.ts', env, [server, 'a', 'b'])).stdout).toBe(`${server} is active on b`);
    expect(await cloud.stateOf(server)).toEqual(ON_B);
  });

  test("waits for its host's turn before Nova hears of it", async () => {
    const [first, second, controller] = [
      await cloud.boot('endless'),
      await cloud.boot(),
      new AbortController(),
    ];
    const mover = moverOf();
    const [aborted, moved] = [failureOf(mover.move(moveOf(first), controller)), mover.move(moveOf(second))];
    await untilRunning(first);
    expect(await cloud.stateOf(second)).toEqual(ON_A);
    controller.abort('enough');
    expect([await aborted, await moved]).toEqual(['enough', { host: 'b' }]);
    expect([await cloud.stateOf(first), await cloud.stateOf(second)]).toEqual([ON_A, ON_B]);
  });

  test('that is given up before Nova lists it is still cancelled', async () => {
    const server = await cloud.boot('endless');
    expect(await failureOf(moverOf({ migrationSeconds: 0.001 }).move(moveOf(server)))).toMatchObject({
      code: 'TIMEOUT',
    });
    expect(await cloud.stateOf(server)).toEqual(ON_A);
    await eventually(async () => expect(await cloud.migrationsOf(server)).toEqual(['cancelled']));
  });

  test('that ends in spite of an abort is known to the scheduler', async () => {
    const [server, controller] = [await cloud.boot('stubborn'), new AbortController()];
    const scheduler = new Scheduler({ now: Date.now });
    for (const id of ['a', 'b']) scheduler.setHost({ id, capacity: { cpu: 2 } });
    scheduler.setWorkload({ id: server, host: 'a' });
    const rebalancer = new Rebalancer({ scheduler, mover: moverOf(), dryRun: false });
    const outcome = rebalancer.carryOut(moveOf(server), controller).catch(() => undefined);
    await untilRunning(server);
    controller.abort('enough');
    await outcome;
    expect([scheduler.hostOf(server), await cloud.stateOf(server)]).toEqual(['b', ON_B]);
  });

  test('that breaks the server is a failure', async () => {
    const failure = await failureOf(moverOf().move(moveOf(await cloud.boot('breaking'))));
    expect(failure).toMatchObject(error('MOVE_FAILED', 'it is in ERROR'));
  });

  test('to a host that is disabled or unknown counts against that host', async () => {
    const server = await cloud.boot();
    const [{ id }] = (await cloud.nova('GET', 'os-services?host=b')).services;
    await cloud.nova('PUT', `os-services/${id}`, { status: 'disabled' });
    onTestFinished(() => cloud.nova('PUT', `os-services/${id}`, { status: 'enabled' }));
    expect(await failureOf(moverOf().move(moveOf(server)))).toMatchObject(
      error('MOVE_FAILED', `still runs on a (see openstack server event show ${server} req-`),
    );
    expect(await failureOf(moverOf().move(moveOf(server, 'a', 'c')))).toMatchObject(
      error('MOVE_FAILED', '400'),
    );
  });

  test('is not asked for when the server is locked, elsewhere, stopped, unknown or hidden', async () => {
    const server = await cloud.boot();
    const isRefused = async (text, move = moveOf(server), options = {}) =>
      expect(await failureOf(moverOf(options).move(move))).toMatchObject(error('MOVE_REFUSED', text));
    await isRefused('it is on a, not b', moveOf(server, 'b', 'a'));
    await isRefused('does not know it', moveOf('9168b536-cd40-4630-b43f-b259807c6e87'));
    await isRefused('administrator', moveOf(server), { credential: await cloud.credential('member') });
    await act(server, 'lock');
    await isRefused('it is locked');
    await act(server, 'os-stop');
    await eventually(async () =>
      expect(await cloud.stateOf(server)).toMatchObject({ status: 'SHUTOFF', task: null }),
    );
    await isRefused('SHUTOFF');
    expect(await cloud.migrationsOf(server)).toEqual([]);
  });
});

describe('Keystone', () => {
  test('refusing the login is named, without the secret', async () => {
    const mover = moverOf({ credential: { ...ADMIN, password: 'hunter3' } });
    const failure = await failureOf(mover.move(moveOf('any')));
    expect(failure).toMatchObject(error('REMOTE_FAILED', '401: The request you have made'));
    expect(inspect([failure, mover], { depth: null })).not.toContain('hunter3');
  });

  test('with Nova in two regions needs one named', async () => {
    const [service] = (await cloud.keystone('GET', 'services?type=compute')).services;
    await cloud.keystone('POST', 'regions', { region: { id: 'Two' } });
    const elsewhere = {
      service_id: service.id,
      interface: 'public',
      region_id: 'Two',
      url: `${cloud.authUrl}/nowhere`,
    };
    const { endpoint } = await cloud.keystone('POST', 'endpoints', { endpoint: elsewhere });
    onTestFinished(() => cloud.keystone('DELETE', `endpoints/${endpoint.id}`));
    const move = moveOf(await cloud.boot(), 'b', 'a');
    expect(await failureOf(moverOf().move(move))).toMatchObject(error('NOT_FOUND', 'Two'));
    const authUrl = cloud.authUrl.replace('/v3', '');
    expect(await failureOf(moverOf({ authUrl, region: 'One' }).move(move))).toMatchObject(
      error('MOVE_REFUSED', 'it is on a'),
    );
  });
});
