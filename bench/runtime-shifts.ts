// How often shifts are reported on recorded and generated traces, and how soon after a change.
// usage: runtime-shifts [--data DIR]
import { printTable } from './scheduling/tables.js';
import { Random } from '../src/core/random.js';
import { median, sum } from '../src/core/statistics.js';
import { RuntimeModel, type Tuple } from '../src/index.js';
import { benchArguments, tracesIn } from './runtime/traces.js';

/** The places of the runs that confirmed a shift. */
function shiftsIn(runs: Tuple[]): number[] {
  const model = new RuntimeModel();
  return runs.flatMap((run, index) => (model.add(run) ? index : []));
}

const generated = (length: number, noise: number, level: (index: number) => number): Tuple[][] =>
  Array.from({ length: 20 }, (_, seed) => {
    const random = new Random(seed + 1);
    return Array.from({ length }, (_, index) => ({
      seconds: level(index) * Math.exp(noise * random.normal()),
    }));
  });
const recorded = async (set: string): Promise<Tuple[][]> =>
  (await tracesIn(benchArguments().data, set)).map(({ runs }) => runs);

const contended = await recorded('contended');
const quiet: Record<string, Tuple[][]> = {
  'steady, 10 % noise': generated(250, 0.1, () => 1),
  'steady, 40 % noise': generated(250, 0.4, () => 1),
  contended,
  'contended, without readings': contended.map((runs) =>
    runs.map(({ time, seconds, size }) => ({ time, seconds, size })),
  ),
  azure: await recorded('azure'),
  history: await recorded('history'),
};
const alarms: string[][] = [];
for (const [name, traces] of Object.entries(quiet).filter(([, { length }]) => length > 0)) {
  const found = traces.map(shiftsIn);
  alarms.push([name, ...[traces, found].map((lists) => String(sum(lists.map(({ length }) => length))))]);
}
printTable(['trace', 'runs', 'shifts'], alarms);

const START = 50;
const changes: Record<string, (runs: number) => number> = {
  'step of 10 times': () => 10,
  'step of 2 times': () => 2,
  'step of 1.3 times': () => 1.3,
  'drift to 4 times over 200 runs': (runs) => 4 ** (runs / 200),
};
const delays: string[][] = [];
for (const [name, change] of Object.entries(changes)) {
  const traces = generated(150, 0.05, (index) => (index < START ? 1 : change(index - START)));
  const found = traces.map(shiftsIn);
  const runs = found
    .flatMap((places) => places.filter((place) => place >= START).slice(0, 1))
    .map((place) => place - START + 1);
  delays.push([name, `${runs.length} of ${traces.length}`, String(median(runs)), String(Math.max(...runs))]);
}
console.log();
printTable(['change, at 5 % noise', 'found', 'median runs', 'most runs'], delays);
