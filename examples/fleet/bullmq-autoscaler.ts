// Runs as many processes of bullmq-worker.ts on this machine as its queue needs.
//   REDIS_URL=redis://… FORERUN_STORE=postgres://… npx tsx examples/fleet/bullmq-autoscaler.ts
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { Queue } from 'bullmq';
import { Forerun } from 'forerun';
import { autoscale } from 'forerun/bullmq';
import { setting, untilStopped } from './settings.js';
import { type Archive, description, QUEUE } from './work.js';

const stopped = once(untilStopped(), 'abort');
const forerun = await Forerun.open({ store: setting('FORERUN_STORE') });
const queue = new Queue<Archive>(QUEUE, { connection: { url: setting('REDIS_URL') } });
const workers = new Set<ChildProcess>();

function scaleTo(replicas: number): void {
  console.log(`scaling to ${replicas}`);
  while (workers.size < replicas) {
    const worker = fork(new URL('bullmq-worker.ts', import.meta.url));
    workers.add(worker.on('exit', () => workers.delete(worker)));
  }
  // The newest go first. A worker finishes its job before it exits.
  for (const worker of [...workers].slice(replicas)) {
    workers.delete(worker);
    worker.kill('SIGTERM');
  }
}

const scaler = await autoscale(forerun, queue, {
  ...description,
  withinSeconds: 15,
  startupSeconds: 3,
  drainSeconds: Infinity,
  maxReplicas: availableParallelism(),
  scaleTo,
  replicas: () => workers.size,
});

await stopped;
await scaler.close();
scaleTo(0);
await queue.close();
await forerun.close();
