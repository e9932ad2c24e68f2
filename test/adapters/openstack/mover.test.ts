import { describe, expect, onTestFinished, test, vi } from 'vitest';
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
    expect(cloud).toMatchObject({ state: ON_B, actions: 1, logins: 1 });
  });

  test('whose server is deleted is a failure', async () => {
    expect(await failureOf(moverOf(await startCloud([MIGRATING, 404])).move(MOVE))).toMatchObject(
      error('MOVE_FAILED', 'deleted'),
    );
  });

  test.each([
    [409, 'MOVE_REFUSED'],
    [403, 'MOVE_REFUSED'],
    [400, 'MOVE_REFUSED'],
    [500, 'MOVE_FAILED'],
  ])('that Nova answers with %i is %s', async (onAction, code) => {
    const cloud = Object.assign(await startCloud(), { onAction });
    expect(await failureOf(moverOf(cloud).move(MOVE))).toMatchObject(error(code, `${onAction}: Not now`));
  });

  test('whose acceptance was lost is followed, not asked for again', async () => {
    const cloud = Object.assign(await startCloud(), { onAction: 'lose' });
    expect(await moverOf(cloud).move(MOVE)).toEqual({ host: 'b' });
    expect(cloud.actions).toBe(1);
  });

  test('of a large server gets as long as Nova allows it', async () => {
    vi.useFakeTimers({
      toFake: ['setTimeout', 'clearTimeout'],
      shouldAdvanceTime: true,
      advanceTimeDelta: 2,
    });
    onTestFinished(() => vi.useRealTimers());
    const cloud = await startCloud([MIGRATING, MIGRATING, ON_B]);
    cloud.state = { ...ON_A, flavor: { ram: 16_384, disk: 0 } };
    cloud.onLook = () => cloud.state === MIGRATING && vi.advanceTimersByTime(1000 * 400 * 16);
    expect(await moverOf(cloud, { timeoutSeconds: 1e6 }).move(MOVE)).toEqual({ host: 'b' });
    expect(cloud.aborts).toBe(0);
  });
});

describe('Keystone', () => {
  test('is asked again when a token is revoked', async () => {
    const cloud = await startCloud();
    cloud.onLook = () => cloud.tokens.clear();
    expect(await moverOf(cloud).move(MOVE)).toEqual({ host: 'b' });
    expect(cloud).toMatchObject({ actions: 1, logins: 3 });
  });

  test('is asked again before a token expires', async () => {
    const cloud = Object.assign(await startCloud(), { tokenSeconds: 0.001 });
    await moverOf(cloud).move(MOVE);
    expect(cloud.logins).toBeGreaterThan(2);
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
  const credential = { username: 'ann', password: 'hunter2', project: 'ops', userDomian: 'ldap' };
  expect(() => moverOf(cloud, { credential })).toThrow(/Did you mean userDomain/);
  await expect(moverOf(cloud).move({ ...MOVE, workload: '../flavors' })).rejects.toThrow(/server's id/);
  await expect(moverOf(cloud).move({ ...MOVE, to: 'a' })).rejects.toMatchObject(
    error('MOVE_REFUSED', 'there already'),
  );
  await expect(moverOf(cloud).move(MOVE, { signal: AbortSignal.abort('enough') })).rejects.toBe('enough');
  await expect(moverOf(cloud).move(MOVE, { signal: {} })).rejects.toThrow(/signal must be an AbortSignal/);
  // A login that an aborted move had started would be there before this one.
  await moverOf(cloud).move(MOVE);
  expect(cloud.logins).toBe(1);
});
