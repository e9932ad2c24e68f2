import type { RunLog } from '../../../advice/limits/run-log.js';
import type { Conditions } from '../../../core/run.js';
import { type Explanation, rescaled } from '../../../model/default/explain.js';
import { shifted } from '../../../model/log-quantiles.js';
import { hashOf, hasLabels } from '../../../model/default/table.js';
import type { Prediction } from '../../../model/prediction.js';
import type { JobState } from '../job-state.js';
import type { RecentRuns } from '../../../model/speed/recent-runs.js';
import { contrastOf } from '../../../model/first-runs/contrast.js';
import { FEW_RUNS, withPrior } from '../../../model/first-runs/prior.js';
import type { Pool } from '../../../model/first-runs/pool.js';

/** The job's own guess at a new value counts as much as this many other jobs that have tried it. */
const OWN_WEIGHT = 0.25;
/** Jobs differ in how much a change matters to them: by this share of it, or more if the lenders show more. */
const SENSITIVITY_SPREAD = 0.3;

/** Whether other jobs could add to a prediction. */
export function couldBorrow(state: JobState, conditions: Conditions): boolean {
  const model = state.model;
  return hasLabels(conditions) && (model.learntRuns < FEW_RUNS || model.newValues(conditions).length > 0);
}

/** What is known of a job, and the conditions of the run that is asked about. */
export interface Situation {
  state: JobState;
  predictor: Predictor;
  conditions: Conditions;
}

/** What the store's other jobs can add to a prediction. */
export interface OtherJobs {
  /** Their labelled runs, for a job that has too few of its own. */
  pool?: Pool;
  /** What those runs needed. */
  usage?: RunLog;
  /** Their newest runs, which show how fast each host is now. */
  recent?: RecentRuns;
}

/** A smaller change of log time than this is not worth a new prediction. */
const LEAST_SLOWDOWN = 0.002;

/** Predicts a job's runs from its own, and from what other jobs add. */
export class Predictor {
  readonly othersRuns: RunLog | undefined;
  readonly #name: string;
  readonly #job: number;
  readonly #state: JobState;
  readonly #others: OtherJobs;

  constructor(job: string, state: JobState, others: OtherJobs = {}) {
    this.#name = job;
    this.#job = hashOf(job);
    this.#state = state;
    this.#others = others;
    this.othersRuns = others.usage;
  }

  predict(conditions: Conditions): Prediction | undefined {
    return this.#state.predictByChosen(conditions) ?? this.#predictByDefault(conditions);
  }

  /** Of the default model's prediction. */
  explain(conditions: Conditions): Explanation | undefined {
    const own = this.#state.model.explain(conditions);
    const prediction = this.#predictByDefault(conditions);
    if (prediction?.borrowed) return rescaled(own, prediction.seconds);
    if (!own || !prediction || prediction.seconds === own.seconds) return own;
    const explanation = rescaled(own, prediction.seconds);
    return { ...explanation, otherJobs: explanation.base - own.base };
  }

  #predictByDefault(conditions: Conditions): Prediction | undefined {
    const [{ pool }, model] = [this.#others, this.#state.model];
    const own = model.predict(conditions);
    const contrasted = pool && own && this.#withContrast(pool, conditions, own);
    const paced = contrasted ?? (own && this.#atHostSpeed(conditions, own));
    const borrows = pool && !contrasted && model.learntRuns < FEW_RUNS;
    const prediction = borrows ? withPrior(pool, this.#job, conditions, paced) : paced;
    return prediction?.cappedAt(conditions.limitSeconds ?? Infinity);
  }

  #atHostSpeed(conditions: Conditions, predicted: Prediction): Prediction {
    const log = this.#others.recent?.logSlowdown({
      job: this.#name,
      conditions,
      predicted,
      work: this.#state.work,
      knowsHost: this.#state.model.knowsHost(conditions.host),
    });
    return log && Math.abs(log) > LEAST_SLOWDOWN
      ? shifted(predicted, log, SENSITIVITY_SPREAD * Math.abs(log))
      : predicted;
  }

  #withContrast(pool: Pool, conditions: Conditions, own: Prediction): Prediction | undefined {
    const model = this.#state.model;
    // A new machine type comes with a new host, and both tell of the same change. So only one is used.
    const [contrast] = model
      .newValues(conditions)
      .flatMap((value) => contrastOf(pool, this.#job, value) ?? [])
      .sort((a, b) => b.jobs - a.jobs);
    if (!contrast) return undefined;
    const { shift, deviation, jobs, runs } = contrast;
    // The probes have told part of the same story already.
    const told = Math.log(own.seconds / model.predict({ ...conditions, probe: undefined })!.seconds);
    const trust = jobs / (jobs + OWN_WEIGHT);
    const spread = Math.max(deviation, (SENSITIVITY_SPREAD * Math.abs(shift)) / Math.sqrt(jobs));
    return shifted(own, trust * (shift - told), spread).withBorrowed({ jobs, runs });
  }
}
