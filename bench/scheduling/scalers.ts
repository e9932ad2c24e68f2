import { ReplicaAdvisor } from '../../src/index.js';
import { Stabilizer } from '../../src/advice/stabilizer.js';
import { MOST_REPLICAS, playQueue, type Queue, type QueueResult, STARTUP } from './queue.js';

/** One replica for every so many queued and running jobs, damped as the HPA does: what KEDA's queue scalers do. */
export function scaleOnLength(queue: Queue, jobsPerReplica: number, window: number): Promise<QueueResult> {
  const stabilizer = new Stabilizer(0.1, window * queue.unitSeconds);
  return playQueue(
    queue,
    ({ time, replicas, jobs }) =>
      stabilizer.next(1000 * time, replicas, Math.min(MOST_REPLICAS, Math.ceil(jobs / jobsPerReplica)))
        .replicas,
    false,
  );
}

export function scaleOnAdvice(queue: Queue, confidence: number, window: number): Promise<QueueResult> {
  let clock = 0;
  const advisor = new ReplicaAdvisor({
    now: () => clock,
    confidence,
    maxReplicas: MOST_REPLICAS,
    startupSeconds: STARTUP * queue.unitSeconds,
    stabilizationSeconds: window * queue.unitSeconds,
  });
  return playQueue(
    queue,
    ({ time, replicas, readyReplicas, backlog }) => {
      clock = 1000 * time;
      return advisor.advise(backlog(), { replicas, readyReplicas })!.replicas;
    },
    true,
  );
}
