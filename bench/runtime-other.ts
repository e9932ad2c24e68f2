// Error of the default learner on other cuts of the contended traces and on generated ones, and how its ranges hold.
// usage: runtime-other
import { printTable } from './scheduling/tables.js';
import { mean, median, quantile, sum } from '../src/core/statistics.js';
import { RuntimeModel, type Tuple } from '../src/index.js';
import { bothErrors, meanScores, percent } from './runtime/scores.js';
import { generate, SHAPES } from './runtime/shapes.js';
import { tracesIn } from './runtime/traces.js';

const contended = await tracesIn(undefined, 'contended');
const altered = (change: (runs: Tuple[]) => Tuple[]): Tuple[][] => contended.map(({ runs }) => change(runs));
const every = (step: number, first: number): Tuple[][] =>
  altered((runs) => runs.filter((_, index) => index % step === first));
const probedEvery = (step: number): Tuple[][] =>
  altered((runs) =>
    runs.map((run, index) => (index % step === 0 ? run : { ...run, probe: undefined, signals: undefined })),
  );

const others: [string, Tuple[][], number, number?][] = [
  ['every 8th run, the other 7 offsets', [1, 2, 3, 4, 5, 6, 7].flatMap((first) => every(8, first)), 10],
  [
    'backwards in time',
    altered((runs) => runs.toReversed().map((run) => ({ ...run, time: -run.time! }))),
    50,
  ],
  ['timed probes only', altered((runs) => runs.map((run) => ({ ...run, signals: undefined }))), 50],
  ['readings on 1 run in 5', probedEvery(5), 50],

  [
    'no readings',
    altered((runs) => runs.map((run) => ({ ...run, probe: undefined, signals: undefined }))),
    50,
  ],
];
for (const [name, shape] of Object.entries(SHAPES)) {
  const made = [1, 2, 3, 4, 5].map((seed) => generate(shape, seed));
  others.push([name, made.map(({ runs }) => runs), 50, mean(made.map(({ oracle }) => oracle))]);
}
const rows: (string | undefined)[][] = [];
for (const [name, traces, warmup, oracle] of others) {
  const found = await meanScores(traces, warmup, ['default']);
  const rules = [...found].flatMap(([method, score]) => (method === 'default' ? [] : [score]));
  const best = (field: 'error' | 'logError'): number => Math.min(...rules.map((rule) => rule[field]));
  const ours = found.get('default')!;
  rows.push([
    name,
    bothErrors(ours),
    percent(ours.coverage),
    bothErrors({ error: best('error'), logError: best('logError') }),
    percent(oracle),
  ]);
}
printTable(['error / log error, %', 'default', 'in range', 'best simple rule for each', 'oracle'], rows);

const ranges = {
  quiet: [] as number[],
  busy: [] as number[],
  under99: [] as number[],
  totals: [] as number[],
};
for (const { runs } of contended) {
  const model = new RuntimeModel();
  const load = ({ probe }: Tuple): number => probe!.cpu! * probe!.memory! * probe!.disk!;
  const [quiet, busy] = [1 / 3, 2 / 3].map((q) => quantile(runs.map(load), q)) as [number, number];
  let expected = 0;
  for (const [index, run] of runs.entries()) {
    const predicted = model.predict(run)!;
    await model.learn(run);
    if (index < 50) continue;
    if (load(run) < quiet) ranges.quiet.push(predicted.high / predicted.low);
    if (load(run) > busy) ranges.busy.push(predicted.high / predicted.low);
    ranges.under99.push(Number(run.seconds <= predicted.quantile(0.99)));
    expected += predicted.mean;
  }
  ranges.totals.push(expected / sum(runs.slice(50).map(({ seconds }) => seconds)));
}
console.log(`
On contended, high is ${median(ranges.quiet).toFixed(2)} times low in the quietest third of runs, and ${median(ranges.busy).toFixed(2)} in the busiest.
${percent(mean(ranges.under99))} % of runs end within quantile(0.99). The means add up to ${percent(mean(ranges.totals))} % of the time taken.`);
