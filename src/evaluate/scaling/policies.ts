import type { QueuedJobs } from '../../advice/backlog.js';
import type { ComingJobs } from '../../advice/replicas/coming-jobs.js';
import { ReplicaAdvisor, type ReplicaAdvisorOptions } from '../../advice/replicas/replica-advisor.js';
import { Stabilizer } from '../../advice/replicas/scale-down.js';
import type { Tuple } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import type { ArrivalModel } from '../../forecast/arrivals/arrival-model.js';
import { RuntimeModel } from '../../model/default/runtime-model.js';
import type { Prediction } from '../../model/prediction.js';
import type { Policy, Pool, PoolJobs } from './pool.js';

/** A run of a queue's history. Runs with the same `job`, or with none, share a model of their run time. */
export type QueueRun = Tuple & { job?: string };

/** A queue's history, in the order of arrival. */
export interface QueueHistory extends PoolJobs {
  runs: QueueRun[];
  /** How long after its arrival each job is to be done. */
  deadlines: Float64Array;
}

/** A pool of one size, or one replica for so many queued and running jobs, as KEDA's queue scalers have it. */
export type ScalingRule =
  | { replicas: number }
  | {
      jobsPerReplica: number;
      /** It scales down to the highest need of this period. Default 300. */
      stabilizationSeconds?: number;
    };

export function rulePolicy(rule: ScalingRule, minReplicas: number, maxReplicas: number): Policy {
  if ('replicas' in rule) return () => rule;
  const stabilizer = new Stabilizer(0, rule.stabilizationSeconds ?? 300);
  return ({ time, replicas, waiting }) => {
    const jobs = replicas.reduce((total, replica) => total + replica.jobs.length, waiting);
    const needed = clamp(Math.ceil(jobs / rule.jobsPerReplica), minReplicas, maxReplicas);
    return stabilizer.next(1000 * time, replicas.length, needed);
  };
}

/** As in the live loop, coming jobs are taken to be like a sample of the latest: so many of each turn, and in all. */
const SAMPLED = { perTurn: 4, inAll: 24 };
/** A longer queue is described by this many of its jobs, each standing for those just before it. */
const MOST_ENTRIES = 64;

/** The advisor as `autoscale` drives it. It knows nothing at first, and learns each run once that has ended. */
export function advisorPolicy(
  history: QueueHistory,
  options: Omit<ReplicaAdvisorOptions, 'now'>,
  { spares, arrivals }: { spares: boolean; arrivals: ComingJobs['arrivals'] & Pick<ArrivalModel, 'learn'> },
): Policy {
  let [now, counted, sample] = [0, 0, [] as number[]];
  const advisor = new ReplicaAdvisor({ ...options, now: () => now });
  const predictions = new Predictions(history.runs);
  return (pool) => {
    const { time, waiting, arrived } = pool;
    now = 1000 * time;
    if (time > 0) arrivals.learn({ time: now - 1000 * arrivals.stepSeconds, count: arrived - counted });
    predictions.follow(pool);
    for (let job = counted; job < Math.min(arrived, counted + SAMPLED.perTurn); job++) sample.push(job);
    [counted, sample] = [arrived, sample.slice(-SAMPLED.inAll)];

    const running = pool.replicas.flatMap(({ id, jobs }) =>
      jobs.map((job) => ({
        prediction: predictions.of(job),
        elapsedSeconds: time - pool.starts[job]!,
        replica: spares ? id : undefined,
      })),
    );
    const queued: QueuedJobs[] = [];
    for (let place = 0; place < waiting;) {
      const count = Math.min(Math.ceil(waiting / MOST_ENTRIES), waiting - place);
      const job = pool.waitingAt((place += count) - 1);
      const deadlineSeconds = history.arrivals[job]! + history.deadlines[job]! - time;
      queued.push({ prediction: predictions.of(job), count, deadlineSeconds });
    }
    const known = sample.filter((job) => predictions.of(job));
    const coming = {
      arrivals,
      prediction: known.map((job) => predictions.of(job)!),
      withinSeconds: known.map((job) => history.deadlines[job]!),
    };
    return advisor.decide({ queued, running, coming }, { replicas: pool.replicas.length });
  };
}

/** Of a long history, about this many runs are learnt, besides each job's first ones. */
const LEARNT = { inAll: 10_000, first: 100 };
/** A prediction is made again once its model has learnt this share more, or this many runs. */
const STALE = { share: 0.1, runs: 4 };
/** Sizes within about 10 % share a prediction. */
const SIZE_STEPS_PER_DOUBLING = 8;

interface Kind {
  model: RuntimeModel;
  ended: number;
  learnt: number;
  /** By labels and size. */
  made: Map<string, Prediction | undefined>;
  madeAt: number;
}

/** Predictions from what an autoscaler sees of a job: its name, labels and size. */
class Predictions {
  readonly #runs: QueueRun[];
  readonly #kinds = new Map<string | undefined, Kind>();
  /** Each job keeps the first prediction that it is given. */
  readonly #given: (Prediction | undefined)[];
  #followed = 0;

  constructor(runs: QueueRun[]) {
    this.#runs = runs;
    this.#given = runs.map(() => undefined);
  }

  /** Learns the runs that have ended since the last call. */
  follow({ done }: Pool): void {
    const stride = Math.ceil(this.#runs.length / LEARNT.inAll);
    for (; this.#followed < done.length; this.#followed++) {
      const { job, seconds, outcome, size, labels } = this.#runs[done[this.#followed]!]!;
      let kind = this.#kinds.get(job);
      if (!kind)
        this.#kinds.set(
          job,
          (kind = { model: new RuntimeModel(), ended: 0, learnt: 0, made: new Map(), madeAt: 0 }),
        );
      if (++kind.ended > LEARNT.first && kind.ended % stride !== 0) continue;
      void kind.model.learn({ seconds, outcome, size, labels });
      if (++kind.learnt - kind.madeAt < Math.min(STALE.runs, STALE.share * kind.madeAt)) continue;
      kind.made.clear();
      kind.madeAt = kind.learnt;
    }
  }

  of(index: number): Prediction | undefined {
    const known = this.#given[index];
    if (known) return known;
    const { job, size, labels } = this.#runs[index]!;
    const kind = this.#kinds.get(job);
    if (!kind) return undefined;
    const key = `${size && Math.round(SIZE_STEPS_PER_DOUBLING * Math.log2(size))} ${JSON.stringify(labels)}`;
    if (!kind.made.has(key)) kind.made.set(key, kind.model.predict({ size, labels }));
    return (this.#given[index] = kind.made.get(key));
  }
}
