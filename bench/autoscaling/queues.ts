import { Random } from '../../src/core/random.js';
import type { QueueRun } from '../../src/index.js';

/** A kind of job: its median seconds, the spread of their logarithm, and its share of the arrivals. */
type Kind = [seconds: number, spread: number, share: number];

interface Shape {
  kinds: Kind[];
  /** Jobs a second. It is asked once for each second, in order. */
  rate: (second: number) => number;
  /** How many jobs of the first kind come all at once. */
  burst?: (second: number) => number;
}

const wave = (second: number, period: number): number => 1 + 0.6 * Math.sin((2 * Math.PI * second) / period);

const SHAPES = {
  cron: (): Shape => ({
    kinds: [
      [20, 0.25, 0.38],
      [2, 0.25, 0.57],
      [50, 0.25, 0.048],
      [600, 0.25, 0.002],
    ],
    rate: (second) => wave(second, 7200),
    burst: (second) => (second % 900 === 100 ? 200 : 0),
  }),
  clumps: (random: Random): Shape => ({
    kinds: [[18, 0.3, 1]],
    rate: () => 0.2,
    burst: () => (random.below(300) === 0 ? Math.round(20 * 12 ** random.next()) : 0),
  }),
  'on and off': (random: Random): Shape => {
    let on = false;
    return {
      kinds: [
        [12, 0.6, 0.8],
        [45, 0.3, 0.2],
      ],
      rate: () => {
        if (random.below(400) === 0) on = !on;
        return on ? 1.5 : 0.05;
      },
    };
  },
  'daily wave': (): Shape => ({
    kinds: [
      [20, 0.3, 0.4],
      [3, 0.3, 0.4],
      [50, 0.3, 0.2],
    ],
    rate: (second) => 1.66 * wave(second, 86_400),
  }),
};

export const MADE_QUEUES = Object.keys(SHAPES) as (keyof typeof SHAPES)[];

/** Poisson arrivals with log-normal run times. */
export function madeQueue(name: keyof typeof SHAPES, seconds: number, seed: number): QueueRun[] {
  const random = new Random(seed);
  const { kinds, rate, burst } = SHAPES[name](random);
  const runs: QueueRun[] = [];
  const add = (at: number, [median, spread]: Kind): number =>
    runs.push({
      job: `${median} s`,
      time: 1000 * at,
      queuedSeconds: 0,
      seconds: median * Math.exp(spread * random.normal()),
    });
  for (let second = 0; second < seconds; second++) {
    const perSecond = rate(second);
    for (let at = second; (at -= Math.log(1 - random.next()) / perSecond) < second + 1;) {
      let left = random.next();
      add(at, kinds.find(([, , share]) => (left -= share) < 0) ?? kinds[0]!);
    }
    for (let left = burst?.(second) ?? 0; left > 0; left--) add(second, kinds[0]!);
  }
  return runs;
}
