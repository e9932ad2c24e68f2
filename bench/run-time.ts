// Error of the run-time learners on recorded traces, beside the simple rules and the Python peers.
// usage: run-time [--data DIR] [--python PATH] [MODEL…]
import { printTable } from './scheduling/tables.js';
import type { ModelName } from '../src/index.js';
import { bothErrors, type MeanScore, meanScores, percent } from './runtime/scores.js';
import { benchArguments, runPeers, tracesIn } from './runtime/traces.js';

const { data, python, names } = benchArguments();
const learners = (names.length > 0 ? names : ['default', 'lasso', 'sgd']) as ModelName[];
const SETS = [
  { name: 'contended', from: 'contended', every: 1, warmup: 50 },
  { name: 'sparse', from: 'contended', every: 8, warmup: 10 },
  { name: 'azure', from: 'azure', every: 1, warmup: 50 },
  { name: 'history', from: 'history', every: 1, warmup: 50 },
];

const columns = new Map<string, Map<string, MeanScore>>();
for (const { name, from, every, warmup } of SETS) {
  const files = await tracesIn(data, from);
  if (files.length === 0) continue;
  const traces = files.map(({ runs }) => runs.filter((_, index) => index % every === 0));
  const column = await meanScores(traces, warmup, learners);
  const peers = python ? (await runPeers(python, files, ['--every', String(every)])).scores : {};
  for (const [peer, score] of Object.entries(peers)) column.set(peer, score);
  columns.set(name, column);
}

const scores = [...columns.values()];
printTable(
  ['error / log error, %', ...columns.keys()],
  [
    ...[...scores[0]!.keys()].map((name) => [name, ...scores.map((column) => bothErrors(column.get(name)))]),
    ...learners.map((name) => [
      `${name}: in range`,
      ...scores.map((column) => percent(column.get(name)?.coverage)),
    ]),
  ],
);
if (!python) console.log('\n--python PATH adds LightGBM, River and scikit-learn.');
if (!data) console.log('--data DIR adds the sets in DIR/runs/azure and DIR/runs/history.');
