import { checkConditions, checkTuple, type Conditions, type Tuple } from '../../core/run.js';
import { fields, restore } from '../../core/shapes.js';
import { Blend } from './blend.js';
import type { Explanation } from './explain.js';
import { shifted } from './labels/distribution.js';
import { combined, estimateByBlends, NEW_LABEL_DEVIATION } from './labels/estimate.js';
import { hasLabels, logSecondsOf, queryOf } from './labels/examples.js';
import { labelLogs, restated } from './labels/explain.js';
import { learnRun, standInForEarlierRuns } from './labels/learn.js';
import { type NewValue, newValuesOf } from './labels/new-values.js';
import { LABEL_STATE, type LabelState, newLabelState } from './labels/state.js';
import type { Learner, LearnerSnapshot } from '../learner.js';
import type { Prediction } from '../prediction.js';

const LABELS_FORMAT = 'forerun-label-model';
const LABELS_VERSION = 1;
const LABELS_SNAPSHOT = fields({ state: LABEL_STATE });

/**
 * The default learner: a blend of cheap experts on log time. It predicts from the second run on, uses whichever
 * probes, signals, size, labels and limit it is given, and keeps recent runs per host over a model that the hosts
 * share. Its state and its work per run are bounded.
 */
export class RuntimeModel implements Learner {
  /** Never sees a label, so labels that say nothing cannot harm it. */
  #blend = new Blend();
  /** Absent until a run has labels or a limit. */
  #labels: LabelState | undefined;

  /** Restores what {@link RuntimeModel.toJSON} gave. */
  static fromJSON(json: unknown): RuntimeModel {
    const model = new RuntimeModel();
    model.#blend = Blend.fromJSON(json);
    const { labels } = json as { labels?: unknown };
    if (labels !== undefined)
      model.#labels = restore(labels, LABELS_FORMAT, LABELS_VERSION, LABELS_SNAPSHOT).state;
    return model;
  }

  /** The share of recent error that timed probes remove, from 0 to 1. Undefined until ten probed runs tell. */
  get probeGain(): number | undefined {
    return (this.#labels?.adjusted.blend ?? this.#blend).probeGain ?? this.#blend.probeGain;
  }

  /** @internal */
  get learntRuns(): number {
    return this.#blend.runs;
  }

  /** Changes nothing. Undefined before the first run. No part of it exceeds `limitSeconds`. */
  predict(conditions: Conditions = {}): Prediction | undefined {
    return this.#predict(checkConditions(conditions));
  }

  /** How much of the estimate is due to CPU, memory, disk, size, labels and limit. Undefined before the first run. */
  explain(conditions: Conditions = {}): Explanation | undefined {
    const given = checkConditions(conditions);
    const plain = this.#blend.predict(given);
    if (!plain || (!this.#labels && !hasLabels(given) && given.limitSeconds === undefined))
      return this.#blend.explain(given);
    const state = this.#labels ?? newLabelState();
    const { query, isAdjusted } = estimateByBlends(state, plain, given);
    const inner = (isAdjusted ? state.adjusted.blend! : this.#blend).explain(given)!;
    const labels = new Map(Object.keys(given.labels ?? {}).map((name) => [name, 0]));
    if (isAdjusted) for (const [name, log] of labelLogs(state, query)) labels.set(name, log);
    const { seconds } = this.#predict(given)!;
    if (given.limitSeconds === undefined) return restated(inner, seconds, labels);
    const unlimited = this.#predict({ ...given, limitSeconds: undefined })!;
    return restated(inner, seconds, labels, Math.log(seconds / unlimited.seconds));
  }

  /** Learns an `ok` run as a duration and a `timeout` as a lower bound. It has taken effect by the time it returns. */
  async learn(tuple: Tuple): Promise<void> {
    const run = checkTuple(tuple);
    const hinted = this.#labels !== undefined || hasLabels(run) || run.limitSeconds !== undefined;
    if (hinted && logSecondsOf(run) !== undefined) {
      const plain = this.#blend.predict(run);
      if (!this.#labels) {
        this.#labels = newLabelState();
        if (plain) standInForEarlierRuns(this.#labels, plain, run);
      }
      learnRun(this.#labels, run, plain);
    }
    await this.#blend.learn(run);
  }

  /**
   * The host and label values that are new to this job, where new ones are not the rule.
   * @internal
   */
  newValues(conditions: Conditions): NewValue[] {
    return this.#labels ? newValuesOf(this.#labels, queryOf(this.#labels.columns, conditions)) : [];
  }

  /** The whole state. A model restored from it goes on exactly as this one would. */
  toJSON(): LearnerSnapshot {
    const snapshot = this.#blend.toJSON();
    if (!this.#labels) return snapshot;
    const state: unknown = JSON.parse(JSON.stringify(this.#labels));
    return Object.assign(snapshot, { labels: { format: LABELS_FORMAT, version: LABELS_VERSION, state } });
  }

  #predict(conditions: Conditions): Prediction | undefined {
    const plain = this.#blend.predict(conditions);
    if (!plain) return undefined;
    const prediction = this.#labels
      ? combined(this.#labels, estimateByBlends(this.#labels, plain, conditions))
      : shifted(plain, 0, hasLabels(conditions) ? NEW_LABEL_DEVIATION : 0);
    return prediction.cappedAt(conditions.limitSeconds ?? Infinity);
  }
}
