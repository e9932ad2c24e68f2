import type { RunLog } from '../../../advice/limits/run-log.js';
import type { Conditions } from '../../../core/run.js';
import { type Explanation, rescaled } from '../../../model/default/explain.js';
import { shifted } from '../../../model/log-quantiles.js';
import { hashOf } from '../../../model/default/table.js';
import type { Prediction } from '../../../model/prediction.js';
import type { RecentRuns } from '../../../model/speed/recent-runs.js';
import { SENSITIVITY_SPREAD, withContrast } from '../../../model/first-runs/contrast.js';
import { FEW_RUNS, withPrior } from '../../../model/first-runs/prior.js';
import type { JobState } from '../job-state.js';
import type { Pooled } from './pool-history.js';

/** What is known of a job, and the conditions of the run that is asked about. */
export interface Situation {
  state: JobState;
  predictor: Predictor;
  conditions: Conditions;
}

/** A smaller change of log time than this is not worth a new prediction. */
const LEAST_SLOWDOWN = 0.002;

/** Predicts a job's runs from its own, and from what other jobs add. */
export class Predictor {
  /**
   * @param pooled - Other jobs' labelled runs, for a job that has too few of its own.
   * @param recent - Their newest runs, which show how fast each host is now.
   */
  constructor(
    private readonly job: string,
    private readonly state: JobState,
    private readonly pooled?: Pooled,
    private readonly recent?: RecentRuns,
  ) {}

  get othersRuns(): RunLog | undefined {
    return this.pooled?.usage;
  }

  predict(conditions: Conditions): Prediction | undefined {
    return this.state.predictByChosen(conditions) ?? this.#predictByDefault(conditions);
  }

  /** Of the default model's prediction. */
  explain(conditions: Conditions): Explanation | undefined {
    const own = this.state.model.explain(conditions);
    const prediction = this.#predictByDefault(conditions);
    if (prediction?.borrowed) return rescaled(own, prediction.seconds);
    if (!own || !prediction || prediction.seconds === own.seconds) return own;
    const explanation = rescaled(own, prediction.seconds);
    return { ...explanation, otherJobs: explanation.base - own.base };
  }

  #predictByDefault(conditions: Conditions): Prediction | undefined {
    const { model } = this.state;
    const pool = this.pooled?.pool;
    const job = hashOf(this.job);
    const own = model.predict(conditions);
    const contrasted = pool && own && withContrast(pool.table, job, model, conditions, own);
    const paced = contrasted ?? (own && this.#atHostSpeed(conditions, own));
    const borrows = pool && !contrasted && model.learntRuns < FEW_RUNS;
    const prediction = borrows ? withPrior(pool, job, conditions, paced) : paced;
    return prediction?.cappedAt(conditions.limitSeconds ?? Infinity);
  }

  #atHostSpeed(conditions: Conditions, predicted: Prediction): Prediction {
    const { job, recent } = this;
    const { work, model } = this.state;
    const knowsHost = model.knowsHost(conditions.host);
    const log = recent?.logSlowdown({ job, conditions, predicted, work, knowsHost }) ?? 0;
    return Math.abs(log) > LEAST_SLOWDOWN
      ? shifted(predicted, log, SENSITIVITY_SPREAD * Math.abs(log))
      : predicted;
  }
}
