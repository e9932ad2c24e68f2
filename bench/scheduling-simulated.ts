// 200 workloads cut from real usage traces, under every policy. About five minutes.
//   npm run bench -- scheduling-simulated --data DIR [--journal FILE [--minutes N]] [--tune]
import { parseArgs } from 'node:util';
import { oraclePolicy } from '../src/evaluate/simulation/oracle.js';
import { schedulerPolicy } from '../src/evaluate/simulation/simulate-cluster.js';
import { play, type Policy } from '../src/evaluate/simulation/world.js';
import { HorizonClassifier, Monitor, type SimulationResult, VoteAnalyzer } from '../src/index.js';
import { mean } from '../src/core/statistics.js';
import { JOURNAL_OPTIONS, openJournal } from './scheduling/journal.js';
import { reactivePolicy } from './scheduling/reactive.js';
import { percent, printTable } from './scheduling/tables.js';
import { TUNED, tuneBaselines } from './scheduling/tune-baselines.js';
import {
  type Cut,
  cutScenario,
  HELD_OUT_SEEDS,
  readTraces,
  SHAPES,
  STEP_SECONDS,
} from './scheduling/usage-scenarios.js';

const { values } = parseArgs({
  options: { data: { type: 'string' }, tune: { type: 'boolean' }, ...JOURNAL_OPTIONS },
});
if (!values.data) throw new Error('Give --data DIR, a folder that holds usage/*.csv');
const traces = readTraces(values.data);
if (values.tune) {
  console.log(JSON.stringify(tuneBaselines(traces)));
  process.exit(0);
}

const once = openJournal(values);

/** Trains a classifier on each trace, and gives each workload a tracker that has seen the rows before its cut. */
async function trackers(levels: boolean) {
  const classifiers: HorizonClassifier[] = [];
  for (const { name, samples, trainingRows } of traces) {
    const snapshot = await once(`${name} levels ${levels}`, async () => {
      const classifier = new HorizonClassifier({ levels, pool: (task) => task.runHere() });
      await classifier.fit(samples.slice(0, trainingRows));
      return classifier.toJSON();
    });
    classifiers.push(HorizonClassifier.fromJSON(snapshot));
  }
  return ({ sources }: Cut, workload: number) => {
    const { trace, start } = sources[workload]!;
    const before = traces[trace]!.samples.slice(0, start).map((row) => ({
      ...row,
      time: row.time - 1000 * STEP_SECONDS * start,
    }));
    return classifiers[trace]!.track(before);
  };
}
const [ofLevels, ofRises] = [await trackers(true), await trackers(false)];

for (const [index, shape] of SHAPES.entries()) {
  const tuned = TUNED[index]!;
  const policies: Record<string, (cut: Cut) => Policy> = {
    static: () => () => [],
    reactive: (cut) => reactivePolicy(cut, tuned.reactive),
    'published vote': (cut) =>
      schedulerPolicy(cut, STEP_SECONDS, {
        options: { policy: 'published' },
        monitor: (workload) =>
          new Monitor({ predictor: ofRises(cut, workload), analyzer: new VoteAnalyzer() }),
        when: 'profile-change',
      }),
    'default, no forecasts': (cut) => schedulerPolicy(cut, STEP_SECONDS, {}),
    default: (cut) =>
      schedulerPolicy(cut, STEP_SECONDS, {
        monitor: (workload) => new Monitor({ predictor: ofLevels(cut, workload) }),
      }),
    oracle: (cut) => oraclePolicy(cut, tuned.oracle),
    'ruthless oracle': (cut) => oraclePolicy(cut, tuned.ruthlessOracle),
  };
  const cuts = HELD_OUT_SEEDS.map((seed) => cutScenario(traces, shape, seed));
  const results = new Map<string, SimulationResult[]>();
  for (const [name, policyOf] of Object.entries(policies)) {
    const runs: SimulationResult[] = [];
    for (const cut of cuts)
      runs.push(await once(`${name} ${index} ${runs.length}`, () => play(cut, policyOf(cut))));
    results.set(name, runs);
  }
  const average = (name: string, figure: keyof SimulationResult) =>
    mean(results.get(name)!.map((result) => result[figure]));
  const lead = (name: string) => average('reactive', 'overloadShare') - average(name, 'overloadShare');
  printTable(
    [
      `${shape.hosts} hosts at ${percent(shape.load, 0)}`,
      'overload',
      'by seed',
      'unmet demand',
      'moves',
      'gap closed',
    ],
    [...results].map(([name, runs]) => [
      name,
      percent(average(name, 'overloadShare'), 2),
      runs.map(({ overloadShare }) => (100 * overloadShare).toFixed(1)).join(', '),
      percent(average(name, 'unmetShare'), 2),
      average(name, 'moves').toFixed(0),
      percent(lead(name) / lead('oracle'), 0),
    ]),
  );
}
