// What labels that matter gain, and what labels that say nothing cost.
// usage: labels [--data DIR], where DIR holds runs/contended, runs/azure and runs/history
import { parseArgs } from 'node:util';
import { Random } from '../src/core/random.js';
import { mean, median } from '../src/core/statistics.js';
import { RuntimeModel, type Tuple } from '../src/index.js';
import { runsOf, SCENARIOS } from './labels/scenarios.js';
import { tracesIn } from './runtime/traces.js';

const UNSCORED = 50;
const SEEDS = [1, 2, 3];

/** 100 × the mean absolute log error of the median, the same for relative error, and the percentage in range. */
async function score(runs: Tuple[]): Promise<number[]> {
  const model = new RuntimeModel();
  const scores: number[][] = [];
  for (const [index, run] of runs.entries()) {
    const predicted = index >= UNSCORED && model.predict(run);
    if (predicted)
      scores.push([
        Math.abs(Math.log(predicted.quantile(0.5) / run.seconds)),
        Math.abs(predicted.seconds / run.seconds - 1),
        Number(predicted.low <= run.seconds && run.seconds <= predicted.high),
      ]);
    await model.learn(run);
  }
  return columnMeans(scores).map((value) => 100 * value);
}

function columnMeans(rows: number[][]): number[] {
  return rows[0]!.map((_, column) => mean(rows.map((row) => row[column]!)));
}

/** The median of the last nine runs with the same labels, a commit aside, scaled by size or limit. */
function ruleError(runs: Tuple[]): number {
  const rates = new Map<string, number[]>();
  const errors = runs.map(({ labels, size, limitSeconds, seconds }) => {
    const kind = JSON.stringify({ ...labels, commit: undefined });
    const rate = seconds / (size ?? limitSeconds ?? 1);
    const error = Math.abs(Math.log(median(rates.get(kind) ?? rates.get('') ?? [rate]) / rate));
    for (const key of [kind, '']) rates.set(key, [...(rates.get(key) ?? []), rate].slice(-9));
    return error;
  });
  return 100 * mean(errors.slice(UNSCORED));
}

for (const [name, draw] of Object.entries(SCENARIOS)) {
  const traces = SEEDS.map((seed) => runsOf(draw, 400, seed));
  const [error, , inside] = columnMeans(await Promise.all(traces.map(score)));
  const rule = mean(traces.map(ruleError)).toFixed(1);
  console.log(`${name}: log error ${error!.toFixed(1)} (rule: ${rule}), ${inside!.toFixed(0)} % in range`);
}

const random = new Random(1);
const USELESS: Record<string, (index: number) => Record<string, string> | undefined> = {
  none: () => undefined,
  'a hash for each run': (index) => ({ commit: `${index}` }),
  'a hash for every four runs': (index) => ({ commit: `${index >> 2}` }),
  'three random labels': () => ({
    a: `${random.below(2)}`,
    b: `${random.below(5)}`,
    c: `${random.below(30)}`,
  }),
};
const { data } = parseArgs({ options: { data: { type: 'string' } } }).values;
for (const set of data ? ['contended', 'azure', 'history'] : []) {
  const traces = await tracesIn(data!, set);
  for (const [name, labelsOf] of Object.entries(USELESS)) {
    const labelled = traces.map(({ runs }) =>
      runs.map((run, index) => ({ ...run, labels: labelsOf(index) })),
    );
    const [log, relative, inside] = columnMeans(await Promise.all(labelled.map(score))).map((x) =>
      x.toFixed(2),
    );
    console.log(`${set}, ${name}: log error ${log}, relative error ${relative} %, ${inside} % in range`);
  }
}

const crowded = new RuntimeModel();
for (let index = 1; index <= 100_000; index++) {
  await crowded.learn({ labels: { commit: `${index}` }, seconds: Math.exp(0.05 * random.normal()) });
  if (index === 1000 || index === 100_000)
    console.log(
      `${index} distinct values: snapshot of ${Math.round(JSON.stringify(crowded).length / 1000)} kB`,
    );
}
