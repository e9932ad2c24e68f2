// Enforces recommended time limits at confidence 0.95 in a closed loop, beside a simple rule that is tuned on the
// very scenarios and seeds that it is scored on. Each cell is: mean (worst) % of runs timed out, mean limit / usual time.
// usage: limits-time [--seeds N] [--noise 0.02,0.05,0.1,0.2]
import { parseArgs } from 'node:util';
import { mean, median } from '../src/core/statistics.js';
import { Forerun } from '../src/index.js';
import {
  type Adviser,
  adviserOf,
  enforce,
  type LoopOptions,
  type LoopResult,
  quantileAdviserOf,
  SCENARIOS,
} from './limits/time-loop.js';

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '5' },
    noise: { type: 'string', default: '0.02,0.05,0.1,0.2' },
  },
});
const seeds = Array.from({ length: Number(values.seeds) }, (_, index) => index + 1);
const noises = values.noise.split(',').map(Number);
const MOST_TIMEOUTS = 0.08;

/** A margin on the median or the longest of the latest successes, and twice the limit after timeouts in a row. */
function simpleRule(of: 'median' | 'longest', window: number, margin: number, patience: number): Adviser {
  let latest: number[] = [];
  let cut: number[] = [];
  return {
    limit: () =>
      cut.length >= patience
        ? 2 * cut.at(-1)!
        : margin * (of === 'median' ? median(latest) : Math.max(...latest)),
    learn({ outcome, seconds }) {
      if (outcome === 'timeout') return void cut.push(seconds);
      latest = cut.length > 1 ? [seconds] : [...latest, seconds].slice(-window);
      cut = [];
    },
  };
}

/** For each noise and then each scenario, the results of all seeds. */
async function play(make: () => Adviser, options: Partial<LoopOptions> = {}): Promise<LoopResult[][][]> {
  const results: LoopResult[][][] = noises.map(() => Object.keys(SCENARIOS).map(() => []));
  for (const [row, noise] of noises.entries())
    for (const [column, scenario] of Object.values(SCENARIOS).entries())
      for (const seed of seeds)
        results[row]![column]!.push(await enforce(make(), scenario, { seed, noise, ...options }));
  return results;
}

function show(title: string, results: LoopResult[][][]): void {
  const cell = (runs: LoopResult[]): string => {
    const percents = runs.map(({ timeouts }) => 100 * timeouts);
    const limit = mean(runs.map(({ meanLimit }) => meanLimit));
    return `${mean(percents).toFixed(1)} (${Math.max(...percents).toFixed(1)}) ${limit.toFixed(2)}×`;
  };
  const row = (cells: LoopResult[][]): object =>
    Object.fromEntries(Object.keys(SCENARIOS).map((name, column) => [name, cell(cells[column]!)]));
  console.log(title);
  console.table(Object.fromEntries(results.map((cells, index) => [`noise ${noises[index]}`, row(cells)])));
}

const forerun = await Forerun.open({ store: ':memory:', probe: false, host: 'here' });
let jobs = 0;
const ours = (): Adviser => adviserOf(forerun, `job-${jobs++}`, 0.95);
show('forerun', await play(ours));
show('forerun, given `after`', await play(ours, { passAfter: true }));
show('quantile(0.95)', await play(() => quantileAdviserOf(forerun, `job-${jobs++}`, 0.95)));
await forerun.close();

// One setting must serve every noise, as forerun's does: the tightest that keeps each cell's mean within the timeouts.
let best = { title: 'no simple rule is safe', results: [] as LoopResult[][][], limit: Infinity };
for (const of of ['median', 'longest'] as const)
  for (const window of [5, 10, 20, 40])
    for (const patience of [1, 2])
      for (let margin = 1; margin < 2; margin += 0.025) {
        const results = await play(() => simpleRule(of, window, margin, patience));
        if (results.flat().some((runs) => mean(runs.map(({ timeouts }) => timeouts)) > MOST_TIMEOUTS))
          continue;
        const limit = mean(results.flat(2).map(({ meanLimit }) => meanLimit));
        const title = `${margin.toFixed(3)} × the ${of} of ${window} runs, doubled after ${patience} timeouts`;
        if (limit < best.limit) best = { title, results, limit };
        break;
      }
show(best.title, best.results);
