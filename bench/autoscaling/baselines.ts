import { Stabilizer } from '../../src/advice/replicas/scale-down.js';
import type { Policy, Pool } from '../../src/evaluate/scaling/pool.js';
import { scorePolicy } from '../../src/evaluate/scaling/replay-scaling.js';
import type { QueueResult } from './frontier.js';
import type { Queue } from './series.js';

export const BASELINES = ['queue length', 'deadline rule', 'a period ago'] as const;

/** Scale-down windows, in steps. Each rule is also tried with no window and no tolerance. */
const WINDOWS = [0, 2, 6, 20, 60];
const JOBS_PER_REPLICA = [0.5, 0.7, 0.85, 1, 1.25, 1.6, 2.2, 3, 5, 8];
const DEADLINE_MARGINS = [0.4, 0.6, 0.8, 1, 1.2, 1.6, 2.4];
const PERIOD_MARGINS = [0.8, 1, 1.1, 1.25, 1.5, 2, 3];
const PERIOD_SECONDS = [900, 3600, 86_400, 604_800];

const MOST_REPLICAS = 100;

type Rule = (pool: Pool) => number;

const runningIn = ({ arrived, done, waiting }: Pool): number => arrived - done.length - waiting;

/** A rule, damped as the Horizontal Pod Autoscaler does. */
function damped(rule: Rule, windowSeconds: number, tolerance = 0.1): Policy {
  const stabilizer = new Stabilizer(tolerance, windowSeconds);
  return (pool) => {
    const needed = Math.min(MOST_REPLICAS, Math.ceil(rule(pool)));
    return { replicas: stabilizer.next(1000 * pool.time, pool.replicas.length, needed) };
  };
}

/** One replica for every so many queued and running jobs: what KEDA's queue scalers do. */
function byLength(jobsPerReplica: number): Rule {
  return (pool) => (runningIn(pool) + pool.waiting) / jobsPerReplica;
}

/** Enough replicas for each waiting job to be in time, if every job takes `margin` times a constant mean. */
function byDeadline({ history, meanSeconds }: Queue, startupSeconds: number, margin: number): Rule {
  return (pool) => {
    const running = runningIn(pool);
    let most = running;
    for (let place = 0; place < pool.waiting; place++) {
      const job = pool.waitingAt(place);
      const left = history.arrivals[job]! + history.deadlines[job]! - pool.time - startupSeconds;
      most = Math.max(most, (running + place + 1) / Math.max(1, left / (margin * meanSeconds)));
    }
    return most;
  };
}

/** `rule`, or if more, `margin` times the replicas that the steps which it is about to serve kept busy a period ago. */
function asAPeriodAgo(queue: Queue, rule: Rule, periodSteps: number, margin: number): Rule {
  const { stepSeconds, counts, firstStep } = queue;
  const lead = (queue.pool.startupSeconds + queue.pool.intervalSeconds) / stepSeconds;
  return (pool) => {
    const now = firstStep + pool.time / stepSeconds;
    let most = 0;
    for (let step = Math.floor(now); step < now + lead; step++)
      most = Math.max(most, counts[Math.min(step - periodSteps, Math.floor(now) - 1)] ?? 0);
    return Math.max(rule(pool), (margin * most * queue.meanSeconds) / stepSeconds);
  };
}

/** The result of every setting of each baseline. */
export async function playBaselines(queue: Queue): Promise<QueueResult[][]> {
  const { stepSeconds, firstStep, history, pool } = queue;
  const periods = PERIOD_SECONDS.map((seconds) => seconds / stepSeconds).filter(
    (steps) => Number.isInteger(steps) && steps <= firstStep,
  );
  // A period of one step follows the latest rate of arrivals.
  const periodRules = [1, ...periods].flatMap((period) =>
    PERIOD_MARGINS.flatMap((margin) =>
      [byDeadline(queue, pool.startupSeconds, 1.2), byLength(4)].map((rule) =>
        asAPeriodAgo(queue, rule, period, margin),
      ),
    ),
  );
  // Where a start-up takes the whole deadline, the rule does better to ignore it.
  const deadlineRules = [pool.startupSeconds, 0].flatMap((startupSeconds) =>
    DEADLINE_MARGINS.map((margin) => byDeadline(queue, startupSeconds, margin)),
  );
  const play = async (rules: Rule[], windows: number[]): Promise<QueueResult[]> => {
    const results: QueueResult[] = [];
    for (const rule of rules) {
      const scalers = [damped(rule, 0, 0), ...windows.map((steps) => damped(rule, steps * stepSeconds))];
      for (const scaler of scalers) results.push(await scorePolicy(history, pool, scaler));
    }
    return results;
  };
  return [
    await play(JOBS_PER_REPLICA.map(byLength), WINDOWS),
    await play(deadlineRules, WINDOWS),
    await play(periodRules, [0, 4]),
  ];
}
