// Scales real BullMQ workers, which really start and stop, through traffic of jobs that sleep. Every trial runs at once,
// on a queue of its own, and it takes as many minutes as there are bursts.
//   npm run bench -- autoscaling-live --redis redis://… [--bursts 10] [--seeds 5]
import { randomUUID } from 'node:crypto';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { type Job, Queue, Worker } from 'bullmq';
import { autoscale } from '../src/adapters/bullmq/index.js';
import { Stabilizer } from '../src/advice/replicas/scale-down.js';
import { turnSecondsFor } from '../src/advice/replicas/coming-jobs.js';
import { Random } from '../src/core/random.js';
import { mean, sum } from '../src/core/statistics.js';
import { Pool } from '../src/evaluate/scaling/pool.js';
import { Forerun } from '../src/index.js';
import { percent, printTable } from './scheduling/tables.js';

const { values } = parseArgs({
  options: {
    redis: { type: 'string' },
    bursts: { type: 'string', default: '10' },
    seeds: { type: 'string', default: '5' },
  },
});
if (!values.redis) throw new Error('Give --redis');
// Early releases of BullMQ 5 ignore `url`.
const { hostname: host, port } = new URL(values.redis);
const connection = { url: values.redis, host, port: Number(port) || undefined };
const [BURSTS, SEEDS] = [Number(values.bursts), Number(values.seeds)];
const [PERIOD, STARTUP, CONCURRENCY, MEAN_RUN, BURST_JOBS, OTHERS_PER_SECOND] = [60, 10, 2, 3, 40, 0.2];
const DEADLINES = { tight: STARTUP, loose: 4 * STARTUP };
/** A period shows only once it has come round, so scores count from half a period before the fourth burst. */
const [SCORED_FROM, END] = [3 * PERIOD, BURSTS * PERIOD];
const TUNED_MISSES = 0.02;

interface Planned {
  at: number;
  seconds: number;
}

/** A burst in the middle of each period, of a size that varies, and other jobs at random. */
function trafficOf(seed: number): Planned[] {
  const random = new Random(seed);
  const around = (usual: number): number => usual * (0.7 + 0.6 * random.next());
  const jobs: Planned[] = [];
  for (let at = 0; at < END - PERIOD / 2 + 1; at++) {
    const count = at % PERIOD === PERIOD / 2 ? around(BURST_JOBS) : Number(random.next() < OTHERS_PER_SECOND);
    for (let job = 0; job < count; job++) jobs.push({ at, seconds: around(MEAN_RUN) });
  }
  return jobs;
}

type Policy = (
  queue: Queue,
  scaleTo: (replicas: number) => void,
  signal: AbortSignal,
  clock: () => number,
) => Promise<void>;

/** As in the README: the workers are not wrapped, nothing has been learnt, and `concurrency` is left out. */
function forerunPolicy(withinSeconds: number): Policy {
  return async (queue, scaleTo, signal) => {
    const forerun = await Forerun.open({ store: ':memory:', probe: false });
    const options = { withinSeconds, startupSeconds: STARTUP, scaleTo, onWarning: () => undefined };
    const scaler = await autoscale(forerun, queue, options);
    await new Promise((resolve) => signal.addEventListener('abort', resolve));
    await scaler.close();
    await forerun.close();
  };
}

/** Makes a function that gives the size of the pool from the time, the jobs in the queue and the present size. */
type Rule = () => (time: number, jobs: number, replicas: number) => number;

const upTo = (last: number): number[] => Array.from({ length: last + 1 }, (_, index) => index);

/** One replica for so many jobs, the most of a window, and at least so many: KEDA's queue scalers, or a fixed pool. */
const BY_LENGTH = [1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 30, Infinity].flatMap((jobsPerReplica) =>
  [0, 10, 20, 30, 45, 60, 300].flatMap((window) =>
    upTo(9).map((least): Rule => () => {
      const stabilizer = new Stabilizer(0, window);
      return (time, jobs, replicas) =>
        stabilizer.next(1000 * time, replicas, Math.max(least, Math.ceil(jobs / jobsPerReplica)));
    }),
  ),
);

/** A schedule that is told when the bursts come. It starts so many replicas so far ahead, and keeps them while they have jobs. */
const ON_SCHEDULE = upTo(14).flatMap((forBurst) =>
  [0, 4, 7, STARTUP + 1].flatMap((ahead) =>
    upTo(2).map((least): Rule => () => (time, jobs) => {
      const isNear = (time + PERIOD / 2 + ahead) % PERIOD <= ahead + 1 && time < END;
      return Math.max(least, isNear ? forBurst : Math.min(forBurst, Math.ceil(jobs / CONCURRENCY)));
    }),
  ),
);

