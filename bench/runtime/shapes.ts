import type { Tuple } from '../../src/index.js';
import { Random } from '../../src/core/random.js';

/** A run without its noise. `seconds` is what an oracle that knew the law would predict. */
type Law = (index: number) => Tuple;

const HOUR_MS = 3_600_000;

function loaded(random: Random, slowdown: (cpu: number, disk: number) => number): Tuple {
  const [cpu, disk] = [1 + 3 * random.next() ** 2, 1 + 3 * random.next() ** 3];
  const read = (load: number): number => load * Math.exp(0.03 * random.normal());
  return { probe: { cpu: read(cpu), memory: read(1), disk: read(disk) }, seconds: slowdown(cpu, disk) };
}

/** Kinds of job that the recorded traces lack. */
export const SHAPES: Record<string, (random: Random) => Law> = {
  'CPU plus disk, load drawn afresh': (random) => () => loaded(random, (cpu, disk) => 7 * cpu + 3 * disk),
  'slowed only past a threshold': (random) => () => loaded(random, (cpu) => (cpu > 2 ? 30 : 10)),
  'probes that say nothing': (random) => () => loaded(random, () => 10),
  'five hosts of different speeds': (random) => () => {
    const host = random.below(5);
    return { ...loaded(random, (cpu) => (1 + host) * cpu), host: `host-${host}` };
  },
  'a new host for every run': (random) => (index) => ({
    ...loaded(random, (cpu) => cpu),
    host: `pod-${index}`,
  }),
  'overhead plus n log n in size': (random) => () => {
    const size = 10 ** (2 + 3 * random.next());
    return { size, seconds: 5 + (size * Math.log(size)) / 2000 };
  },
  'random walk': (random) => {
    let log = 0;
    return () => ({ seconds: Math.exp((log += 0.04 * random.normal())) });
  },
  'a step every 60 runs': (random) => {
    let level = 1;
    return (index) => ({ seconds: (level *= index % 60 === 0 ? Math.exp(random.normal()) : 1) });
  },
  'nightly, quicker at weekends': () => (index) => ({
    time: index * 24 * HOUR_MS,
    seconds: index % 7 < 5 ? 600 : 200,
  }),
  'hourly, slower by day': () => (index) => ({
    time: index * HOUR_MS,
    seconds: 100 + 50 * Math.sin((index * Math.PI) / 12),
  }),
};

/** 400 runs with 8 % noise, and the oracle's error on all but the first 50. */
export function generate(shape: (random: Random) => Law, seed: number): { runs: Tuple[]; oracle: number } {
  const random = new Random(seed);
  const law = shape(random);
  let oracle = 0;
  const runs = Array.from({ length: 400 }, (_, index) => {
    const run = law(index);
    const noise = Math.exp(0.08 * random.normal());
    if (index >= 50) oracle += Math.abs(1 / noise - 1) / 350;
    return { ...run, seconds: run.seconds * noise };
  });
  return { runs, oracle };
}
