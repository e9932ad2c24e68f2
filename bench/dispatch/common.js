import fs from 'node:fs';
import { Random } from '../../src/core/random.js';

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const mean = (values) => sum(values) / values.length;
export const geometricMean = (values) => Math.exp(mean(values.map(Math.log)));
export const least = (items, cost) => items.reduce((best, item) => (cost(item) < cost(best) ? item : best));

export function random(seed) {
  const generator = new Random(Math.imul(seed, 2654435761));
  const next = () => generator.next();
  return {
    next,
    below: (count) => Math.floor(count * next()),
    /** Uniform in the logarithm. */
    between: (low, high) => low * (high / low) ** next(),
    /** A log-normal factor. */
    noise: (sigma) => Math.exp(sigma * Math.sqrt(-2 * Math.log(1 - next())) * Math.cos(2 * Math.PI * next())),
  };
}

/** Runs `act` with a clock whose `seconds` it moves. */
export function simulated(act) {
  const clock = { seconds: 0, now: () => Date.UTC(2025, 0, 6, 2) + 1000 * clock.seconds };
  return act(clock);
}

export function readCsv(file) {
  const [head, ...rows] = fs
    .readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => line.split(','));
  const value = (text) => (Number.isNaN(+text) ? text : +text);
  return rows.map((row) =>
    Object.fromEntries(head.flatMap((name, i) => (row[i] === '' ? [] : [[name, value(row[i])]]))),
  );
}
