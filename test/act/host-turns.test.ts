import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HostTurns } from '../../src/act/migration.js';

test('no more than so many moves leave a host at once, and none waits for ever, whichever fail or are aborted', async () => {
  const move = fc.record({ host: fc.constantFrom('a', 'b'), fails: fc.boolean(), aborted: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(
      fc.scheduler(),
      fc.integer({ min: 1, max: 3 }),
      fc.array(move),
      async (order, most, moves) => {
        const [turns, running] = [new HostTurns(most), { a: 0, b: 0 }];
        let peak = 0;
        const endings = moves.map(({ host, fails, aborted }) => {
          const controller = new AbortController();
          if (aborted) void order.schedule(Promise.resolve()).then(() => controller.abort());
          return turns.take(host, controller.signal, async () => {
            peak = Math.max(peak, ++running[host]);
            await order.schedule(Promise.resolve());
            running[host]--;
            if (fails) throw new Error('It failed');
          });
        });
        const settled = await order.waitFor(Promise.allSettled(endings));
        expect(peak).toBeLessThanOrEqual(most);
        moves.forEach(
          ({ fails, aborted }, at) =>
            aborted || expect(settled[at].status).toBe(fails ? 'rejected' : 'fulfilled'),
        );
      },
    ),
  );
});
