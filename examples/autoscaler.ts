// Scales a pool of workers so that a queue of real jobs is done by its deadline.
import { pbkdf2 } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Forerun, type Prediction, predictBacklog, ReplicaAdvisor } from 'forerun';

const forerun = await Forerun.open({ store: ':memory:', probe: false });

/** Like many queue jobs, it mostly waits for a download and then computes a little. */
async function hashUpload(megabytes: number): Promise<void> {
  await sleep(40 * megabytes);
  await promisify(pbkdf2)('upload', 'salt', 3000 * megabytes, 32, 'sha256');
}

for (const size of [1, 6, 2, 5, 3, 4, 1, 6, 3, 5])
  await forerun.run('upload', () => hashUpload(size), { size });

const queue = Array.from({ length: 90 }, (_, index) => 1 + (index % 6));
const running = new Set<{ prediction: Prediction | undefined; startedAt: number }>();
const workers = new Set<Promise<void>>();
let replicas = 0;
let working = 0;

async function work(): Promise<void> {
  working++;
  while (queue.length > 0 && working <= replicas) {
    const size = queue.shift()!;
    const job = { prediction: await forerun.predict('upload', { size }), startedAt: Date.now() };
    running.add(job);
    await forerun.run('upload', () => hashUpload(size), { size });
    running.delete(job);
  }
  working--;
}

async function backlog() {
  const predictions = await Promise.all(queue.map((size) => forerun.predict('upload', { size })));
  return {
    queued: predictions.map((prediction) => ({ prediction })),
    running: [...running].map(({ prediction, startedAt }) => ({
      prediction,
      elapsedSeconds: (Date.now() - startedAt) / 1000,
    })),
  };
}

console.log(
  `One worker would need ${predictBacklog(await backlog())?.seconds.toFixed(1)} s. The deadline is 6 s.`,
);
const advisor = new ReplicaAdvisor({
  now: Date.now,
  confidence: 0.9,
  maxReplicas: 4 * availableParallelism(),
  stabilizationSeconds: 1,
});
const start = Date.now();
const elapsed = () => (Date.now() - start) / 1000;
while (queue.length > 0) {
  const advice = advisor.advise(await backlog(), { replicas, deadlineSeconds: 6 - elapsed() });
  if (advice && advice.replicas !== replicas) console.log(`${elapsed().toFixed(1)} s: ${advice.reason}`);
  replicas = advice?.replicas ?? Math.max(1, replicas);
  while (working < replicas && queue.length > 0) workers.add(work());
  await sleep(250);
}
await Promise.all(workers);
console.log(`Done after ${elapsed().toFixed(1)} s.`);
await forerun.close();
