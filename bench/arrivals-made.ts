// Writes series of arrivals that stop dead or come in clumps, for `arrivals` and bench/peers/arrival_peers.py to read.
//   npm run bench -- arrivals-made DIR
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from '../src/core/random.js';
import { sum } from '../src/core/statistics.js';

const folder = process.argv[2];
if (!folder) throw new Error('Name a folder to write arrivals/*.csv in');

const [STEPS, STEP_SECONDS, DAY_STEPS] = [5000, 300, 288];
/** Other seeds served during development. */
const random = new Random(1001);

const noise = (spread: number): number => Math.exp(spread * random.normal());
const daily = (step: number): number => 1 + 0.6 * Math.sin((2 * Math.PI * step) / DAY_STEPS);

function poisson(rate: number): number {
  let count = 0;
  for (let time = -Math.log(1 - random.next()); time < rate; count++) time -= Math.log(1 - random.next());
  return count;
}

/** Stops of 5 to 150 steps, about once a day. With `catchUp`, so many of the jobs held back come in each later step. */
function withStops(catchUp: number): (step: number) => number {
  let [stopped, held] = [0, 0];
  return (step) => {
    const count = poisson(100 * daily(step) * noise(0.08));
    if (stopped-- > 0) return ((held += count), 0);
    if (random.below(DAY_STEPS) === 0) stopped = 5 * 30 ** random.next();
    const late = Math.min(held, catchUp);
    held -= late;
    return count + late;
  };
}

let [on, echo, sessions] = [false, 0, [] as number[]];
const SERIES: Record<string, (step: number) => number> = {
  stops: withStops(0),
  'stops-then-catches-up': withStops(150),
  'on-and-off': () => {
    if (random.below(40) === 0) on = !on;
    return on ? poisson(30) : 0;
  },
  batches: (step) => sum(Array.from({ length: poisson(0.6 * daily(step)) }, () => Math.ceil(4 * noise(1.2)))),
  'self-exciting': (step) => {
    const count = poisson((0.5 * daily(step) + echo) * noise(0.5));
    echo = 0.6 * echo + 0.3 * Math.min(count, 300);
    return count;
  },
  sessions: (step) => {
    sessions = sessions.filter(() => random.next() > 0.15);
    if (random.next() < 0.04 * daily(step)) sessions.push(20 * noise(1));
    return poisson(0.3 + sum(sessions));
  },
};

mkdirSync(join(folder, 'arrivals'), { recursive: true });
for (const [name, countAt] of Object.entries(SERIES)) {
  const rows = Array.from({ length: STEPS }, (_, step) => `${step * STEP_SECONDS},${countAt(step)}`);
  writeFileSync(join(folder, 'arrivals', `${name}.csv`), ['time,count', ...rows, ''].join('\n'));
}
