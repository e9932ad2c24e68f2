// Error of the run-time learners on recorded and generated traces, beside the trivial rules and the Python peers.
// usage: runtime --data DIR [--python PATH] [MODEL…]
import { printTable } from '../src/cli/output.js';
import { type ModelName, replay, type ReplayScore, RuntimeModel, type Tuple } from '../src/index.js';
import { mean, median, quantile, sum } from '../src/core/statistics.js';
import { generate, SHAPES } from './runtime/shapes.js';
import { benchArguments, runPeers, type Trace, tracesIn } from './runtime/traces.js';

const { data, python, names } = benchArguments();
const learners = (
  names.length > 0 ? names : ['default', 'lasso', 'ridge', 'elastic-net', 'sgd', 'sgd-lasso']
) as ModelName[];
const [contended, azure, history] = (await Promise.all(
  ['contended', 'azure', 'history'].map((set) => tracesIn(data, set)),
)) as [Trace[], Trace[], Trace[]];

const percent = (fraction: number | undefined): string | undefined =>
  fraction === undefined ? undefined : (100 * fraction).toFixed(1);
const altered = (change: (runs: Tuple[]) => Tuple[]): Tuple[][] => contended.map(({ runs }) => change(runs));
const every = (step: number, first: number): Tuple[][] =>
  altered((runs) => runs.filter((_, index) => index % step === first));
const probedEvery = (step: number): Tuple[][] =>
  altered((runs) =>
    runs.map((run, index) => (index % step === 0 ? run : { ...run, probe: undefined, signals: undefined })),
  );

/** Each method's mean over the traces. One that did not predict every scored run is left out. */
async function scores(
  traces: Tuple[][],
  warmup: number,
  models = learners,
): Promise<Map<string, Omit<ReplayScore, 'name' | 'scored'>>> {
  const all: ReplayScore[] = [];
  for (const runs of traces) {
    const result = await replay(runs, { learners: models, warmup });
    all.push(
      ...[...result.learners, ...result.baselines].filter(({ scored }) => scored === runs.length - warmup),
    );
  }
  return new Map(
    [...new Set(all.map(({ name }) => name))].map((name) => {
      const own = all.filter((score) => score.name === name);
      return [
        name,
        {
          error: mean(own.map((score) => score.error!)),
          coverage: mean(own.map((score) => score.coverage ?? NaN)),
        },
      ];
    }),
  );
}

const sets = [
  { name: 'contended', files: contended, traces: altered((runs) => runs), warmup: 50, flags: [] },
  { name: 'sparse', files: contended, traces: every(8, 0), warmup: 10, flags: ['--every', '8'] },
  {
    name: 'timed probes only',
    files: contended,
    traces: altered((runs) => runs.map((run) => ({ ...run, signals: undefined }))),
    warmup: 50,
    flags: ['--no-signals'],
  },
  { name: 'azure', files: azure, traces: azure.map(({ runs }) => runs), warmup: 50, flags: [] },
  { name: 'history', files: history, traces: history.map(({ runs }) => runs), warmup: 50, flags: [] },
];
const columns: Map<string, number | undefined>[] = [];
for (const { files, traces, warmup, flags } of sets) {
  const ours = await scores(traces, warmup);
  const column = new Map([...ours].map(([name, { error }]) => [name, error]));
  for (const name of learners) column.set(`${name}: in range`, ours.get(name)?.coverage);
  if (python)
    for (const [name, error] of (await runPeers(python, files, flags)).errors)
      column.set(`Python: ${name}`, error);
  columns.push(column);
}
printTable(
  ['error, %', ...sets.map(({ name }) => name)],
  [...columns[0]!.keys()].map((name) => [name, ...columns.map((column) => percent(column.get(name)))]),
);

const others: [string, Tuple[][], number, number?][] = [
  ['every 8th run, the other 7 offsets', [1, 2, 3, 4, 5, 6, 7].flatMap((first) => every(8, first)), 10],
  ['every 3rd run', [0, 1, 2].flatMap((first) => every(3, first)), 20],
  [
    'backwards in time',
    altered((runs) => runs.toReversed().map((run) => ({ ...run, time: -run.time! }))),
    50,
  ],
  ['readings on 1 run in 5', probedEvery(5), 50],
  ['readings on 1 run in 20', probedEvery(20), 50],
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
  const found = await scores(traces, warmup, ['default', 'lasso']);
  const trivial = Math.min(
    ...[...found].flatMap(([method, { error }]) => (method.includes('last') ? [error!] : [])),
  );
  const { error, coverage } = found.get('default')!;
  rows.push([name, ...[error, coverage, found.get('lasso')?.error, trivial, oracle].map(percent)]);
}
console.log();
printTable(['other traces, %', 'default', 'in range', 'lasso', 'best trivial rule', 'oracle'], rows);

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
