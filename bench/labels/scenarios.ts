import { Random } from '../../src/core/random.js';
import type { Tuple } from '../../src/index.js';

type Draw = (index: number, pick: (count: number) => number, noise: (spread: number) => number) => Tuple;

const CODECS = [1, 4, 12];
const LEVELS = [1, 1.5, 3];

/** Made-up jobs with 5 % noise, so the least possible log error is 4 in 100. */
export const SCENARIOS: Record<string, Draw> = {
  'codec, level and size': (_, pick, noise) => {
    const [codec, level, size] = [pick(3), pick(3), noise(0.7)];
    const seconds = (0.1 + size) * CODECS[codec]! * LEVELS[level]! ** (1 + codec / 2) * noise(0.05);
    return { labels: { codec: `${codec}`, level: `${level}` }, size, seconds };
  },
  'four labels that multiply': (_, pick, noise) => {
    const [a, b, c, d] = [pick(5), pick(5), pick(4), pick(3)];
    const seconds = 1.5 ** a * 1.2 ** b * 0.7 ** c * 2 ** d * noise(0.05);
    return { labels: { a: `${a}`, b: `${b}`, c: `${c}`, d: `${d}` }, seconds };
  },
  'only the combination matters': (index, pick, noise) => {
    const [a, b] = [pick(2), pick(2)];
    return {
      labels: { a: `${a}`, b: `${b}`, commit: `${index}` },
      seconds: (a === b ? 10 : 50) * noise(0.05),
    };
  },
  'forty test suites': (_, pick, noise) => {
    const suite = pick(40);
    return { labels: { suite: `${suite}` }, seconds: 1.1 ** suite * noise(0.05) };
  },
  'codecs, then twice as slow': (index, pick, noise) => {
    const codec = pick(3);
    return { labels: { codec: `${codec}` }, seconds: CODECS[codec]! * (index < 200 ? 1 : 2) * noise(0.05) };
  },
  'codecs under contention': (_, pick, noise) => {
    const [codec, load] = [pick(3), 1 + pick(100) / 50];
    const probe = { cpu: 0.03 * load * noise(0.02) };
    return { labels: { codec: `${codec}` }, probe, seconds: CODECS[codec]! * load * noise(0.05) };
  },
  'half of a varying limit': (_, __, noise) => {
    const limitSeconds = 600 * noise(1);
    return { limitSeconds, seconds: (limitSeconds / 2) * noise(0.05) };
  },
};

export function runsOf(draw: Draw, count: number, seed: number): Tuple[] {
  const random = new Random(seed);
  const noise = (spread: number): number => Math.exp(spread * random.normal());
  return Array.from({ length: count }, (_, index) => ({
    time: index * 3_600_000,
    ...draw(index, (choices) => random.below(choices), noise),
  }));
}