/** With hindsight, the rule that is cheapest in a simulation of this very traffic, of those that miss few enough. */
function tunedPolicy(rules: Rule[], jobs: Planned[], withinSeconds: number): Policy {
  const intervalSeconds = turnSecondsFor(withinSeconds);
  const history = {
    arrivals: Float64Array.from(jobs, ({ at }) => at),
    seconds: Float64Array.from(jobs, ({ seconds }) => seconds),
  };
  const scored = jobs.filter(({ at }) => at >= SCORED_FROM).length;
  const costs = rules.map((rule) => {
    const pool = new Pool(history, {
      concurrency: CONCURRENCY,
      startupSeconds: STARTUP,
      drainSeconds: 30,
      intervalSeconds,
      spares: false,
    });
    const sizeAt = rule();
    while (pool.time < END + 10)
      pool.turn(({ time, arrived, done, replicas }) => ({
        replicas: sizeAt(time, arrived - done.length, replicas.length),
      }));
    const inTime = pool.done.filter(
      (job) => jobs[job]!.at >= SCORED_FROM && pool.ends[job]! - jobs[job]!.at <= withinSeconds,
    );
    return 1 - inTime.length / scored <= TUNED_MISSES
      ? sum(pool.sizes.slice(SCORED_FROM / intervalSeconds))
      : Infinity;
  });
  const best = rules[costs.indexOf(Math.min(...costs))]!;
  return async (queue, scaleTo, signal, clock) => {
    const sizeAt = best();
    // Its turns come as in the simulation, just after the jobs of that second.
    for (let [time, replicas] = [0, 0]; !signal.aborted; time += intervalSeconds) {
      await sleep(1000 * Math.max(0, time + 0.1 - clock()));
      scaleTo((replicas = sizeAt(time, await queue.getJobCountByTypes('waiting', 'active'), replicas)));
    }
  };
}

async function runTrial(
  jobs: Planned[],
  withinSeconds: number,
  policy: Policy,
  opening: number,
): Promise<number[]> {
  const queue = new Queue(`forerun-bench-${randomUUID()}`, { connection });
  const clock = (): number => (Date.now() - opening) / 1000;
  const totals = { inTime: 0, paid: 0, starts: 0 };
  const nap = async ({ data, timestamp }: Job<Planned>): Promise<void> => {
    await sleep(1000 * data.seconds);
    if (data.at >= SCORED_FROM && Date.now() - timestamp <= 1000 * withinSeconds) totals.inTime++;
  };
  const [pool, stopped]: [(() => Promise<void>)[], Promise<void>[]] = [[], []];
  /** Gives a function that stops it. It is paid for from now until it has finished its jobs. */
  function startWorker(): () => Promise<void> {
    const paidFrom = Math.max(clock(), SCORED_FROM);
    if (clock() >= SCORED_FROM) totals.starts++;
    let worker: Worker | undefined;
    const connect = (): Worker =>
      (worker = new Worker(queue.name, nap, { connection, concurrency: CONCURRENCY }));
    const timer = setTimeout(connect, 1000 * STARTUP);
    return async () => {
      clearTimeout(timer);
      await worker?.waitUntilReady().then(() => worker!.close());
      totals.paid += Math.max(0, clock() - paidFrom);
    };
  }
  function scaleTo(replicas: number): void {
    while (pool.length < replicas) pool.push(startWorker());
    while (pool.length > replicas) stopped.push(pool.pop()!());
  }

  const ending = new AbortController();
  const scaling = policy(queue, scaleTo, ending.signal, clock);
  for (const at of new Set(jobs.map((job) => job.at))) {
    await sleep(1000 * Math.max(0, at - clock()));
    await queue.addBulk(jobs.filter((job) => job.at === at).map((data) => ({ name: 'nap', data })));
  }
  await sleep(1000 * (jobs.at(-1)!.at + DEADLINES.loose - clock()));
  ending.abort();
  await scaling;
  scaleTo(0);
  await Promise.all(stopped);
  await queue.obliterate({ force: true });
  await queue.close();
  const scored = jobs.filter(({ at }) => at >= SCORED_FROM);
  const cost = (totals.paid * CONCURRENCY) / sum(scored.map(({ seconds }) => seconds));
  return [1 - totals.inTime / scored.length, cost, totals.starts];
}

const rows: { name: string; withinSeconds: number; trials: [Planned[], Policy][] }[] = [];
const traffic = Array.from({ length: SEEDS }, (_, seed) => trafficOf(seed + 1));
for (const withinSeconds of Object.values(DEADLINES)) {
  const policies: Record<string, (jobs: Planned[]) => Policy> = {
    '`autoscale`': () => forerunPolicy(withinSeconds),
    'tuned queue length': (jobs) => tunedPolicy(BY_LENGTH, jobs, withinSeconds),
    'tuned schedule': (jobs) => tunedPolicy(ON_SCHEDULE, jobs, withinSeconds),
  };
  for (const [name, policyFor] of Object.entries(policies))
    rows.push({ name, withinSeconds, trials: traffic.map((jobs) => [jobs, policyFor(jobs)]) });
}

const delays = monitorEventLoopDelay();
delays.enable();
const opening = Date.now() + 3000;
const cells = rows.map(async ({ name, withinSeconds, trials }, row) => {
  // Staggered, so that the trials do not all start their workers in the same second.
  const offset = (seed: number): number =>
    (1000 * PERIOD * (seed * rows.length + row)) / (2 * SEEDS * rows.length);
  const scores = await Promise.all(
    trials.map(([jobs, policy], seed) => runTrial(jobs, withinSeconds, policy, opening + offset(seed))),
  );
  const cell = (column: number, format: (value: number) => string): string => {
    const all = scores.map((score) => score[column]!);
    return `${format(mean(all))} (${format(Math.min(...all))} to ${format(Math.max(...all))})`;
  };
  return [
    `${withinSeconds} s`,
    name,
    cell(0, percent),
    cell(1, (cost) => cost.toFixed(2)),
    cell(2, (starts) => starts.toFixed(0)),
  ];
});
printTable(['deadline', 'policy', 'missed', 'cost', 'starts'], await Promise.all(cells));
// A stall makes every policy late, so a run with a long one is best repeated on a quieter machine.
console.log(`The longest stall of this process was ${(delays.max / 1e6).toFixed(0)} ms.`);
