import fc from 'fast-check';
import { expect, it } from 'vitest';
import { FeatureStream } from '../../../../src/forecast/usage/features/rich-features.js';
import { Layout, STATE } from '../../../../src/forecast/usage/features/layout.js';
import { shapeOf } from '../../../../src/forecast/usage/features/shape.js';
import { SortedWindow } from '../../../../src/forecast/usage/features/windows.js';
import { Random } from '../../../../src/core/random.js';
import { median } from '../../../../src/core/statistics.js';

const shape = { typical: 7, periods: [], busyAbove: 5, quietBelow: 4 };

function rowAfter(layout, samples) {
  const stream = new FeatureStream(layout);
  for (const sample of samples) sample.forEach((value, resource) => stream.add(resource, value));
  const row = new Float64Array(layout.width);
  stream.write(row, 0);
  return [...row];
}

it("the published features are each resource's value and its differences to the last k", () => {
  const layout = new Layout(3, [1], [shape, shape], false);
  expect(
    rowAfter(layout, [
      [1, NaN],
      [4, 10],
      [9, NaN],
    ]),
  ).toEqual([9, 5, 8, 0, 10, 0, 3, 0]);
});

it('a lone spike does not end a phase', () => {
  const layout = new Layout(1, [1], [shape], true);
  const ageAfter = (...values) =>
    rowAfter(
      layout,
      values.map((value) => [value]),
    )[layout.state(0) + STATE.phaseAge];
  expect(ageAfter(0, 0, 9, 0, 0)).toBe(-5);
  expect(ageAfter(0, 0, 9, 9, 9)).toBe(2);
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
