import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { NovaMover } from '../../../src/adapters/openstack/index.js';
import { failureOf, serve } from '../../support/http.js';
import { CREDENTIAL, MIGRATING, ON_A, ON_B, SERVER, startCloud } from './cloud.js';

const MOVE = { workload: SERVER, from: 'a', to: 'b', reason: 'crowded' };
const moverOf = (cloud, options) =>
  new NovaMover({ authUrl: `${cloud.url}/identity`, credential: CREDENTIAL, pollSeconds: 0.002, ...options });
const error = (code, text) => ({ code, message: expect.stringContaining(text) });

describe('a migration', () => {
  test('ends only when the server is at rest on another host', async () => {
    const landing = { ...MIGRATING, host: 'b' };
    const cloud = await startCloud([ON_A, ...Array(8).fill(MIGRATING), 503, landing, ON_B]);
    expect(await moverOf(cloud).move(MOVE)).toEqual({ host: 'b' });
    expect(cloud).toMatchObject({ state: ON_B, actions: 1, aborted: false, logins: { length: 1 } });
  });

  test.each([
    [
      'is rolled back',
      [MIGRATING, ON_A],
      `still runs on a (see openstack server event show ${SERVER} req-1)`,
    ],
    ['breaks the server', [{ status: 'ERROR', host: 'a', fault: { message: 'No memory' } }], 'No memory'],
    ['loses the server', [MIGRATING, 404], 'deleted'],
  ])('that %s is a failure', async (_, course, text) => {
    expect(await failureOf(moverOf(await startCloud(course)).move(MOVE))).toMatchObject(
      error('MOVE_FAILED', text),
    );
  });

  test.each([
    [409, 'MOVE_REFUSED'],
    [403, 'MOVE_REFUSED'],
    [400, 'MOVE_FAILED'],
    [500, 'MOVE_FAILED'],
  ])('that Nova answers with %i is %s', async (onAction, code) => {
    const cloud = Object.assign(await startCloud(), { onAction });
    expect(await failureOf(moverOf(cloud).move(MOVE))).toMatchObject(error(code, `${onAction}: Not now`));
  });

  test.each([
    [ON_B, 'it is on b'],
    [{ ...ON_A, status: 'SHUTOFF' }, 'SHUTOFF'],
    [{ ...ON_A, task: 'image_snapshot' }, 'image_snapshot'],
    [{ status: 'ACTIVE' }, 'administrator'],
    [404, 'does not know it'],
  ])('is not asked for when the server is %j', async (state, text) => {
    const cloud = Object.assign(await startCloud(), { state });
    expect(await failureOf(moverOf(cloud).move(MOVE))).toMatchObject(error('MOVE_REFUSED', text));
    expect(cloud.actions).toBe(0);
  });

  test('whose acceptance was lost is followed, not asked for again', async () => {
    const cloud = Object.assign(await startCloud(), { onAction: 'lose' });
    expect(await moverOf(cloud).move(MOVE)).toEqual({ host: 'b' });
    expect(cloud.actions).toBe(1);
  });

  test('is aborted in Nova on a timeout or an abort', async () => {
    const slow = await startCloud([MIGRATING]);
    expect(await failureOf(moverOf(slow, { migrationSeconds: 0.1 }).move(MOVE))).toMatchObject({
      code: 'TIMEOUT',
    });
    const [unwanted, controller] = [await startCloud([MIGRATING]), new AbortController()];
    unwanted.onLook = () => unwanted.actions && controller.abort('enough');
    expect(await failureOf(moverOf(unwanted).move(MOVE, controller))).toBe('enough');
    expect([slow.aborted, unwanted.aborted]).toEqual([true, true]);
  });
});

describe('Keystone', () => {
  test('is asked again when a token is revoked', async () => {
    const cloud = await startCloud();
    cloud.onLook = () => cloud.tokens.clear();
    expect(await moverOf(cloud).move(MOVE)).toEqual({ host: 'b' });
    expect(cloud).toMatchObject({ actions: 1, logins: { length: 3 } });
  });

  test('is asked again before a token expires', async () => {
    const cloud = Object.assign(await startCloud(), { tokenSeconds: 0.001 });
    await moverOf(cloud).move(MOVE);
    expect(cloud.logins.length).toBeGreaterThan(2);
  });

  test('takes a password scoped to a project, and a region', async () => {
    const cloud = Object.assign(await startCloud(), { regions: ['One', 'Two'] });
    const credential = { username: 'ann', password: CREDENTIAL.secret, project: 'admin' };
    const options = { credential, authUrl: `${cloud.url}/identity/v3` };
    expect(await failureOf(moverOf(cloud, options).move(MOVE))).toMatchObject(error('NOT_FOUND', 'One, Two'));
    await moverOf(cloud, { ...options, region: 'Two' }).move(MOVE);
    expect(cloud.logins[1].scope).toEqual({ project: { name: 'admin', domain: { name: 'Default' } } });
  });

  test('refusing the login is named, without the secret', async () => {
    const mover = moverOf(await startCloud(), { credential: { id: 'app', secret: 'hunter3' } });
    const failure = await failureOf(mover.move(MOVE));
    expect(failure).toMatchObject(error('REMOTE_FAILED', '401: The request you have made'));
    expect(inspect([failure, mover], { depth: null })).not.toContain('hunter3');
  });

  test('falling silent in mid-answer is a timeout', async () => {
    const url = await serve((_, response) => response.writeHead(201).write('{'));
    expect(await failureOf(moverOf({ url }, { timeoutSeconds: 0.1 }).move(MOVE))).toMatchObject({
      code: 'TIMEOUT',
    });
  });
});

test('bad options, bad moves and an aborted signal end it before any request', async () => {
  const cloud = await startCloud();
  expect(() => moverOf(cloud, { authUrl: 'keystone:5000' })).toThrow(/authUrl/);
  expect(() => moverOf(cloud, { credential: { id: 'app', secret: undefined } })).toThrow(/credential.secret/);
  await expect(moverOf(cloud).move({ ...MOVE, workload: '../flavors' })).rejects.toThrow(/server's id/);
  await expect(moverOf(cloud).move({ ...MOVE, to: 'a' })).rejects.toMatchObject(
    error('MOVE_REFUSED', 'there already'),
  );
  await expect(moverOf(cloud).move(MOVE, { signal: AbortSignal.abort('enough') })).rejects.toBe('enough');
  // A login that an aborted move had started would be there before this one.
  await moverOf(cloud).move(MOVE);
  expect(cloud.logins).toHaveLength(1);
});
