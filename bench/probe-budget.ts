// The default model's error when probes are taken within the default budget, beside always and never.
//   npm run bench -- probe-budget --data DIR
// Each trace is also replayed as if its job were longer, with probes that cost the same, so that more are affordable.
import { replay, type Tuple } from '../src/index.js';
import { probeIsDue } from '../src/jobs/readings.js';
import { JobState } from '../src/jobs/history/job-state.js';
import { mean } from '../src/core/statistics.js';
import { benchArguments, tracesIn } from './runtime/traces.js';

const PROBE_SECONDS = 0.25;

/** The runs with the readings that the budget would not have paid for taken out, and the share of time spent. */
async function withinBudget(runs: Tuple[]): Promise<{ runs: Tuple[]; share: number }> {
  const state = new JobState(undefined, undefined);
  const kept: Tuple[] = [];
  for (const run of runs) {
    const { time, size, seconds } = run;
    const due = probeIsDue(state, { time, size }, PROBE_SECONDS);
    kept.push(due ? run : { time, size, seconds, signals: { runnable: run.signals!.runnable! } });
    await state.learn({ ...kept.at(-1)!, id: 'run', outcome: 'ok' }, kept.length);
  }
  return {
    runs: kept,
    share:
      mean(kept.slice(30).map((run) => (run.probe ? PROBE_SECONDS : 0))) /
      mean(kept.slice(30).map((run) => run.seconds)),
  };
}

const traces = (await tracesIn(benchArguments().data, 'contended')).map(({ runs }) => runs);
const percent = (values: number[]): number => Number((100 * mean(values)).toFixed(1));
const replayed = (all: Tuple[][]) => Promise.all(all.map((runs) => replay(runs)));
const row = async (all: Tuple[][]) => {
  const scores = (await replayed(all)).map(({ learners }) => learners[0]!);
  return {
    'error %': percent(scores.map(({ error }) => error!)),
    'coverage %': percent(scores.map(({ coverage }) => coverage!)),
  };
};

const rows: Record<string, object> = { 'always probed': await row(traces) };
for (const typicalSeconds of [30, 5, 0.5]) {
  const budgeted = await Promise.all(
    traces.map((runs) => {
      const scale = typicalSeconds / mean(runs.map(({ seconds }) => seconds));
      return withinBudget(
        runs.map((run) => ({
          ...run,
          time: run.time! * scale - runs[0]!.time! * scale,
          seconds: run.seconds * scale,
        })),
      );
    }),
  );
  const spent = { 'time probing %': percent(budgeted.map(({ share }) => share)) };
  rows[`budget, job of ${typicalSeconds} s`] = { ...(await row(budgeted.map(({ runs }) => runs))), ...spent };
}
rows['never probed'] = await row(
  traces.map((runs) => runs.map(({ time, size, seconds }) => ({ time, size, seconds }))),
);
rows['same as last run'] = {
  'error %': percent((await replayed(traces)).map(({ baselines }) => baselines[0]!.error!)),
};
console.table(rows);
