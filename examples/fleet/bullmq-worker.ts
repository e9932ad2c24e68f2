//   REDIS_URL=redis://… FORERUN_STORE=postgres://… npx tsx examples/fleet/bullmq-worker.ts
import { once } from 'node:events';
import { type Job, Worker } from 'bullmq';
import { Forerun } from 'forerun';
import { withForerun } from 'forerun/bullmq';
import { setting, untilStopped } from './settings.js';
import { type Archive, compress, description, QUEUE } from './work.js';

const connection = { url: setting('REDIS_URL') };
const forerun = await Forerun.open({ store: setting('FORERUN_STORE') });

const processor = withForerun(forerun, (job: Job<Archive>) => compress(job.data), {
  ...description,
  defer: true,
});
const worker = new Worker(QUEUE, processor, { connection });
worker.on('completed', (job) => console.log(`compressed ${job.data.megabytes} MB`));
worker.on('error', (error) => console.error(error.message));

await once(untilStopped(), 'abort');
await worker.close();
await forerun.close();
