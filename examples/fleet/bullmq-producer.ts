// Adds a job for each size given, so that the shortest runs first.
//   REDIS_URL=redis://… FORERUN_STORE=postgres://… npx tsx examples/fleet/bullmq-producer.ts 8 1 4
import { Queue } from 'bullmq';
import { Forerun } from 'forerun';
import { shortJobsFirst } from 'forerun/bullmq';
import { setting } from './settings.js';
import { type Archive, description, QUEUE } from './work.js';

const forerun = await Forerun.open({ store: setting('FORERUN_STORE') });
const queue = new Queue<Archive>(QUEUE, { connection: { url: setting('REDIS_URL') } });
const add = shortJobsFirst(forerun, queue, description);

for (const megabytes of process.argv.slice(2).map(Number)) {
  const job = await add('compress', { megabytes });
  console.log(`${megabytes} MB has priority ${job.opts.priority}`);
}
await queue.close();
await forerun.close();
