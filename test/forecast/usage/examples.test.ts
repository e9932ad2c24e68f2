import fc from 'fast-check';
import { expect, it } from 'vitest';
import { foldsOf, stratifiedSample } from '../../../src/forecast/usage/examples.js';
import { Random } from '../../../src/core/random.js';

const examples = (count) => Array.from({ length: count }, (_, index) => ({ index, label: +(index % 5 > 0) }));

const sizes = [
  fc.integer({ min: 500, max: 900 }),
  fc.integer({ min: 1, max: 50 }),
  fc.integer({ min: 2, max: 5 }),
];

it('time folds train only on labels known before their test rows', () => {
  fc.assert(
    fc.property(...sizes, (count, horizon, folds) => {
      const all = foldsOf(examples(count), horizon, { folds, split: 'time' }, new Random(1));
      expect(all.map(({ train, test }) => test[0].index - train.at(-1).index)).toEqual(
        Array(folds).fill(horizon + 1),
      );
      expect(all.at(-1).test.at(-1).index).toBe(count - 1);
    }),
  );
});

it('stratified folds test each row once, in equal balance', () => {
  fc.assert(
    fc.property(...sizes, (count, horizon, folds) => {
      const all = foldsOf(examples(count), horizon, { folds, split: 'stratified' }, new Random(1));
      expect(new Set(all.flatMap(({ test }) => test)).size).toBe(count);
      for (const { train, test } of all) {
        expect(train.length + test.length).toBe(count);
        expect(
          Math.abs(test.filter(({ label }) => label === 0).length - Math.ceil(count / 5) / folds),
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
