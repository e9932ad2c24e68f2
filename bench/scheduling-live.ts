// Real processes on two CPU sets, under four policies. About five minutes a scenario; needs Linux, taskset and gzip.
//   npm run bench -- scheduling-live [--scenario NAME] [--journal FILE [--minutes N]] [--tune]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { mean, median, sum } from '../src/core/statistics.js';
import { JOURNAL_OPTIONS, openJournal } from './scheduling/journal.js';
import { HELD_OUT_SEEDS, HOSTS, SCENARIOS, startsOf } from './scheduling/live/jobs.js';
import { byDefault, published, reactive, record, train } from './scheduling/live/policies.js';
import { type LiveResult, prepareInput, runLive } from './scheduling/live/run.js';
import { tune } from './scheduling/live/tune.js';
import { percent, printTable } from './scheduling/tables.js';

const { values } = parseArgs({
  options: { scenario: { type: 'string' }, ...JOURNAL_OPTIONS, tune: { type: 'boolean' } },
});
const scenarios = Object.entries(SCENARIOS).filter(([name]) => name === (values.scenario ?? name));
if (scenarios.length === 0) throw new Error(`--scenario must be one of ${Object.keys(SCENARIOS).join(', ')}`);

/** What `--tune` prints. */
const TUNED: Record<string, { reactive: object; default: object }> = {
  complementary: {
    reactive: { alpha: 0.6, threshold: 0.9, cooldownSeconds: 0 },
    default: { lookaheadSeconds: 0.6, moveCostSeconds: 0.03, cooldownSeconds: 0 },
  },
  unrelated: {
    reactive: { alpha: 0.6, threshold: 0.9, cooldownSeconds: 0.5 },
    default: { lookaheadSeconds: 0.3, moveCostSeconds: 0.015, cooldownSeconds: 0.5 },
  },
};

const once = openJournal(values);

async function compare(name: string, path: string): Promise<void> {
  const scenario = SCENARIOS[name]!;
  const speed = await once('gzip', async () => (await prepareInput(path)).bytesPerSecond);
  const input = await prepareInput(path, speed);
  const classifiers = await train(
    await once(`${name} training`, () => record(scenario, (...rest) => runLive(input, ...rest))),
  );
  const policies = Object.entries({
    static: undefined,
    reactive: reactive(TUNED[name]!.reactive),
    'published vote': published(classifiers),
    default: byDefault(classifiers, TUNED[name]!.default),
  }).map(([label, policy]) => ({ label, policy, runs: [] as LiveResult[] }));

  for (const seed of HELD_OUT_SEEDS) {
    // The policies take turns at going first, so that drift in the machine's speed falls on all alike.
    for (let turn = 0; turn < policies.length; turn++) {
      const { label, policy, runs } = policies[(turn + seed) % policies.length]!;
      runs.push(
        await once(`${name} ${label} ${seed}`, () => runLive(input, startsOf(scenario, seed), policy)),
      );
    }
  }

  const isEven = HELD_OUT_SEEDS.map(
    (seed) => startsOf(scenario, seed).filter(({ host }) => host === HOSTS[0]).length === 2,
  );
  const secondsOf = (runs: LiveResult[]) => runs.map(({ seconds }) => seconds);
  const [fixed, reacting] = policies.map(({ runs }) => secondsOf(runs)) as [number[], number[]];
  const even = (seconds: number[]) => sum(seconds.filter((_, run) => isEven[run]));
  printTable(
    [
      name,
      'mean s',
      'median s (range)',
      'saved',
      'saved from 2 + 2',
      'runs faster than reactive',
      'moves',
      'own CPU s',
    ],
    policies.map(({ label, runs }) => {
      const seconds = secondsOf(runs);
      return [
        label,
        mean(seconds).toFixed(1),
        `${median(seconds).toFixed(1)} (${Math.min(...seconds).toFixed(1)} to ${Math.max(...seconds).toFixed(1)})`,
        percent(1 - sum(seconds) / sum(fixed)),
        percent(1 - even(seconds) / even(fixed)),
        seconds.filter((one, run) => one < reacting[run]!).length,
        mean(runs.map(({ moves }) => moves)).toFixed(1),
        mean(runs.map(({ ownCpuSeconds }) => ownCpuSeconds)).toFixed(2),
      ];
    }),
  );
}

const folder = mkdtempSync(join(tmpdir(), 'forerun-live-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
for (const [name, scenario] of scenarios) {
  if (values.tune) console.log(name, JSON.stringify(await tune(scenario)));
  else await compare(name, join(folder, 'input'));
}
