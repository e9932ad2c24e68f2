import { expect, it } from 'vitest';
import { RuntimeModel } from '../../src/model/index.js';
import { FAMILIES, scoreFamily } from './families.js';

const SEEDS = [21, 22, 23, 24, 25, 26];
/** A curved law seen only at small sizes cannot be told from a line with a fixed cost. */
const MOST_ERROR = { 'a few small inputs, and then a large one': 0.25 };

it.each(Object.keys(FAMILIES))('%s', async (name) => {
  const { error, inRange } = await scoreFamily(() => new RuntimeModel(), FAMILIES[name], SEEDS);
  expect(error).toBeLessThan(MOST_ERROR[name] ?? 0.08);
  expect(inRange).toBeGreaterThan(0.8);
});
