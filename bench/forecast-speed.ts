// Fit time beside scikit-learn's forest and LightGBM, its growth with rows, and the cost of following 10,000 workloads.
// usage: forecast-speed --data DIR [--python PATH]
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { HorizonClassifier, type Sample } from '../src/index.js';
import { benchArguments, cpuSeconds, onThisThread, peerScores } from './forecasts/traces.js';

const WORKLOADS = 10_000;
const WARM_SAMPLES = 450;
const ROUNDS = 5;

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as () => void;

function liveBytes(): number {
  // Buffers are freed only at the second collection.
  collectGarbage();
  collectGarbage();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

const { traces, python } = benchArguments();
const training = traces.map(({ samples }) => samples.slice(0, Math.floor(0.7 * samples.length)));

/** CPU seconds for each resource and horizon, the features and the calibration included. */
async function secondsPerModel(histories: Sample[][], levels: boolean): Promise<number> {
  const classifier = new HorizonClassifier({ levels, pool: onThisThread });
  const seconds = await cpuSeconds(async () => {
    for (const history of histories) await classifier.fit(history);
  });
  return seconds / histories.length / classifier.models.length;
}

console.log(`boosted, direction: ${(await secondsPerModel(training, false)).toFixed(3)} CPU s a model`);
console.log(
  `boosted, direction and levels: ${(await secondsPerModel(training, true)).toFixed(3)} CPU s a model`,
);
for (const [name, { fitSeconds }] of Object.entries(
  python ? await peerScores(python, ['rfc', 'lightgbm'], traces) : {},
))
  console.log(`${name}: ${fitSeconds?.toFixed(3)} CPU s a model`);

const longest = training.reduce((most, each) => (each.length > most.length ? each : most));
const sampleAt = (row: number): Sample => ({ ...longest[row % longest.length]!, time: row * 3000 });
for (const rows of [longest.length, 10 * longest.length]) {
  const history = Array.from({ length: rows }, (_, row) => sampleAt(row));
  const [direction, both] = [await secondsPerModel([history], false), await secondsPerModel([history], true)];
  console.log(`${rows} rows: ${direction.toFixed(3)} CPU s a model, ${both.toFixed(3)} with levels`);
}

const classifier = new HorizonClassifier({ pool: onThisThread });
await classifier.fit(longest);
const snapshot = JSON.stringify(classifier);
for (const [name, models] of [
  ['one shared model', 1],
  ['1,000 copies of the model', 1000],
] as const) {
  const empty = liveBytes();
  const classifiers = Array.from({ length: models }, () => HorizonClassifier.fromJSON(JSON.parse(snapshot)));
  const withModels = liveBytes();
  // Each workload is at its own point of the trace, so that they take different paths through the trees.
  const trackers = Array.from({ length: WORKLOADS }, (_, workload) =>
    classifiers[workload % models]!.track(
      Array.from({ length: WARM_SAMPLES }, (_, row) => sampleAt(workload + row)),
    ),
  );
  const bytes = (liveBytes() - withModels) / WORKLOADS;
  const seconds = await cpuSeconds(() => {
    for (let round = 0; round < ROUNDS; round++)
      trackers.forEach((tracker, workload) => tracker.push(sampleAt(workload + WARM_SAMPLES + round)));
  });
  console.log(
    `${WORKLOADS} workloads, ${name}: ${(seconds / ROUNDS).toFixed(2)} CPU s a step, ${(bytes / 1000).toFixed(1)} kB a workload` +
      (models > 1
        ? `, ${((withModels - empty) / models / 1000).toFixed(0)} kB a model, ${(snapshot.length / 1000).toFixed(0)} kB as JSON`
        : ''),
  );
}
