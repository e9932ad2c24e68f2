import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { fields, restore } from '../../core/shapes.js';
import { clamp } from '../../core/statistics.js';
import { hangTest } from '../cpu-use.js';
import { checkAsked, checkTaught, type Learner, type LearnerSnapshot } from '../learner.js';
import { shifted } from '../log-quantiles.js';
import type { Prediction } from '../prediction.js';
import type { Shift } from '../shift.js';
import { SECOND_VALUE_DEVIATION } from './doubts.js';
import { type Estimate, estimate, predictionFrom } from './estimate.js';
import { describeNewValues, explain, type Explanation, type NewValue } from './explain.js';
import { isInScope, layOut, newState, STATE } from './knowledge.js';
import { learnRun, prepare } from './learn.js';
import { HOST, isSameQuery, type Query, queryOf, RECENT_ROWS } from './table.js';
import { fromOldSnapshot } from './upgrade.js';

const FORMAT = 'forerun-runtime-model';
const VERSION = 3;
const SNAPSHOT = fields({ state: STATE });
/** Probed runs needed before `probeGain` is given. */
const FEWEST_PROBED_RUNS = 10;

/**
 * The default learner. It takes a run to be work, done at the speed that its host offers, plus time asleep. Each past
 * run is moved to the coming run's size, labels and readings, and weighted by how alike the two are. It predicts from
 * the second run on, with whichever conditions it is given. Its state and its work per run are bounded.
 */
export class RuntimeModel implements Learner {
  #knowledge = layOut(newState());
  /** A run is usually learnt right after it was predicted, and then the work need not be done twice. */
  #latest: Estimate | undefined;

  /** Restores what {@link RuntimeModel.toJSON} gave, in this release or an earlier one. */
  static fromJSON(json: unknown): RuntimeModel {
    const model = new RuntimeModel();
    const { state } = restore(json, FORMAT, VERSION, SNAPSHOT, { 1: fromOldSnapshot, 2: fromOldSnapshot });
    model.#knowledge = layOut(state);
    return model;
  }

  /** The share of recent error that timed probes remove, from 0 to 1. Undefined until ten probed runs tell. */
  get probeGain(): number | undefined {
    const { runs, probed, unprobed } = this.#knowledge.probeLosses;
    return runs < FEWEST_PROBED_RUNS ? undefined : clamp(1 - (probed + 1e-6) / (unprobed + 1e-6), 0, 1);
  }

  /** The latest lasting change in the job's run time, with the runs that have shown it so far. Undefined if there is none. */
  get shift(): Shift | undefined {
    const { change } = this.#knowledge;
    return change?.reported ? { ...change.shift } : undefined;
  }

  /** @internal */
  get learntRuns(): number {
    return this.#knowledge.finished;
  }

  /** Changes nothing. Undefined before the first run. No part of it exceeds `limitSeconds`. */
  predict(conditions: Conditions = {}): Prediction | undefined {
    return this.#predict(checkAsked(conditions));
  }

  /**
   * How much of the estimate is due to CPU, memory, disk, size, labels and limit, and whether the job grew or the
   * machine slowed of late. Undefined before the first run.
   */
  explain(conditions: Conditions = {}): Explanation | undefined {
    const given = checkAsked(conditions);
    const { table, fit, change } = this.#knowledge;
    if (!fit) return undefined;
    const unlimited = this.#predict({ ...given, limitSeconds: undefined })!.seconds;
    const { seconds } = this.#predict(given)!;
    const { situation } = this.#estimate(queryOf(table, given));
    const labelNames = Object.keys(given.labels ?? {});
    const explanation = explain(this.#knowledge, situation, seconds, unlimited, labelNames);
    const { shift } = this;
    return shift && shift.runs <= RECENT_ROWS && isInScope(this.#knowledge, change!.scope, situation.query)
      ? { ...explanation, shift }
      : explanation;
  }

  /** Learns an `ok` run as a duration and a `timeout` as a lower bound, unless it hung. It has taken effect by the time it returns. */
  async learn(tuple: Tuple): Promise<void> {
    this.add(checkTaught(tuple));
  }

  /**
   * As `learn`, for a run that has been checked. It gives a shift once, on the run that confirms it.
   * @internal
   */
  add(run: Tuple): Shift | undefined {
    const { table, fit } = this.#knowledge;
    if (!succeeded(run) && !(fit && run.outcome === 'timeout' && run.seconds > 0)) return undefined;
    // How long a run was left to hang says nothing of how long the job takes.
    if (!succeeded(run) && hangTest(table.rows)({ seconds: run.seconds, cpuSeconds: run.usage?.cpuSeconds }))
      return undefined;
    if (prepare(this.#knowledge, run)) this.#latest = undefined;
    const query = queryOf(table, run);
    const expected = fit ? this.#estimate(query) : undefined;
    this.#latest = undefined;
    return learnRun(this.#knowledge, run, query, expected);
  }

  /**
   * The host and label values that are new to this job, where new ones are not the rule.
   * @internal
   */
  newValues(conditions: Conditions): NewValue[] {
    const { table, fit } = this.#knowledge;
    return fit ? describeNewValues(this.#knowledge, queryOf(table, conditions)) : [];
  }

  /**
   * Whether the job has run on a host. A history that names no host is taken to be of whichever host asks.
   * @internal
   */
  knowsHost(host: string | undefined): boolean {
    const { table, values } = this.#knowledge;
    const hosts = values[HOST]!;
    return hosts.includes(queryOf(table, { host }).values[HOST]!) || hosts.every((other) => other === 0);
  }

  /** The whole state. A model restored from it goes on exactly as this one would. */
  toJSON(): LearnerSnapshot {
    return { format: FORMAT, version: VERSION, state: STATE('state', this.#knowledge) };
  }

  #predict(conditions: Conditions): Prediction | undefined {
    const { table, fit } = this.#knowledge;
    if (!fit) return undefined;
    const { labels, limitSeconds = Infinity } = conditions;
    const prediction = predictionFrom(this.#knowledge, this.#estimate(queryOf(table, conditions)));
    const hasNewLabel =
      labels && Object.keys(labels).some((name) => !table.labels.some((label) => label.name === name));
    return (hasNewLabel ? shifted(prediction, 0, SECOND_VALUE_DEVIATION / 2) : prediction).cappedAt(
      limitSeconds,
    );
  }

  #estimate(query: Query): Estimate {
    if (!this.#latest || !isSameQuery(this.#latest.situation.query, query))
      this.#latest = estimate(this.#knowledge, query);
    return this.#latest;
  }
}
