// What forerun adds to a BullMQ job: empty jobs one at a time, with a plain processor and with a wrapped one.
//   npm run bench -- queue --redis redis://… --store postgres://…
import { randomUUID } from 'node:crypto';
import { parseArgs } from 'node:util';
import { type Processor, Queue, Worker } from 'bullmq';
import { Forerun, TupleStore } from 'forerun';
import { withForerun } from 'forerun/bullmq';

const JOBS = 2000;
const { values } = parseArgs({ options: { redis: { type: 'string' }, store: { type: 'string' } } });
if (!values.redis || !values.store) throw new Error('Give --redis and --store');
const connection = { url: values.redis };
const name = `forerun-bench-${randomUUID()}`;

async function msPerJob(processor: Processor): Promise<string> {
  const queue = new Queue(name, { connection });
  await queue.addBulk(Array.from({ length: JOBS }, () => ({ name: 'empty', data: {} })));
  const start = performance.now();
  const worker = new Worker(name, processor, { connection });
  let left = JOBS;
  await new Promise((resolve) => worker.on('completed', () => --left === 0 && resolve(left)));
  const ms = (performance.now() - start) / JOBS;
  await worker.close();
  await queue.obliterate();
  await queue.close();
  return `${ms.toFixed(2)} ms`;
}

const nothing = async (): Promise<void> => undefined;
// Unmeasured, so that the first case does not pay for warming BullMQ up.
await msPerJob(nothing);
console.log(`| plain | ${await msPerJob(nothing)} |`);
for (const address of [':memory:', values.store]) {
  const store = await TupleStore.open(address);
  const forerun = await Forerun.open({ store, probe: false });
  console.log(`| wrapped, ${address.split('//')[0]} | ${await msPerJob(withForerun(forerun, nothing))} |`);
  await forerun.close();
  await store.forget(`${name}/empty`);
  await store.close();
}
