// Scores the default forecaster beside the trivial rules, scikit-learn's forest and LightGBM.
// usage: forecast-accuracy --data DIR [--python PATH]
import { basename } from 'node:path';
import { summarise } from '../src/forecast/usage/scores.js';
import { replayUsage, type UsageCaseScore, type UsageScore } from '../src/index.js';
import { benchArguments, onThisThread, peerScores } from './forecasts/traces.js';

function rounded(scores: Record<string, object>): Record<string, object> {
  return JSON.parse(
    JSON.stringify(scores, (_, value: unknown) =>
      typeof value === 'number' ? Number(value.toFixed(3)) : value,
    ),
  ) as Record<string, object>;
}

function show(title: string, scores: UsageScore[]): void {
  console.log(title);
  console.table(
    rounded(Object.fromEntries(summarise(scores).map(({ method, ...score }) => [method, score]))),
  );
}

const { traces, python } = benchArguments();
const cases: (UsageCaseScore & { trace: string })[] = [];
for (const { path, samples } of traces) {
  const replay = await replayUsage(samples, { pool: onThisThread });
  cases.push(...replay.cases.map((each) => ({ ...each, trace: basename(path, '.csv') })));
}
const boosted = cases.filter(({ method }) => method === 'boosted');
show('All cases', cases);
show(
  'boosted, by horizon',
  boosted.map((each) => ({ ...each, method: String(each.horizon) })),
);
show(
  'boosted, by trace',
  boosted.map((each) => ({ ...each, method: each.trace })),
);
if (python) console.table(rounded(await peerScores(python, ['rfc', 'lightgbm', 'lightgbm-level'], traces)));
