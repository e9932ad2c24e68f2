// Scales real BullMQ workers through bursts of jobs that sleep, every policy at once on a queue of its own.
//   npm run bench -- autoscaling-live --redis redis://… [--bursts 10]
import { randomUUID } from 'node:crypto';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { type Job, Queue, Worker } from 'bullmq';
import { autoscale, queueBacklog, withForerun } from '../src/adapters/bullmq/index.js';
import { Random } from '../src/core/random.js';
import { Forerun, ReplicaAdvisor } from '../src/index.js';
import { percent, printTable } from './scheduling/tables.js';

const { values } = parseArgs({
  options: { redis: { type: 'string' }, bursts: { type: 'string', default: '10' } },
});
if (!values.redis) throw new Error('Give --redis');
const connection = { url: values.redis };
const BURSTS = Number(values.bursts);
const [PERIOD, STARTUP, JOBS, MEAN_RUN, MOST_WORKERS] = [30, 6, 40, 1, 40];
/** A period shows only with the second burst, so figures are also given from the third on. */
const WARM_UP_BURSTS = 2;
const opening = Date.now() + 3000;
const burstAt = (burst: number): number => opening + 1000 * PERIOD * burst;

interface Trial {
  forerun: Forerun;
  queue: Queue<{ seconds: number; burst: number }>;
  withinSeconds: number;
  replicas(): number;
  scaleTo(replicas: number): void;
  signal: AbortSignal;
}

async function everySecond({ scaleTo, signal }: Trial, rule: () => Promise<number>): Promise<void> {
  for (; !signal.aborted; await sleep(1000)) scaleTo(Math.min(MOST_WORKERS, Math.ceil(await rule())));
}

const jobsIn = ({ queue }: Trial): Promise<number> => queue.getJobCountByTypes('waiting', 'active');

const byLength = (jobsPerWorker: number) => (trial: Trial) => {
  // Workers that are stopped while they start would be wasted, so the pool shrinks only with the jobs.
  return everySecond(trial, async () => {
    const jobs = await jobsIn(trial);
    return Math.max(jobs / jobsPerWorker, Math.min(jobs, trial.replicas()));
  });
};

/** It is told the period, the size of a burst and the mean run time. */
const aPeriodAgo = (margin: number) => (trial: Trial) =>
  everySecond(trial, async () => {
    const perBurst = (margin * JOBS * MEAN_RUN) / (trial.withinSeconds - MEAN_RUN);
    // A burst counts as coming for a second more, so that the pool outlasts the adding of its jobs.
    const burst = Math.ceil((Date.now() - 1000 - opening) / (1000 * PERIOD));
    const isNear = burst > 0 && burstAt(burst) - Date.now() <= 1000 * (STARTUP + 1);
    return isNear ? perBurst : Math.min(perBurst, await jobsIn(trial));
  });

const POLICIES: Record<string, (trial: Trial) => Promise<unknown>> = {
  async autoscale({ forerun, queue, withinSeconds, scaleTo, signal }) {
    const options = { withinSeconds, scaleTo, startupSeconds: STARTUP, maxReplicas: MOST_WORKERS };
    const scaler = await autoscale(forerun, queue, options);
    while (!signal.aborted) await sleep(100);
    await scaler.close();
  },
  'advice without a forecast'(trial) {
    const advisor = new ReplicaAdvisor({ now: Date.now, startupSeconds: STARTUP, maxReplicas: MOST_WORKERS });
    return everySecond(trial, async () => {
      const backlog = await queueBacklog(trial.forerun, trial.queue, { withinSeconds: trial.withinSeconds });
      return advisor.advise(backlog, { replicas: trial.replicas() })!.replicas;
    });
  },
  'a period ago, × 1': aPeriodAgo(1),
  'a period ago, × 1.2': aPeriodAgo(1.2),
  'queue length, 3 jobs a worker': byLength(3),
  'queue length, 8 jobs a worker': byLength(8),
};

