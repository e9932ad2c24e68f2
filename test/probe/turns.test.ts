import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { meetingPlace, takeTurn } from '../../src/probe/turns.js';

const never = new AbortController().signal;

/** Callers that meet only at a socket, as processes do. */
function callers() {
  const address = meetingPlace(`forerun-test-${randomUUID().slice(0, 8)}`);
  const log = [];
  const call = (name, key, { work = () => delay(100), patienceSeconds = 30, signal = never } = {}) =>
    takeTurn(
      { address, key, patienceSeconds },
      async () => {
        log.push(`${name} starts`);
        await work();
        log.push(`${name} ends`);
        return { time: 1, cpu: 1, method: name };
      },
      signal,
    );
  return { call, log };
}

test('callers with one key get one reading', async () => {
  const { call, log } = callers();
  const readings = await Promise.all([call('a', 'key'), call('b', 'key'), call('c', 'key')]);
  expect(readings.map(({ method }) => method)).toEqual(['a', 'a', 'a']);
  expect(log).toEqual(['a starts', 'a ends']);
});

test('callers with different keys take turns', async () => {
  const { call, log } = callers();
  await Promise.all([call('a', 'one'), call('b', 'other')]);
  expect(log).toEqual(['a starts', 'a ends', 'b starts', 'b ends']);
});

test('a follower takes over from a leader that fails', async () => {
  const { call } = callers();
  const work = () => delay(50).then(() => Promise.reject(new Error('broken')));
  const results = await Promise.allSettled([call('a', 'key', { work }), call('b', 'key')]);
  expect(results).toMatchObject([{ status: 'rejected' }, { value: { method: 'b' } }]);
});

test('a stuck leader is waited for only so long, or until an abort', async () => {
  const { call } = callers();
  let release;
  const stuck = call('a', 'key', { work: () => new Promise((resolve) => (release = resolve)) });
  expect(await call('b', 'key', { patienceSeconds: 0.05 })).toMatchObject({ method: 'b' });
  await expect(call('c', 'key', { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
  release();
  await stuck;
});
