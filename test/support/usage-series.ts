import { expect } from 'vitest';
import { Random } from '../../src/core/random.js';

export const STEP_MS = 3000;

/** `count` samples, each made by `use(row, random)`. */
export function series(count, use, seed = 1) {
  const random = new Random(seed);
  return Array.from({ length: count }, (_, row) => ({ time: row * STEP_MS, ...use(row, random) }));
}

/** Computes for 30 samples and then writes for 20, with a little noise. */
export function phased(count, seed = 1) {
  const use = (row, random) => {
    const computing = row % 50 < 30;
    return {
      cpu: (computing ? 2 : 0.2) + 0.1 * random.next(),
      io: (computing ? 1e5 : 5e7) * (1 + 0.1 * random.next()),
    };
  };
  return series(count, use, seed);
}

export function noise(count, seed = 1) {
  return series(count, (_, random) => ({ cpu: random.next(), io: 1e8 * random.next() }), seed);
}

export const onThisThread = (task) => task.runHere();

/** The ForerunError that `expect` should find. */
export function refusal(code, message) {
  return { name: 'ForerunError', code, message: expect.stringMatching(message) };
}
