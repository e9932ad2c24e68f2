import fc from 'fast-check';
import { expect, it } from 'vitest';
import { foldsOf } from '../../../src/forecast/usage/folds.js';
import { stratifiedSample } from '../../../src/forecast/usage/table.js';
import { Random } from '../../../src/core/random.js';

function dataset(count, horizon) {
  const rows = Int32Array.from({ length: count }, (_, row) => row);
  const changes = Float64Array.from(rows, (row) => (row % 5 === 0 ? -1 : 1));
  return { table: { sampleIndexes: rows, layout: { horizons: [horizon] } }, horizon: 0, rows, changes };
}

const sizes = [
  fc.integer({ min: 500, max: 900 }),
  fc.integer({ min: 1, max: 50 }),
  fc.integer({ min: 2, max: 5 }),
];

it('time folds train only on labels known before their test rows', () => {
  fc.assert(
    fc.property(...sizes, (count, horizon, folds) => {
      const all = foldsOf(dataset(count, horizon), { folds, split: 'time' }, new Random(1));
      expect(all.map(({ train, test }) => test.rows[0] - train.rows.at(-1))).toEqual(
        Array(folds).fill(horizon + 1),
      );
      expect(all.at(-1).test.rows.at(-1)).toBe(count - 1);
    }),
  );
});

it('stratified folds test each row once, in equal balance', () => {
  fc.assert(
    fc.property(...sizes, (count, horizon, folds) => {
      const all = foldsOf(dataset(count, horizon), { folds, split: 'stratified' }, new Random(1));
      expect(new Set(all.flatMap(({ test }) => [...test.rows])).size).toBe(count);
      for (const { train, test } of all) {
        expect(train.rows.length + test.rows.length).toBe(count);
        expect(
          Math.abs(test.rows.filter((row) => row % 5 === 0).length - Math.ceil(count / 5) / folds),
        ).toBeLessThan(1);
      }
    }),
  );
});

it('a row cap takes different rows in order, from every point of a cycle', () => {
  const rows = [...stratifiedSample(12_000, 1000, new Random(1))];
  expect(rows).toEqual([...new Set(rows)].sort((a, b) => a - b));
  expect(new Set(rows.map((row) => row % 12)).size).toBe(12);
});
