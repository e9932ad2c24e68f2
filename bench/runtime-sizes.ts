// Extrapolating from 3 to 10 small inputs to a large one, beside a least-squares line.
// usage: runtime-sizes [TASKS.csv…], where a file has the columns job, size and seconds
import { printTable } from './scheduling/tables.js';
import { Random } from '../src/core/random.js';
import { mean, median } from '../src/core/statistics.js';
import { readRuns, RuntimeModel } from '../src/index.js';

interface Run {
  size: number;
  seconds: number;
}
interface Case {
  small: Run[];
  large: Run[];
}

const random = new Random(1);
const between = (least: number, most: number): number => least * (most / least) ** random.next();
const few = (make: () => Run): Run[] => Array.from({ length: 3 + random.below(8) }, make);

/** Time by the share of the large size, given a fixed cost. */
const LAWS: Record<string, (share: number, fixed: number) => number> = {
  'fixed cost and a line': (share, fixed) => fixed + share,
  'independent of size': () => 1,
  'n log n': (share, fixed) => fixed + (share * Math.log(1e6 * share)) / Math.log(1e6),
  'square root': Math.sqrt,
};
const sets = new Map<string, Case[]>();
for (const [name, law] of Object.entries(LAWS))
  for (const most of [0.5, 0.05]) {
    const cases = Array.from({ length: 400 }, () => {
      const [fixed, noise] = [between(0.003, 0.3), between(0.01, 0.05)];
      const runAt = (share: number): Run => ({
        size: 1e9 * share,
        seconds: 600 * law(share, fixed) * Math.exp(noise * random.normal()),
      });
      return { small: few(() => runAt(between(0.001, most))), large: [runAt(1)] };
    });
    sets.set(`${name}, up to ${100 * most} %`, cases);
  }

const jobs = new Map<string, Run[]>();
for (const path of process.argv.slice(2))
  for await (const { job, run } of readRuns(path))
    if (run.size && run.seconds)
      jobs.set(path + job, [...(jobs.get(path + job) ?? []), { size: run.size, seconds: run.seconds }]);
const recorded = [...jobs.values()].flatMap((runs) => {
  const most = Math.max(...runs.map(({ size }) => size));
  const small = runs.filter(({ size }) => size <= most / 2);
  const large = runs.filter(({ size }) => size >= 0.9 * most).slice(0, 10);
  const draw = (): Case => ({ small: [...new Set(few(() => small[random.below(small.length)]!))], large });
  return Array.from({ length: 40 }, draw).filter((drawn) => drawn.small.length >= 3);
});
if (recorded.length > 0) sets.set('recorded tasks, up to 50 %', recorded);

/** The median time stands in where the line gives no positive time, or the correlation is below `least`. */
function onLine(runs: Run[], size: number, least: number): number {
  const [x, y] = [mean(runs.map((run) => run.size)), mean(runs.map((run) => run.seconds))];
  const xy = mean(runs.map((run) => (run.size - x) * (run.seconds - y)));
  const xx = mean(runs.map((run) => (run.size - x) ** 2));
  const yy = mean(runs.map((run) => (run.seconds - y) ** 2));
  const seconds = y + (xy / xx) * (size - x);
  return seconds > 0 && xy / Math.sqrt(xx * yy) >= least ? seconds : median(runs.map((run) => run.seconds));
}

const rows: string[][] = [];
for (const [name, cases] of sets) {
  const errors: number[][] = [[], [], []];
  for (const { small, large } of cases) {
    const model = new RuntimeModel();
    for (const run of small) await model.learn(run);
    for (const { size, seconds } of large)
      [
        model.predict({ size })!.quantile(0.5),
        onLine(small, size, -Infinity),
        onLine(small, size, 0.8),
      ].forEach((guess, method) => errors[method]!.push(100 * Math.abs(Math.log(guess / seconds))));
  }
  rows.push([name, ...errors.map((each) => `${median(each).toFixed(1)} / ${mean(each).toFixed(1)}`)]);
}
printTable(['median / mean log error', 'default', 'line', 'line or median'], rows);
