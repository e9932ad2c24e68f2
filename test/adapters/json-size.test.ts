import fc from 'fast-check';
import { expect, test } from 'vitest';
import { JsonSize } from '../../src/adapters/http/json-size.js';

const MEBIBYTE = 2 ** 20;

test('brackets, quotes and backslashes in text are not counted, wherever the chunks end', () => {
  const text = fc.string({ unit: fc.constantFrom('[', ']', '{', '"', '\\', ',', 'é') });
  fc.assert(
    fc.property(
      fc.array(text),
      fc.integer({ min: 1, max: 9 }),
      fc.integer({ min: 63, max: 64 }),
      (texts, step, depth) => {
        const json = Buffer.from(
          JSON.stringify([...texts, JSON.parse('['.repeat(depth) + ']'.repeat(depth))]),
        );
        const size = new JsonSize(MEBIBYTE);
        let excess;
        for (let at = 0; at < json.length && !excess; at += step)
          excess = size.add(json.subarray(at, at + step));
        expect(excess).toBe(depth === 64 ? 'The body is nested more than 64 deep' : undefined);
      },
    ),
  );
});

test('a higher byte limit allows more entries', () => {
  const json = Buffer.from(JSON.stringify(Array(30_000).fill(0)));
  expect(new JsonSize(32 * MEBIBYTE).add(json)).toMatch(/20000 entries/);
  expect(new JsonSize(64 * MEBIBYTE).add(json)).toBeUndefined();
});
