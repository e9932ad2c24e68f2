import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Affinity, measurePairs } from '../../src/index.js';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** A machine on which each tick of a job takes 10 ms times the weight of what else runs. */
function machine() {
  const running = new Set();
  const job =
    (weight) =>
    async ({ signal }) => {
      const self = { weight };
      running.add(self);
      try {
        for (let tick = 0; tick < 20; tick++) {
          signal.throwIfAborted();
          const other = [...running].find((one) => one !== self);
          await new Promise((resolve) => setTimeout(resolve, 10 * (other?.weight ?? 1)));
        }
      } finally {
        running.delete(self);
      }
    };
  return { running, job };
}

async function settled(promise) {
  const [ending] = await Promise.all([Promise.allSettled([promise]), vi.runAllTimersAsync()]);
  return ending[0];
}

it('measures an asymmetric table that Affinity takes, and leaves nothing running', async () => {
  const { running, job } = machine();
  const { value: table } = await settled(measurePairs({ bully: job(4), gentle: job(1) }));
  expect(table.gentle.bully).toBeCloseTo(0.25, 1);
  expect(table.bully.gentle).toBeCloseTo(1, 1);
  expect(running.size).toBe(0);
  const sharing = { job: { kind: 'gentle' }, neighbours: [{ kind: 'bully' }] };
  expect(new Affinity({ table }).estimate(sharing)).toBeCloseTo(0.25, 1);
});

it('rethrows the error of a neighbour, and stops the timed job', async () => {
  const { running, job } = machine();
  const { reason } = await settled(
    measurePairs({ fine: job(1), broken: () => Promise.reject(new Error('broke')) }),
  );
  expect([reason.message, running.size]).toEqual(['broke', 0]);
});

it('stops when aborted', async () => {
  const { running, job } = machine();
  const controller = new AbortController();
  setTimeout(() => controller.abort(new Error('enough')), 300);
  const { reason } = await settled(measurePairs({ one: job(2) }, { signal: controller.signal }));
  expect([reason.message, running.size]).toEqual(['enough', 0]);
});
