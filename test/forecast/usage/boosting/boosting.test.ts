import fc from 'fast-check';
import { expect, it } from 'vitest';
import { binned } from '../../../../src/forecast/usage/boosting/bins.js';
import { selectInPlace } from '../../../../src/core/statistics.js';
import { BINS, LEAF_PENALTY, TreeGrower } from '../../../../src/forecast/usage/boosting/tree-grower.js';

const numbers = fc.array(fc.oneof(fc.nat(3), fc.double({ min: -1e9, max: 1e9, noNaN: true })), {
  minLength: 1,
  maxLength: 200,
  size: 'max',
});

it('select agrees with sorting', () => {
  fc.assert(
    fc.property(numbers, fc.nat(), (values, pick) => {
      const place = pick % values.length;
      return (
        selectInPlace(Float64Array.from(values), values.length, place) ===
        Float64Array.from(values).sort()[place]
      );
    }),
  );
});

it('a bin counts the edges that its value exceeds, as forecasting compares them', async () => {
  await fc.assert(
    fc.asyncProperty(numbers, async (values) => {
      const table = { values: Float64Array.from(values), sampleIndexes: values, layout: { width: 1 } };
      const { bins, edges } = await binned(table, () => undefined);
      expect([...bins]).toEqual(values.map((value) => edges.filter((edge) => value > edge).length));
    }),
  );
});

it('every split is the best that an exhaustive search finds, and leaves hold their rows', () => {
  const bin = fc.nat(BINS - 1);
  const rowsOfData = fc.array(
    fc.record({ bins: fc.tuple(bin, bin), slope: fc.integer({ min: -9, max: 9 }) }),
    { minLength: 1, maxLength: 80, size: 'max' },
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
      const grower = new TreeGrower(Uint8Array.from(data.flatMap(({ bins }) => bins)), 2, 3, 1);
      grower.gradients.set(data.map(({ slope }) => slope));
      grower.hessians.fill(1);
      const order = Int32Array.from(data.keys());
      grower.grow(order, Int32Array.of(1, 0));
      const nodes = [data];
      for (let node = 0; node < 7; node++) {
        const chosen = [nodes[node], grower.splitFeatures[node], grower.splitBins[node]];
        const all = Array.from({ length: 2 * BINS }, (_, each) => gain(nodes[node], each % 2, each >> 1));
        expect(gain(...chosen)).toBeCloseTo(Math.max(...all), 6);
        nodes.push(...sides(...chosen));
      }
      const leaves = nodes
        .slice(7)
        .map((_, leaf) =>
          [...order.subarray(grower.leafStarts[leaf], grower.leafStarts[leaf + 1])].map((row) => data[row]),
        );
      expect(leaves).toEqual(nodes.slice(7));
    }),
    { numRuns: 50 },
  );
});
