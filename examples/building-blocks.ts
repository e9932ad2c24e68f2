// Wires the five classes together by hand on a real job: Probe, TupleStore, SlidingWindowTrainer, ProgressiveNet and
// HorizonClassifier. `Forerun` does the first four's part for you, and the `Agent` does the last one's.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  collectProcessTree,
  HorizonClassifier,
  Probe,
  ProgressiveNet,
  type Sample,
  SlidingWindowTrainer,
  TupleStore,
} from 'forerun';

const RUNS = 20;
const BATCH_SIZE = 5;
const STEP_SECONDS = 0.05;
/** Computes, waits as if for a download, and computes again. */
const JOB = 'seq 400000 | gzip -9 > /dev/null; sleep 0.3; seq 400000 | sort -r > /dev/null';

/** Runs the job, and samples what its processes use. */
async function runJob(): Promise<{ seconds: number; samples: Sample[] }> {
  const start = performance.now();
  const child = spawn('sh', ['-c', JOB], { stdio: 'inherit' });
  const end = once(child, 'exit').then(() => performance.now());
  const samples: Sample[] = [];
  for await (const sample of collectProcessTree(child.pid!, { stepSeconds: STEP_SECONDS }))
    samples.push(sample);
  return { seconds: ((await end) - start) / 1000, samples };
}

const probe = new Probe();
const store = await TupleStore.open(':memory:');
const regression = new SlidingWindowTrainer({ batchSize: BATCH_SIZE, windowSize: 3 });
const network = new ProgressiveNet({ batchSize: BATCH_SIZE });
const usage: Sample[][] = [];
const show = (seconds?: number): string =>
  (seconds === undefined ? '-' : `${seconds.toFixed(2)} s`).padStart(11);

console.log('run  CPU probe regression    network   measured');
for (let number = 1; number <= RUNS; number++) {
  const conditions = { time: Date.now(), probe: await probe.measure() };
  const predictions = [regression, network].map((learner) => learner.predict(conditions)?.seconds);
  const { seconds, samples } = await runJob();
  console.log(
    String(number).padStart(3) + [conditions.probe.cpu, ...predictions, seconds].map(show).join(''),
  );

  const tuple = { ...conditions, seconds };
  await store.append('pack', tuple);
  await regression.learn(tuple);
  await network.learn(tuple);
  usage.push(samples);
}
console.log(
  `\nThe store holds ${(await store.read('pack')).length} runs. The network has ${network.layers} layers.`,
);
await store.close();

const classifier = new HorizonClassifier({ horizons: [4], resources: ['cpu'] });
await classifier.fit(usage.slice(0, -1));
const tracker = classifier.track();
console.log(
  `\nThe last run, which the classifier has not seen: cores in use, and expected ${4 * STEP_SECONDS} s later`,
);
for (const sample of usage.at(-1)!) {
  const [forecast] = tracker.push(sample);
  console.log(`${sample.cpu?.toFixed(2)}  ${forecast?.level?.median.toFixed(2)}`);
}
