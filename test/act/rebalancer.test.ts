import { expect, it, vi } from 'vitest';
import { ForerunError, Rebalancer, TupleStore } from '../../src/index.js';
import { clusterOf } from '../schedule/cluster.js';

function setUp(move, options = {}) {
  const { scheduler } = clusterOf({ a: { x: 1, y: 1 }, b: {}, c: { z: 0.5 } });
  const mover = { move: vi.fn(move) };
  return { scheduler, mover, rebalancer: new Rebalancer({ scheduler, mover, dryRun: false, ...options }) };
}
const never = () => new Promise(() => {});

it('only says what it would do, unless told otherwise', async () => {
  const { scheduler, mover, rebalancer } = setUp(never, { dryRun: undefined });
  expect(await rebalancer.step()).toMatchObject([{ status: 'dry-run', move: { workload: 'x', to: 'b' } }]);
  expect(mover.move).not.toHaveBeenCalled();
  expect(scheduler.decide('x').action).toBe('move');
  expect(() => new Rebalancer({ scheduler, dryRun: false })).toThrow('mover must be');
});

it('moves, and stores the move where and as the workload landed', async () => {
  const store = await TupleStore.open(':memory:');
  const { scheduler, rebalancer } = setUp(async () => ({ host: 'c', workload: 'x2' }), {
    onEvent: (workload, event) => store.appendEvent(workload, event),
  });
  expect(await rebalancer.step()).toMatchObject([{ status: 'moved', host: 'c', workload: 'x2' }]);
  expect(scheduler.hostOf('x2')).toBe('c');
  expect(await store.readEvents('x2')).toMatchObject([{ type: 'move', from: 'a', to: 'c' }]);
  await store.close();
});

it('does not repeat a move that is still under way', async () => {
  let land;
  const { mover, rebalancer } = setUp(() => new Promise((resolve) => (land = resolve)));
  const first = rebalancer.step();
  expect(await rebalancer.step()).toEqual([]);
  land();
  expect(await first).toMatchObject([{ status: 'moved', host: 'b' }]);
  expect(mover.move).toHaveBeenCalledTimes(1);
});

it.each([
  ['refused', 'budget', () => Promise.reject(new ForerunError('MOVE_REFUSED', 'budget'))],
  [
    'failed',
    'broke',
    () => {
      throw new Error('broke');
    },
  ],
  ['failed', 'took over 0.01 s', never],
  ['failed', 'landed on a again', async () => ({ host: 'a' })],
  ['failed', 'host must be', async () => ({ host: 7 })],
])('releases the reservation and backs off when a move is %s: %s', async (status, text, move) => {
  const { scheduler, rebalancer } = setUp(move, { timeoutSeconds: 0.01 });
  const [outcome] = await rebalancer.step();
  expect([outcome.status, outcome.error.message]).toEqual([status, expect.stringContaining(text)]);
  expect(scheduler.movesInFlight()).toEqual([]);
  expect(scheduler.decide('x')).toMatchObject({
    cause: expect.stringMatching(/backoff|cooldown/),
    host: 'a',
  });
});

it('checks a move again at the last moment', async () => {
  const { scheduler, mover, rebalancer } = setUp(never);
  const [move] = scheduler.plan();
  scheduler.setHost({ id: 'b', capacity: { cpu: 1 }, cordoned: true });
  expect((await rebalancer.carryOut(move)).status).toBe('refused');
  expect(mover.move).not.toHaveBeenCalled();
});

it('passes an abort on to the mover, and releases the reservation', async () => {
  const { scheduler, mover, rebalancer } = setUp(never);
  const controller = new AbortController();
  const step = rebalancer.step({ signal: controller.signal });
  controller.abort(new Error('enough'));
  await expect(step).rejects.toThrow('enough');
  expect(mover.move.mock.calls[0][1].signal.aborted).toBe(true);
  expect(scheduler.movesInFlight()).toEqual([]);
});
