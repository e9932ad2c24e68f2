import fc from 'fast-check';
import { expect, it } from 'vitest';
import {
  binned,
  BINS,
  growTree,
  LEAF_PENALTY,
  LEAST_LEAF_ROWS,
} from '../../../../src/forecast/usage/boosting/trees.js';

const numbers = fc.array(fc.oneof(fc.nat(3), fc.double({ min: -1e9, max: 1e9, noNaN: true })), {
  minLength: 1,
  maxLength: 200,
  size: 'max',
});

it('a bin counts the edges that its value exceeds, as forecasting compares them', async () => {
  await fc.assert(
    fc.asyncProperty(numbers, async (values) => {
      const rows = values.map((value) => ({ features: Float64Array.of(value) }));
      const { bins, edges } = await binned(rows, [0], () => undefined);
      expect([...bins]).toEqual(values.map((value) => edges[0].filter((edge) => value > edge).length));
    }),
  );
});

it('every split is the best that an exhaustive search finds, and leaves hold their rows', () => {
  const bin = fc.nat(BINS - 1);
  const rowsOfData = fc.array(
    fc.record({ bins: fc.tuple(bin, bin), slope: fc.integer({ min: -9, max: 9 }) }),
    { minLength: 1, maxLength: 200, size: 'max' },
  );
  const worth = (rows) =>
    rows.reduce((total, { slope }) => total + slope, 0) ** 2 / (rows.length + LEAF_PENALTY);
  const sides = (rows, feature, split) => [
    rows.filter(({ bins }) => bins[feature] <= split),
    rows.filter(({ bins }) => bins[feature] > split),
  ];
  const gain = (...split) => sides(...split).reduce((total, side) => total + worth(side), 0);
  fc.assert(
    fc.property(rowsOfData, (data) => {
      const table = { bins: Uint8Array.from(data.flatMap(({ bins }) => bins)), width: 2 };
      const slopes = Float64Array.from(data, ({ slope }) => slope);
      const { splits, leaves } = growTree(
        table,
        slopes,
        Int32Array.from(data.keys()),
        Int32Array.of(1, 0),
        3,
      );
      const nodes = [data];
      for (let node = 0; node < 7; node++) {
        const chosen = [nodes[node], splits[node].feature, splits[node].bin];
        const allowed = Array.from({ length: 2 * BINS }, (_, each) => [
          nodes[node],
          each % 2,
          each >> 1,
        ]).filter((split) => sides(...split).every(({ length }) => length >= LEAST_LEAF_ROWS));
        const best = Math.max(worth(nodes[node]), ...allowed.map((split) => gain(...split)));
        expect(gain(...chosen)).toBeCloseTo(best, 6);
        nodes.push(...sides(...chosen));
      }
      expect(leaves.map((rows) => [...rows.toSorted()].map((row) => data[row]))).toEqual(nodes.slice(7));
    }),
    { numRuns: 50 },
  );
});
