import type { RunLog } from '../../../advice/limits/run-log.js';
import type { Conditions } from '../../../core/run.js';
import { type Explanation, rescaled } from '../../../model/default/explain.js';
import { shifted } from '../../../model/log-quantiles.js';
import { hashOf, hasLabels } from '../../../model/default/table.js';
import type { Prediction } from '../../../model/prediction.js';
import type { JobState } from '../job-state.js';
import { DEFAULT_MODEL } from '../parts/default-model.js';
import { contrastOf } from '../../../model/first-runs/contrast.js';
import { FEW_RUNS, withPrior } from '../../../model/first-runs/prior.js';
import type { Pool } from '../../../model/first-runs/pool.js';

/** The job's own guess at a new value counts as much as this many other jobs that have tried it. */
const OWN_WEIGHT = 0.25;
/** Jobs differ in how much a change matters to them: by this share of it, or more if the lenders show more. */
const SENSITIVITY_SPREAD = 0.3;

/** Whether other jobs could add to a prediction. */
export function couldBorrow(state: JobState, conditions: Conditions): boolean {
  const model = state.get(DEFAULT_MODEL);
  return hasLabels(conditions) && (model.learntRuns < FEW_RUNS || model.newValues(conditions).length > 0);
}

/** Predicts a job's runs from its own and, where it has a pool and too few of its own, from other jobs'. */
export class Predictor {
  readonly #job: number;
  readonly #state: JobState;
  readonly #pool: Pool | undefined;

  constructor(
    job: string,
    state: JobState,
    pool?: Pool,
    readonly othersRuns?: RunLog,
  ) {
    this.#job = hashOf(job);
    this.#state = state;
    this.#pool = pool;
  }

  predict(conditions: Conditions): Prediction | undefined {
    return this.#state.predictByChosen(conditions) ?? this.#predictByDefault(conditions);
  }

  /** Of the default model's prediction. */
  explain(conditions: Conditions): Explanation | undefined {
    const own = this.#state.get(DEFAULT_MODEL).explain(conditions);
    const prediction = this.#pool && this.#predictByDefault(conditions);
    return prediction?.borrowed ? rescaled(own, prediction.seconds) : own;
  }

  #predictByDefault(conditions: Conditions): Prediction | undefined {
    const [pool, model] = [this.#pool, this.#state.get(DEFAULT_MODEL)];
    const own = model.predict(conditions);
    if (!pool) return own;
    const borrowed =
      (own && this.#withContrast(pool, conditions, own)) ??
      (model.learntRuns < FEW_RUNS ? withPrior(pool, this.#job, conditions, own) : own);
    return borrowed?.cappedAt(conditions.limitSeconds ?? Infinity);
  }

  #withContrast(pool: Pool, conditions: Conditions, own: Prediction): Prediction | undefined {
    const model = this.#state.get(DEFAULT_MODEL);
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
