import type { QueuedJobs } from '../../advice/backlog.js';
import type { ComingJobs } from '../../advice/replicas/coming-jobs.js';
import { ReplicaAdvisor, type ReplicaAdvisorOptions } from '../../advice/replicas/replica-advisor.js';
import { Stabilizer } from '../../advice/replicas/scale-down.js';
import type { Tuple } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import type { ArrivalModel } from '../../forecast/arrivals/arrival-model.js';
import { RuntimeModel } from '../../model/default/runtime-model.js';
import type { Prediction } from '../../model/prediction.js';
import type { Policy, PoolJobs } from './pool.js';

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
    return { replicas: stabilizer.next(1000 * time, replicas.length, needed) };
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
  let now = 0;
  let [counted, ended] = [0, 0];
  let sample: number[] = [];
  const advisor = new ReplicaAdvisor({ ...options, now: () => now });
  const { runs } = history;
  const kinds = new Map<string | undefined, Kind>();
  // Each job keeps the first prediction that it is given.
  const given = runs.map((): Prediction | undefined => undefined);
  const predict = (job: number): Prediction | undefined =>
    (given[job] ??= kinds.get(runs[job]!.job)?.predict(runs[job]!));
  return (pool) => {
    const { time, waiting, arrived } = pool;
    now = 1000 * time;
    if (time > 0) arrivals.learn({ time: now - 1000 * arrivals.stepSeconds, count: arrived - counted });
    for (; ended < pool.done.length; ended++) {
      const run = runs[pool.done[ended]!]!;
      if (!kinds.has(run.job)) kinds.set(run.job, new Kind());
      kinds.get(run.job)!.learn(run, Math.ceil(runs.length / LEARNT.inAll));
    }
    for (let job = counted; job < Math.min(arrived, counted + SAMPLED.perTurn); job++) sample.push(job);
    counted = arrived;
    sample = sample.slice(-SAMPLED.inAll);

    const running = pool.replicas.flatMap(({ id, jobs }) =>
      jobs.map((job) => ({
        prediction: predict(job),
        elapsedSeconds: time - pool.starts[job]!,
        replica: spares ? id : undefined,
      })),
    );
    const queued: QueuedJobs[] = [];
    const stride = Math.ceil(waiting / MOST_ENTRIES);
    for (let place = 0; place < waiting; place += stride) {
      const count = Math.min(stride, waiting - place);
      const job = pool.waitingAt(place + count - 1);
      const deadlineSeconds = history.arrivals[job]! + history.deadlines[job]! - time;
      queued.push({ prediction: predict(job), count, deadlineSeconds });
    }
    const known = sample.filter((job) => predict(job));
    const coming = {
      arrivals,
      prediction: known.map((job) => predict(job)!),
      withinSeconds: known.map((job) => history.deadlines[job]!),
    };
    return advisor.decide({ queued, running, coming }, { replicas: pool.replicas.length });
  };
}

/** Of a long history, about this many runs are learnt, besides each job's first ones. */
const LEARNT = { inAll: 10_000, first: 100 };
/** Predictions are made again after each of a job's first runs, and then after every few. */
const REMADE = { first: 20, every: 4 };
/** Sizes within about 10 % share a prediction. */
const SIZE_STEPS_PER_DOUBLING = 8;

/** Predicts one kind of job from what an autoscaler sees of it: its labels and size. */
class Kind {
  readonly #model = new RuntimeModel();
  readonly #made = new Map<string, Prediction | undefined>();
  #ended = 0;
  #learnt = 0;

  /** Beyond its first runs, it learns one in `stride`. */
  learn({ seconds, outcome, size, labels }: QueueRun, stride: number): void {
    if (++this.#ended > LEARNT.first && this.#ended % stride !== 0) return;
    void this.#model.learn({ seconds, outcome, size, labels });
    if (++this.#learnt <= REMADE.first || this.#learnt % REMADE.every === 0) this.#made.clear();
  }

  predict({ size, labels }: QueueRun): Prediction | undefined {
    const key = `${size && Math.round(SIZE_STEPS_PER_DOUBLING * Math.log2(size))} ${JSON.stringify(labels)}`;
    if (!this.#made.has(key)) this.#made.set(key, this.#model.predict({ size, labels }));
    return this.#made.get(key);
  }
}