async function runTrial(name: string, withinSeconds: number): Promise<string[]> {
  const forerun = await Forerun.open({ store: ':memory:', probe: false });
  const queue: Trial['queue'] = new Queue(`forerun-bench-${randomUUID()}`, { connection });
  const random = new Random(1);
  const runSeconds = (): number => MEAN_RUN * (0.7 + 0.6 * random.next());
  for (let run = 0; run < 20; run++) await forerun.record(`${queue.name}/nap`, { seconds: runSeconds() });

  const inTime = Array.from({ length: BURSTS }, () => 0);
  const paid = { all: 0, later: 0 };
  const nap = async ({ data, timestamp }: Job<{ seconds: number; burst: number }>): Promise<void> => {
    await sleep(1000 * data.seconds);
    if (Date.now() - timestamp <= 1000 * withinSeconds) inTime[data.burst]!++;
  };
  const processor = withForerun(forerun, nap, { progressSeconds: false });
  // Costs are counted from halfway between two bursts to halfway between two others.
  const [laterFrom, closing] = [burstAt(WARM_UP_BURSTS - 0.5), burstAt(BURSTS - 0.5)];
  const pool: { stop(): Promise<void>; isBusy(): boolean }[] = [];
  const stopped: Promise<void>[] = [];
  function startWorker(): (typeof pool)[number] {
    const bornAt = Date.now();
    let [worker, busy] = [undefined as Worker | undefined, false];
    const timer = setTimeout(() => {
      const work: typeof processor = (...job) => (
        (busy = true),
        processor(...job).finally(() => (busy = false))
      );
      worker = new Worker(queue.name, work, { connection });
    }, 1000 * STARTUP);
    return {
      isBusy: () => busy,
      async stop() {
        clearTimeout(timer);
        await worker?.close();
        paid.all += (Date.now() - bornAt) / 1000;
        paid.later += Math.max(0, Date.now() - Math.max(bornAt, laterFrom)) / 1000;
      },
    };
  }
  function scaleTo(replicas: number): void {
    while (pool.length < replicas) pool.push(startWorker());
    while (pool.length > replicas) {
      const newestIdle = pool.findLastIndex((worker) => !worker.isBusy());
      stopped.push(pool.splice(newestIdle, 1)[0]!.stop());
    }
  }

  const ending = new AbortController();
  const trial = {
    forerun,
    queue,
    withinSeconds,
    scaleTo,
    replicas: () => pool.length,
    signal: ending.signal,
  };
  const policy = POLICIES[name]!(trial);
  for (let burst = 0; burst < BURSTS; burst++) {
    await sleep(burstAt(burst) - Date.now());
    await queue.addBulk(
      Array.from({ length: JOBS }, () => ({ name: 'nap', data: { seconds: runSeconds(), burst } })),
    );
  }
  await sleep(closing - Date.now());
  ending.abort();
  await policy;
  scaleTo(0);
  await Promise.all(stopped);
  await queue.obliterate({ force: true });
  await Promise.all([queue.close(), forerun.close()]);
  const missed = (counts: number[]): string =>
    percent(1 - counts.reduce((a, b) => a + b) / (JOBS * counts.length));
  const later = inTime.slice(WARM_UP_BURSTS);
  return [
    `${withinSeconds} s`,
    name,
    missed(inTime),
    paid.all.toFixed(0),
    missed(later),
    paid.later.toFixed(0),
  ];
}

const delays = monitorEventLoopDelay();
delays.enable();
printTable(
  [
    'deadline',
    'policy',
    'missed',
    'worker-seconds',
    'missed from the third burst',
    'worker-seconds from then',
  ],
  await Promise.all(
    [5, 10].flatMap((seconds) => Object.keys(POLICIES).map((name) => runTrial(name, seconds))),
  ),
);
// A stall makes every policy late, so a run with a long one is best repeated on a quieter machine.
console.log(`The longest stall of this process was ${(delays.max / 1e6).toFixed(0)} ms.`);
