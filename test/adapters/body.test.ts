import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readWithinLimits } from '../../src/adapters/http/body.js';

const MEBIBYTE = 2 ** 20;

test('brackets, quotes and backslashes in text are not counted, wherever the chunks end', async () => {
  const text = fc.string({ unit: fc.constantFrom('[', ']', '{', '"', '\\', ',', 'é') });
  await fc.assert(
    fc.asyncProperty(
      fc.array(text),
      fc.integer({ min: 1, max: 9 }),
      fc.integer({ min: 63, max: 64 }),
      async (texts, step, depth) => {
        const json = Buffer.from(
          JSON.stringify([...texts, JSON.parse('['.repeat(depth) + ']'.repeat(depth))]),
        );
        const chunks = [];
        for (let at = 0; at < json.length; at += step) chunks.push(json.subarray(at, at + step));
        const read = await readWithinLimits(chunks, MEBIBYTE).catch(({ message }) => message);
        expect(read).toBe(depth === 64 ? 'The body is nested more than 64 deep' : json.toString());
      },
    ),
  );
});

test('a higher byte limit allows more entries', async () => {
  const json = JSON.stringify(Array(30_000).fill(0));
  await expect(readWithinLimits([Buffer.from(json)], 32 * MEBIBYTE)).rejects.toThrow(/20000 entries/);
  expect(await readWithinLimits([Buffer.from(json)], 64 * MEBIBYTE)).toBe(json);
});
