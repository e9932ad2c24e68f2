import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseProcessStat, treeOf } from '../../src/system/process-tree.js';

test('a process may have any name', () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(')', '(', ' ', '\n', 'S', '1') }), (name) => {
      const text = `12 (${name}) S 3 4 5 6 7 0 0 0 0 0 10 20 30 40 20 0 1 0 99 0\n`;
      expect(parseProcessStat(text)).toMatchObject({
        pid: 12,
        parent: 3,
        ownTicks: 30,
        reapedTicks: 70,
        startTicks: 99,
      });
    }),
  );
  expect(parseProcessStat('12 (cut) S 3')).toBeUndefined();
});

test('a tree holds its roots and their descendants, once each', () => {
  const processes = [
    [4, 3],
    [1, 0],
    [2, 1],
    [3, 2],
    [5, 1],
  ].map(([pid, parent]) => ({ pid, parent }));
  expect(treeOf(processes, [2, 3]).map(({ pid }) => pid)).toEqual([2, 3, 4]);
});
