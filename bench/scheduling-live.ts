// Real jobs beside stress-ng neighbours that nobody registered, under four policies. About five minutes a seed; needs
// Linux, two CPUs, taskset and stress-ng.
//   npm run bench -- scheduling-live [--seeds N] [--scenario NAME] [--simulated] [--journal FILE [--minutes N]] [--tune]
import { parseArgs } from 'node:util';
import { mean, sum } from '../src/core/statistics.js';
import { JOURNAL_OPTIONS, openJournal } from './scheduling/journal.js';
import { type LiveResult, runLive } from './scheduling/neighbours/live.js';
import { agent, reactive } from './scheduling/neighbours/policies.js';
import { FIRST_HELD_OUT_SEED, SCENARIOS, trialOf } from './scheduling/neighbours/scenarios.js';
import { simulate } from './scheduling/neighbours/simulated.js';
import { tune } from './scheduling/neighbours/tune.js';
import { percent, printTable } from './scheduling/tables.js';

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '3' },
    scenario: { type: 'string' },
    simulated: { type: 'boolean' },
    tune: { type: 'boolean' },
    ...JOURNAL_OPTIONS,
  },
});
if (values.tune) {
  console.log(JSON.stringify(await tune()));
  process.exit(0);
}
const scenarios = Object.entries(SCENARIOS).filter(([name]) => name === (values.scenario ?? name));
if (scenarios.length === 0)
  throw new Error(`--scenario must be one of: ${Object.keys(SCENARIOS).join('; ')}`);

/** What `--tune` prints. */
const REACTIVE = { alpha: 1, trigger: 0.4, busiest: 0.8, cooldownSeconds: 0 };
const AGENT = { lookaheadSeconds: 1.5, moveCostSeconds: 0.1, cooldownSeconds: 0 };
const POLICIES = Object.entries({
  'staying put': undefined,
  reactive: reactive(REACTIVE),
  'agent, no forecasts': agent(AGENT, false),
  // From the end of a move to the end of the lookahead, in steps.
  agent: agent(AGENT, { horizons: [2, 4, 8], pool: (task) => task.runHere() }),
});

// Exiting ends the neighbours, which a signal alone would leave behind.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
const once = openJournal(values);
const results = scenarios.map(() => POLICIES.map((): Partial<LiveResult>[] => []));
for (let round = 0; round < Number(values.seeds); round++) {
  for (const [row, [name, scenario]] of scenarios.entries()) {
    const seed = FIRST_HELD_OUT_SEED + round;
    const trial = trialOf(scenario, seed);
    // The policies take turns at going first, so that drift in the machine's speed falls on all alike.
    for (let turn = 0; turn < POLICIES.length; turn++) {
      const column = (turn + round + row) % POLICIES.length;
      const [label, policy] = POLICIES[column]!;
      const run = () => (values.simulated ? simulate(trial, policy) : runLive(trial, policy));
      results[row]![column]!.push(
        await once(`${values.simulated ? 'simulated' : 'live'} ${name} ${label} ${seed}`, run),
      );
    }
  }
}

const figures = (runs: Partial<LiveResult>[], name: keyof LiveResult) => runs.map((run) => run[name] ?? NaN);
const labels = POLICIES.slice(1).map(([label]) => label);
printTable(
  ['run time saved (least to most)', 'staying put', ...labels],
  results.map(([fixed, ...others], row) => {
    const before = figures(fixed!, 'seconds');
    const cells = others.map((runs) => {
      const after = figures(runs, 'seconds');
      const bySeed = after.map((seconds, seed) => 100 * (1 - seconds / before[seed]!));
      return `${percent(1 - sum(after) / sum(before))} (${Math.min(...bySeed).toFixed(0)} to ${Math.max(...bySeed).toFixed(0)})`;
    });
    return [scenarios[row]![0], `${mean(before).toFixed(1)} s`, ...cells];
  }),
);
printTable(
  ['mean of a run', ...labels],
  (values.simulated ? (['moves'] as const) : (['moves', 'ownCpuSeconds'] as const)).map((name) => [
    name,
    ...labels.map((_, index) => mean(results.flatMap((row) => figures(row[index + 1]!, name))).toFixed(2)),
  ]),
);
