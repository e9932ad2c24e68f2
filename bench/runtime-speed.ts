// Cost of the run-time learners, beside River's forest. It needs a quiet machine, and about a minute.
// usage: runtime-speed [--python PATH] [RELEASE…], where RELEASE is the dist/index.js of another release
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import {
  type Learner,
  OnlineRegressor,
  ProgressiveNet,
  RuntimeModel,
  SlidingWindowTrainer,
  type Tuple,
} from 'forerun';
import { mean, median } from '../src/core/statistics.js';
import { loadTensorFlow } from '../src/system/tensorflow.js';
import { benchArguments, runPeers, tracesIn } from './runtime/traces.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as () => void;
const { data, python, names } = benchArguments();
const traces = await tracesIn(data, 'contended');
const micros = (seconds: number): string => `${(seconds * 1e6).toFixed(1)} µs`;

/** Wall-clock seconds for one prediction and one `learn`, going round `runs` until `count` are done. */
async function perRun(learner: Learner, runs: Tuple[], count = runs.length): Promise<number> {
  const began = performance.now();
  for (let index = 0; index < count; index++) {
    const run = runs[index % runs.length]!;
    learner.predict(run);
    await learner.learn(run);
  }
  return (performance.now() - began) / 1000 / count;
}

async function overTraces(create: () => Learner): Promise<number> {
  const times: number[] = [];
  for (const { runs } of traces) times.push(await perRun(create(), runs));
  return mean(times);
}

const passes: number[] = [];
const releases = await Promise.all(
  names.map(async (path) => {
    const release = (await import(pathToFileURL(path).href)) as { RuntimeModel: new () => Learner };
    return { path, release, passes: [] as number[] };
  }),
);
while (passes.length < 21) {
  passes.push(await overTraces(() => new RuntimeModel()));
  for (const other of releases) other.passes.push(await overTraces(() => new other.release.RuntimeModel()));
}
for (const other of releases) console.log(`${other.path}: ${micros(median(other.passes))} a run`);
console.log(
  `RuntimeModel: ${micros(median(passes))} a run (median of 21 passes; the first, while compiling: ${micros(passes[0]!)})`,
);
if (python) {
  const river = mean((await runPeers(python, traces, ['--river-only'])).riverSeconds);
  console.log(`River's forest: ${micros(river)} a run, ${(river / median(passes)).toFixed(0)} times as long`);
}

const { runs } = traces[0]!;
const model = new RuntimeModel();
for (const count of [10_000, 90_000]) {
  const seconds = await perRun(model, runs, count);
  collectGarbage();
  const heap = `heap ${(process.memoryUsage().heapUsed / 1e6).toFixed(1)} MB`;
  const snapshot = `snapshot ${(JSON.stringify(model).length / 1e3).toFixed(0)} kB`;
  console.log(
    `RuntimeModel up to run ${model.predict()!.runs}: ${micros(seconds)} a run, ${heap}, ${snapshot}`,
  );
}

const endless = (): Learner => new SlidingWindowTrainer({ batchSize: 1, windowSize: Infinity });
const old = endless();
await perRun(old, runs, 100_000);
const early: number[] = [];
const late: number[] = [];
while (early.length < 21) {
  const young = endless();
  await perRun(young, runs, 100);
  early.push(await perRun(young, runs.slice(100, 200)));
  late.push(await perRun(old, runs.slice(100, 200)));
}
console.log(
  `Lasso, batch 1 on all history: ${micros(median(early))} at run 100, ${micros(median(late))} at run 100,000`,
);

for (const [name, Class] of Object.entries({ SlidingWindowTrainer, OnlineRegressor }))
  console.log(`${name}: ${(50_000 * (await overTraces(() => new Class()))).toFixed(1)} ms a batch of 50`);
await loadTensorFlow();
const delay = monitorEventLoopDelay({ resolution: 1 });
delay.enable();
const batchMs = 50_000 * (await overTraces(() => new ProgressiveNet()));
delay.disable();
const stalls = `${(delay.percentile(99) / 1e6).toFixed(1)} ms at the 99th percentile and ${(delay.max / 1e6).toFixed(0)} ms at most`;
console.log(`ProgressiveNet: ${batchMs.toFixed(0)} ms a batch of 50; the event loop waited ${stalls}`);
