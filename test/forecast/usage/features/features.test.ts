import fc from 'fast-check';
import { expect, it } from 'vitest';
import { columnsOf, FeatureStream, shapeOf } from '../../../../src/forecast/usage/features/features.js';
import { SortedWindow } from '../../../../src/forecast/usage/features/windows.js';
import { Random } from '../../../../src/core/random.js';
import { median } from '../../../../src/core/statistics.js';

const shape = { typical: 7, periods: [], busyAbove: 5, quietBelow: 4 };

function rowAfter(layout, samples) {
  const stream = new FeatureStream(layout);
  for (const sample of samples) sample.forEach((value, resource) => stream.add(resource, value));
  return [...stream.row()];
}

it("the published features are each resource's value and its differences to the last k", () => {
  const layout = { lags: 3, horizons: [1], shapes: [shape, shape], rich: false };
  expect(
    rowAfter(layout, [
      [1, NaN],
      [4, 10],
      [9, NaN],
    ]),
  ).toEqual([9, 5, 8, 0, 10, 0, 3, 0]);
});

it('a lone spike does not end a phase', () => {
  const layout = { lags: 1, horizons: [1], shapes: [shape], rich: true };
  const ageAfter = (...values) =>
    rowAfter(
      layout,
      values.map((value) => [value]),
    )[columnsOf(layout).findIndex(({ kind }) => kind === 'phaseAge')];
  expect(ageAfter(0, 0, 9, 0, 0)).toBe(-5);
  expect(ageAfter(0, 0, 9, 9, 9)).toBe(2);
});

it('each column holds what it is said to', () => {
  const shapes = [
    { ...shape, periods: [4, 2] },
    { ...shape, periods: [3] },
  ];
  const layout = { lags: 2, horizons: [1, 5], shapes, rich: true };
  // Use that never changes is sure to count as a rise, and every estimate of its change is zero.
  const row = rowAfter(layout, Array(50).fill([9, 2]));
  const columns = columnsOf(layout);
  const valuesOf = (...kinds) => row.filter((_, index) => kinds.includes(columns[index].kind));
  expect(valuesOf('value', 'phaseAge')).toEqual([9, 2, 50, -50]);
  expect(new Set(valuesOf('difference', 'low', 'median', 'high'))).toEqual(new Set([0]));
  expect(Math.min(...valuesOf('odds'))).toBeGreaterThan(1);
  expect(row).toHaveLength(columns.length);
});

it('a sorted window agrees with sorting', () => {
  fc.assert(
    fc.property(
      fc.array(fc.nat(40), { maxLength: 300, size: 'max' }),
      fc.integer({ min: 1, max: 120 }),
      (values, size) => {
        const window = new SortedWindow(size);
        return values.every((value, row) => {
          window.slide(value, values[row - size]);
          const latest = values.slice(Math.max(0, row + 1 - size), row + 1);
          return (
            window.median() === median(latest) &&
            window.countBelow(value) === latest.filter((each) => each < value).length
          );
        });
      },
    ),
  );
});

it('finds a slow wave and a regular burst, and no cycle in noise', () => {
  const random = new Random(1);
  const periodsOf = (use) =>
    shapeOf([Float64Array.from({ length: 4000 }, (_, row) => use(row) + 0.3 * random.next())], true).periods;
  const [slow, sharp] = periodsOf(
    (row) => 1 + Math.sin((2 * Math.PI * row) / 288) + (row % 12 === 0 ? 1 : 0),
  );
  expect([slow, sharp]).toEqual([288, 12]);
  expect(periodsOf(() => 0)).toEqual([]);
});
