import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sortInPlace, weightedMedians } from '../../../src/model/default/buckets.js';
import { medianInPlace, weightedMedianInPlace } from '../../../src/model/default/select.js';
import { median } from '../../../src/core/statistics.js';

const value = fc.integer({ min: -20, max: 20 });

it('selects the median that sorting gives', () => {
  fc.assert(
    fc.property(fc.array(value, { minLength: 1, maxLength: 60 }), (values) => {
      expect(medianInPlace(Float64Array.from([...values, 99]), values.length)).toBeCloseTo(median(values));
    }),
  );
});

it('selects a weighted median that minimises the weighted distance', () => {
  fc.assert(
    fc.property(
      fc.array(fc.tuple(value, fc.integer({ min: 1, max: 50 })), { minLength: 1, maxLength: 60 }),
      (pairs) => {
        const cost = (at) => pairs.reduce((total, [each, weight]) => total + weight * Math.abs(each - at), 0);
        const [values, weights] = [0, 1].map((column) => Float64Array.from(pairs, (pair) => pair[column]));
        expect(cost(weightedMedianInPlace(values, weights, pairs.length))).toBe(
          Math.min(...pairs.map(([each]) => cost(each))),
        );
      },
    ),
  );
});

it('sorts and selects by buckets exactly as without them', () => {
  const log = fc.oneof(
    value,
    fc.double({ min: -700, max: 700, noNaN: true }).map((each) => each + 0),
  );
  const weight = fc.integer({ min: 1, max: 50 });
  fc.assert(
    fc.property(
      fc.array(fc.tuple(log, weight, weight), { minLength: 1, maxLength: 128, size: 'max' }),
      (rows) => {
        const column = (at) => Float64Array.from(rows, (row) => row[at]);
        expect(sortInPlace(column(0))).toEqual(column(0).sort());
        expect(weightedMedians(column(0), column(1), column(2), rows.length)).toEqual(
          [1, 2].map((at) => weightedMedianInPlace(column(0), column(at), rows.length)),
        );
      },
    ),
  );
});
