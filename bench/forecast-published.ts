// Each published algorithm beside its scikit-learn twin at the same row cap. It takes minutes, so it prints as it goes.
// usage: forecast-published --data DIR [--python PATH] [ALGORITHM…]
import { summarise } from '../src/forecast/usage/scores.js';
import { SPECS } from '../src/forecast/usage/algorithms/specs.js';
import { type Algorithm, replayUsage, type TrainingPool, type UsageScore } from '../src/index.js';
import { benchArguments, cpuSeconds, peerScores } from './forecasts/traces.js';

const { traces, python, names } = benchArguments();
for (const algorithm of (names.length > 0 ? names : ['gnb', 'abc', 'rfc', 'mlpc', 'svc']) as Algorithm[]) {
  let seconds = 0;
  const pool: TrainingPool = async (task) => {
    seconds += await cpuSeconds(() => task.runHere());
  };
  const cases: UsageScore[] = [];
  for (const { samples } of traces) {
    const replay = await replayUsage(samples, { algorithms: [algorithm], pool });
    cases.push(...replay.cases.filter(({ method }) => method === algorithm));
  }
  const { maxRows } = SPECS[algorithm];
  const { macroF1, f1 } = summarise(cases)[0]!;
  const twin = python
    ? (await peerScores(python, [`${algorithm}=${maxRows}`], traces))[algorithm]
    : undefined;
  console.log(
    `${algorithm}, at most ${maxRows} rows: macro-F1 ${macroF1.toFixed(3)}, F1 ${f1?.toFixed(3)}, ${(seconds / cases.length).toFixed(3)} CPU s a model` +
      (twin
        ? `; scikit-learn ${twin.macroF1?.toFixed(3)}, ${twin.f1?.toFixed(3)}, ${twin.fitSeconds?.toFixed(3)} s`
        : ''),
  );
}
