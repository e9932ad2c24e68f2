import { Stabilizer } from '../../src/advice/replicas/scale-down.js';
import { ArrivalModel, ReplicaAdvisor } from '../../src/index.js';
import { MOST_REPLICAS, type Observation, type Queue, type Scaler } from './queue.js';

type Timing = Pick<Queue, 'meanSeconds' | 'startupSeconds' | 'deadlineSeconds' | 'tickSeconds'>;
export type Rule = (seen: Pick<Observation, 'time' | 'replicas' | 'running' | 'waiting'>) => number;

/** A rule, damped as the Horizontal Pod Autoscaler does. */
export function damped(rule: Rule, windowSeconds: number, tolerance = 0.1): Rule {
  const stabilizer = new Stabilizer(tolerance, windowSeconds);
  return (seen) =>
    stabilizer.next(1000 * seen.time, seen.replicas, Math.min(MOST_REPLICAS, Math.ceil(rule(seen)))).replicas;
}

/** One replica for every so many queued and running jobs: what KEDA's queue scalers do. */
export function byLength(jobsPerReplica: number): Rule {
  return ({ running, waiting }) => (running + waiting.length) / jobsPerReplica;
}

/** Enough replicas for each waiting job to be in time, if every job takes `margin` times a constant mean. */
export function byDeadline({ meanSeconds, startupSeconds, deadlineSeconds }: Timing, margin: number): Rule {
  return ({ time, running, waiting }) =>
    waiting.reduce((most, arrived, place) => {
      const left = Math.max(margin * meanSeconds, arrived + deadlineSeconds - time - startupSeconds);
      return Math.max(most, (margin * meanSeconds * (running + place + 1)) / left);
    }, running);
}

/** `rule`, or if more, `margin` times the replicas that the steps which it is about to serve kept busy a period ago. */
export function asAPeriodAgo(queue: Queue, rule: Rule, periodSteps: number, margin: number): Rule {
  const { stepSeconds, counts, firstStep } = queue.series!;
  return (seen) => {
    const now = firstStep + seen.time / stepSeconds;
    const lead = (queue.startupSeconds + queue.tickSeconds) / stepSeconds;
    let most = 0;
    for (let step = Math.floor(now); step < now + lead; step++)
      most = Math.max(most, counts[Math.min(step - periodSteps, Math.floor(now) - 1)] ?? 0);
    return Math.max(rule(seen), (margin * most * queue.meanSeconds) / stepSeconds);
  };
}

/** The advisor with its default tolerance and window. */
export function byAdvice(
  queue: Queue,
  { confidence, forecast }: { confidence: number; forecast: boolean },
): Scaler {
  let clock = 0;
  const advisor = new ReplicaAdvisor({
    now: () => clock,
    confidence,
    maxReplicas: MOST_REPLICAS,
    startupSeconds: queue.startupSeconds,
  });
  const series = forecast ? queue.series : undefined;
  const arrivals = series && new ArrivalModel(series);
  let learnt = 0;
  return ({ time, replicas, readyReplicas, backlog, prediction }) => {
    clock = 1000 * time;
    if (series) {
      const { stepSeconds, counts, firstStep } = series;
      for (; learnt < Math.floor(firstStep + time / stepSeconds); learnt++)
        arrivals!.learn({ time: 1000 * stepSeconds * (learnt - firstStep), count: counts[learnt] ?? 0 });
    }
    const coming = arrivals && { arrivals, prediction: prediction(), withinSeconds: queue.deadlineSeconds };
    return advisor.advise({ ...backlog(), coming }, { replicas, readyReplicas })!.replicas;
  };
}
