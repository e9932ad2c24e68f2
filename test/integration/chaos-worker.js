// One worker of chaos.test.ts. It notes each event in a file at once, so that being killed loses no note.
import { pbkdf2 } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { Worker } from 'bullmq';
import { Forerun } from 'forerun';
import { withForerun } from 'forerun/bullmq';

const { redisUrl, store, host, notes } = JSON.parse(process.argv[2]);
const note = (event) => appendFileSync(notes, `${JSON.stringify({ pid: process.pid, ...event })}\n`);

const forerun = await Forerun.open({ store, host, waitSeconds: 2, onWarning: () => undefined });
const finish = forerun.finish.bind(forerun);
forerun.finish = async (ticket, options) => {
  note({ type: 'ran', id: ticket.id });
  const finished = await finish(ticket, options);
  note({ type: finished.stored ? 'acknowledged' : 'kept', id: ticket.id });
  return finished;
};

const derive = async ({ id, data }) =>
  (await promisify(pbkdf2)(id, 'salt', data.rounds, 8, 'sha256')).toString('hex');
const processor = withForerun(forerun, derive, { size: (job) => job.data.rounds });
const locks = { lockDuration: 5000, stalledInterval: 2000, maxStalledCount: 100 };
new Worker('chaos', processor, { connection: { url: redisUrl }, ...locks }).on('error', () => undefined);

process.on('message', async ({ job, options, now }) => {
  Date.now = () => now;
  process.send(await forerun.predict(job, options));
});
process.on('disconnect', () => process.exit());
process.send('ready');
