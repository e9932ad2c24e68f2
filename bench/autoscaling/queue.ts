import { type Backlog, type Prediction, RuntimeModel } from '../../src/index.js';

/** One kind of job, whose runs are replayed in their recorded order. */
export interface Kind {
  runs: { seconds: number; size?: number }[];
  /** The model after the warm-up runs, which are not replayed. */
  warmed: unknown;
}

/** Times are in seconds. */
export interface Queue {
  kinds: Kind[];
  arrivals: { time: number; kind: number; run: number }[];
  /** The mean of the warm-up runs. */
  meanSeconds: number;
  tickSeconds: number;
  startupSeconds: number;
  deadlineSeconds: number;
  /** The model learns one run in so many. */
  learnEvery: number;
  /** The count of each step, where arrivals are a series. Time 0 is the start of step `firstStep`. */
  series?: { stepSeconds: number; counts: number[]; firstStep: number };
}

export const MOST_REPLICAS = 100;

export interface Observation {
  time: number;
  replicas: number;
  readyReplicas: number;
  running: number;
  /** When each waiting job arrived. */
  waiting: number[];
  backlog: () => Backlog;
  /** For a job of the first kind. */
  prediction: () => Prediction | undefined;
}

export type Scaler = (seen: Observation) => number;

export interface QueueResult {
  missedShare: number;
  /** Replica time paid for, start-up included, over the jobs' own time. */
  cost: number;
}

interface Replica {
  freeAt: number;
  bornAt: number;
  startedAt: number;
  /** −1 when it has none. */
  job: number;
  leaving: boolean;
}

/**
 * Replays a first-in, first-out queue whose replicas run one job at a time. A model learns each run when it ends.
 * Scaling down takes starting replicas first, then idle ones; a busy one finishes its job, and is paid for. Replicas
 * are paid for until the last job is done.
 */
export async function playQueue(queue: Queue, scale: Scaler, learns: boolean): Promise<QueueResult> {
  const { kinds, arrivals, deadlineSeconds } = queue;
  const models = learns ? kinds.map(({ warmed }) => RuntimeModel.fromJSON(warmed)) : [];
  const runOf = (job: number) => kinds[arrivals[job]!.kind]!.runs[arrivals[job]!.run]!;
  const predictions = new Map<string, Prediction | undefined>();
  const predict = (kind: number, size?: number) => {
    const key = `${kind} ${size}`;
    return predictions.get(key) ?? predictions.set(key, models[kind]!.predict({ size })).get(key);
  };
  const predictJob = (job: number) => predict(arrivals[job]!.kind, runOf(job).size);
  let replicas: Replica[] = [];
  let [time, started, done, missed, paidSeconds, workSeconds] = [0, 0, 0, 0, 0, 0];

  const retire = (replica: Replica, at: number) => {
    paidSeconds += at - replica.bornAt;
    replicas = replicas.filter((other) => other !== replica);
  };

  for (; done < arrivals.length; time += queue.tickSeconds) {
    for (;;) {
      // The replica that next ends or starts a job.
      const nextArrival = arrivals[started]?.time ?? Infinity;
      let replica: Replica | undefined;
      let at = time;
      for (const one of replicas) {
        const event = one.job >= 0 || one.freeAt > nextArrival ? one.freeAt : nextArrival;
        if (event >= at) continue;
        replica = one;
        at = event;
      }
      if (!replica) break;
      const { job } = replica;
      if (job < 0) {
        replica.startedAt = at;
        replica.freeAt = at + runOf(started).seconds;
        replica.job = started++;
        continue;
      }
      workSeconds += runOf(job).seconds;
      if (at > arrivals[job]!.time + deadlineSeconds) missed++;
      if (++done % queue.learnEvery === 0 && learns) await models[arrivals[job]!.kind]!.learn(runOf(job));
      replica.job = -1;
      if (replica.leaving) retire(replica, at);
    }

    predictions.clear();
    const waiting: number[] = [];
    for (let job = started; job < arrivals.length && arrivals[job]!.time <= time; job++)
      waiting.push(arrivals[job]!.time);
    const staying = replicas.filter(({ leaving }) => !leaving);
    const busy = staying.filter(({ job }) => job >= 0);
    const wanted = scale({
      time,
      replicas: staying.length,
      readyReplicas: staying.filter(({ job, freeAt }) => job >= 0 || freeAt <= time).length,
      running: busy.length,
      waiting,
      prediction: () => predict(0),
      backlog: () => ({
        queued: waiting.map((arrived, place) => ({
          prediction: predictJob(started + place),
          deadlineSeconds: arrived + deadlineSeconds - time,
        })),
        running: busy.map(({ job, startedAt }) => ({
          prediction: predictJob(job),
          elapsedSeconds: time - startedAt,
        })),
      }),
    });
    for (let count = staying.length; count < wanted; count++)
      replicas.push({
        bornAt: time,
        freeAt: time + queue.startupSeconds,
        startedAt: 0,
        job: -1,
        leaving: false,
      });
    const spare = staying.filter(({ job }) => job < 0).sort((one, other) => other.freeAt - one.freeAt);
    for (const replica of [...spare, ...busy].slice(0, Math.max(0, staying.length - wanted))) {
      if (replica.job < 0) retire(replica, time);
      else replica.leaving = true;
    }
  }
  for (const replica of replicas) paidSeconds += time - queue.tickSeconds - replica.bornAt;
  return { missedShare: missed / arrivals.length, cost: paidSeconds / workSeconds };
}
