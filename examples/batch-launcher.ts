// Orders a batch of real jobs by their predicted times, and starts each one when the machine suits it.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Forerun, orderQueue, predictBacklog, Probe, type Reading, runOrWait } from 'forerun';

const forerun = await Forerun.open({ store: ':memory:' });
const text = Buffer.from(randomBytes(8e6).toString('hex'));
const compress = (megabytes: number, probe?: Reading) =>
  forerun.run('compress', () => promisify(gzip)(text.subarray(0, megabytes * 1e6)), {
    size: megabytes,
    probe,
  });

for (const megabytes of [1, 4, 2, 8, 1, 3, 6, 2, 1, 5]) await compress(megabytes);

const batch = await Promise.all(
  [
    { name: 'archive', size: 16, deadlineSeconds: 20 },
    { name: 'logs', size: 4, deadlineSeconds: 20 },
    { name: 'invoice', size: 8, deadlineSeconds: 2 },
    { name: 'notes', size: 1, deadlineSeconds: 20 },
  ].map(async (job) => ({ ...job, prediction: await forerun.predict('compress', { size: job.size }) })),
);
const ordered = orderQueue(batch);
console.log(`Order: ${ordered.map(({ name }) => name).join(', ')}`);
console.log(
  `With 90 % confidence, the work takes at most ${predictBacklog({ queued: ordered })?.quantile(0.9).toFixed(2)} s`,
);

const start = Date.now();
for (const { name, size, deadlineSeconds, prediction } of ordered) {
  // A probe says how the machine is now; history alone says how it usually is.
  const probe = await new Probe().measure();
  const advice = runOrWait({
    now: await forerun.predict('compress', { size, probe }),
    later: prediction,
    waitSeconds: 1,
    deadlineSeconds: deadlineSeconds - (Date.now() - start) / 1000,
  });
  console.log(`${name}: ${advice.action}, as ${advice.reason}`);
  if (advice.action === 'wait') await sleep(1000);
  const { seconds } = await compress(size, advice.action === 'run' ? probe : undefined);
  console.log(`${name}: took ${seconds.toFixed(2)} s`);
}
await forerun.close();
