// Scales a pool ahead of bursts whose period it is not told. A worker takes longer to start than a job may wait, so
// only a forecast can be in time. For a BullMQ queue, `autoscale` is this whole loop: see fleet/bullmq-autoscaler.ts.
import { setTimeout as sleep } from 'node:timers/promises';
import { ArrivalModel, Forerun, ReplicaAdvisor } from 'forerun';

const [BURSTS, JOBS_PER_BURST, PERIOD_MS, STEP_MS] = [5, 16, 2000, 100];
const [startupSeconds, withinSeconds] = [0.5, 0.5];

const forerun = await Forerun.open({ store: ':memory:', probe: false });
const waiting: { arrivedAt: number }[] = [];
const running = new Set<{ startedAt: number }>();
const workers: { stop: AbortController; ended: Promise<void> }[] = [];
let inTime = 0;

async function work(stop: AbortSignal): Promise<void> {
  for (await sleep(1000 * startupSeconds); !stop.aborted; await sleep(2)) {
    const job = waiting.shift();
    if (!job) continue;
    const run = { startedAt: Date.now() };
    running.add(run);
    await forerun.run('thumbnail', () => sleep(80 + 40 * Math.random()));
    running.delete(run);
    if (Date.now() - job.arrivedAt <= 1000 * withinSeconds) inTime++;
  }
}

function scaleTo(replicas: number): Promise<unknown> {
  while (workers.length < replicas) {
    const stop = new AbortController();
    workers.push({ stop, ended: work(stop.signal) });
  }
  return Promise.all(workers.splice(replicas).map(({ stop, ended }) => (stop.abort(), ended)));
}

const arrivals = new ArrivalModel({ stepSeconds: STEP_MS / 1000 });
const advisor = new ReplicaAdvisor({ now: Date.now, startupSeconds, maxReplicas: 16 });

/** One turn of the loop: predict the jobs that are here, and advise for them and for those to come. */
async function turn(): Promise<void> {
  const prediction = await forerun.predict('thumbnail');
  const secondsSince = (time: number): number => (Date.now() - time) / 1000;
  const advice = advisor.advise(
    {
      queued: waiting.map((job) => ({
        prediction,
        deadlineSeconds: withinSeconds - secondsSince(job.arrivedAt),
      })),
      running: [...running].map((job) => ({ prediction, elapsedSeconds: secondsSince(job.startedAt) })),
      coming: { arrivals, prediction, withinSeconds },
      alwaysAdvise: true,
    },
    { replicas: workers.length },
  );
  if (advice) void scaleTo(advice.replicas);
}

let time = Date.now();
for (let burst = 1; burst <= BURSTS; burst++) {
  const pool: number[] = [];
  for (let step = 0; step < PERIOD_MS / STEP_MS; step++, time += STEP_MS) {
    const count = step === 8 ? JOBS_PER_BURST : 0;
    waiting.push(...Array.from({ length: count }, () => ({ arrivedAt: Date.now() })));
    await turn();
    pool.push(workers.length);
    await sleep(Math.max(0, time + STEP_MS - Date.now()));
    arrivals.learn({ time, count });
  }
  console.log(
    `Burst ${burst}: ${inTime} of ${JOBS_PER_BURST} jobs in time. Workers: ${pool.slice(0, 8).join(' ')} [burst] ${pool.slice(8).join(' ')}`,
  );
  inTime = 0;
}
await scaleTo(0);
await forerun.close();
