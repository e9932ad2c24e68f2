import { afterEach, expect, it, vi } from 'vitest';
import { Notices, withoutRepeats } from '../../src/core/notices.js';

afterEach(() => vi.useRealTimers());

it.each([
  [600, ['down', 'slow', 'down']],
  [undefined, ['down', 'slow']],
])('repeats a warning only after %s seconds', (seconds, expected) => {
  vi.useFakeTimers({ toFake: ['performance'] });
  const told = [];
  const warn = withoutRepeats(({ message }) => told.push(message), seconds);
  for (const message of ['down', 'down', 'slow', 'down', 'down']) {
    warn(new Error(message));
    vi.advanceTimersByTime(200_000);
  }
  expect(told).toEqual(expected);
});

it('leaves no unhandled rejection when the listener for warnings rejects', async () => {
  const unhandled = vi.fn();
  process.once('unhandledRejection', unhandled);
  new Notices(() => Promise.reject(new Error('the log is down'))).warn(new Error('slow'), 'it waits');
  await new Promise(setImmediate);
  process.off('unhandledRejection', unhandled);
  expect(unhandled).not.toHaveBeenCalled();
});
