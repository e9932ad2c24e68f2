import fc from 'fast-check';
import { expect, it } from 'vitest';
import { medianInPlace, weightedMedianInPlace } from '../../../src/runtime/blend/select.js';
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
