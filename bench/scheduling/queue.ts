import { type Backlog, RuntimeModel } from '../../src/index.js';

/** One kind of job, whose runs are replayed in their recorded order. */
export interface Kind {
  name: string;
  runs: { seconds: number; size?: number }[];
  /** The model after the warm-up runs, which are not replayed. */
  warmed: unknown;
}

export interface Queue {
  kinds: Kind[];
  arrivals: { time: number; kind: number; run: number }[];
  /** The mean of the warm-up runs. Every other time is a multiple of it. */
  unitSeconds: number;
}

/** In units of the mean run time. */
export const TICK = 0.25;
export const STARTUP = 0.5;
export const DEADLINE = 6;
export const MOST_REPLICAS = 50;

export interface Observation {
  time: number;
  replicas: number;
  readyReplicas: number;
  jobs: number;
  backlog: () => Backlog;
}

export interface QueueResult {
  missedShare: number;
  /** Replica time paid for, start-up included, over the jobs' own time. */
  cost: number;
  replicaHours: number;
}

/**
 * Replays a first-in, first-out queue whose replicas run one job at a time. A model learns each run when it ends.
 * Scaling down takes starting replicas first, then idle ones; a busy one finishes its job, and is paid for.
 */
export async function playQueue(
  queue: Queue,
  scale: (seen: Observation) => number,
  learns: boolean,
): Promise<QueueResult> {
  const { kinds, arrivals, unitSeconds } = queue;
  const models = learns ? kinds.map(({ warmed }) => RuntimeModel.fromJSON(warmed)) : [];
  const runOf = (job: number) => kinds[arrivals[job]!.kind]!.runs[arrivals[job]!.run]!;
  const predict = (job: number) => models[arrivals[job]!.kind]!.predict({ size: runOf(job).size });
  type Replica = { freeAt: number; bornAt: number; job?: number; startedAt: number; leaving: boolean };
  let replicas: Replica[] = [];
  const predictedAtStart = new Map<number, ReturnType<typeof predict>>();
  let [started, done, missed, paidSeconds, workSeconds] = [0, 0, 0, 0, 0];

  const retire = (replica: Replica, time: number) => {
    paidSeconds += time - replica.bornAt;
    replicas = replicas.filter((other) => other !== replica);
  };
  /** When the replica next ends or starts a job. */
  const nextEvent = ({ job, freeAt }: Replica) =>
    job !== undefined ? freeAt : Math.max(freeAt, arrivals[started]?.time ?? Infinity);

  for (let time = 0; done < arrivals.length || replicas.length > 0; time += TICK * unitSeconds) {
    for (;;) {
      const replica = replicas.reduce<Replica | undefined>(
        (first, one) => (!first || nextEvent(one) < nextEvent(first) ? one : first),
        undefined,
      );
      if (!replica || nextEvent(replica) > time) break;
      const { job, freeAt } = replica;
      if (job === undefined) {
        replica.startedAt = nextEvent(replica);
        replica.freeAt = replica.startedAt + runOf(started).seconds;
        if (learns) predictedAtStart.set(started, predict(started));
        replica.job = started++;
        continue;
      }
      done++;
      workSeconds += runOf(job).seconds;
      if (freeAt > arrivals[job]!.time + DEADLINE * unitSeconds) missed++;
      await models[arrivals[job]!.kind]?.learn(runOf(job));
      replica.job = undefined;
      if (replica.leaving) retire(replica, freeAt);
    }

    const waiting: number[] = [];
    for (let job = started; job < arrivals.length && arrivals[job]!.time <= time; job++) waiting.push(job);
    const staying = replicas.filter(({ leaving }) => !leaving);
    const busy = staying.filter(({ job }) => job !== undefined);
    const wanted = scale({
      time,
      replicas: staying.length,
      readyReplicas: staying.filter(({ job, freeAt }) => job !== undefined || freeAt <= time).length,
      jobs: waiting.length + busy.length,
      backlog: () => ({
        queued: waiting.map((job) => ({
          prediction: predict(job),
          deadlineSeconds: arrivals[job]!.time + DEADLINE * unitSeconds - time,
        })),
        running: busy.map(({ job, startedAt }) => ({
          prediction: predictedAtStart.get(job!),
          elapsedSeconds: time - startedAt,
        })),
      }),
    });
    for (let count = staying.length; count < wanted; count++) {
      replicas.push({ bornAt: time, freeAt: time + STARTUP * unitSeconds, startedAt: 0, leaving: false });
    }
    const spare = staying
      .filter(({ job }) => job === undefined)
      .sort((one, other) => other.freeAt - one.freeAt);
    for (const replica of [...spare, ...busy].slice(0, Math.max(0, staying.length - wanted))) {
      if (replica.job === undefined) retire(replica, time);
      else replica.leaving = true;
    }
  }
  return {
    missedShare: missed / arrivals.length,
    cost: paidSeconds / workSeconds,
    replicaHours: paidSeconds / 3600,
  };
}
