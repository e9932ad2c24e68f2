// Serves the replica advice for the queue of bullmq-worker.ts. scaled-object.yaml points KEDA at it.
//   REDIS_URL=redis://… FORERUN_STORE=postgres://… TOKEN=… PORT=8080 npx tsx examples/fleet/keda.ts
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Queue } from 'bullmq';
import { Forerun } from 'forerun';
import { autoscale } from 'forerun/bullmq';
import { kedaHandler } from 'forerun/keda';
import { listenHost, setting, untilStopped } from './settings.js';
import { type Archive, description, QUEUE } from './work.js';

const forerun = await Forerun.open({ store: setting('FORERUN_STORE') });
const queue = new Queue<Archive>(QUEUE, { connection: { url: setting('REDIS_URL') } });
const scaler = await autoscale(forerun, queue, {
  ...description,
  withinSeconds: 120,
  // The wait for KEDA or the HPA to ask (15 s), and then the start of a pod.
  startupSeconds: 25,
  // The pods' 30 s of grace, less that same wait, during which they still take jobs.
  drainSeconds: 15,
  intervalSeconds: 5,
  // The ScaledObject's maxReplicaCount.
  maxReplicas: 50,
});

const handler = kedaHandler(() => scaler.advice, { token: setting('TOKEN') });
const server = createServer((request, response) =>
  request.url === '/advice' ? handler(request, response) : response.writeHead(404).end(),
).listen(Number(setting('PORT')), listenHost, () => console.log('listening'));

await once(untilStopped(), 'abort');
server.close();
await scaler.close();
await queue.close();
await forerun.close();
