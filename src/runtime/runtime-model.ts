import type { Conditions, Tuple } from '../core/run.js';
import { Blend } from './blend/blend.js';
import type { Explanation } from './blend/explain.js';
import type { Learner, LearnerSnapshot } from './learner.js';
import type { Prediction } from './prediction.js';

/**
 * The default learner: a blend of cheap experts on log time. It predicts from the second run on, uses whichever
 * probes, signals and size it is given, and keeps recent runs per host over a model that the hosts share. Its
 * state and its work per run are bounded.
 */
export class RuntimeModel implements Learner {
  #blend = new Blend();

  /** Restores what {@link RuntimeModel.toJSON} gave. */
  static fromJSON(json: unknown): RuntimeModel {
    const model = new RuntimeModel();
    model.#blend = Blend.fromJSON(json);
    return model;
  }

  /** The share of recent error that timed probes remove, from 0 to 1. Undefined until ten probed runs tell. */
  get probeGain(): number | undefined {
    return this.#blend.probeGain;
  }

  /** Changes nothing. Undefined before the first run. */
  predict(conditions: Conditions = {}): Prediction | undefined {
    return this.#blend.predict(conditions);
  }

  /** How much of the estimate is due to CPU, memory, disk and size. Undefined before the first run. */
  explain(conditions: Conditions = {}): Explanation | undefined {
    return this.#blend.explain(conditions);
  }

  /** Ignores outcomes other than `ok`. It has taken effect by the time it returns. */
  async learn(tuple: Tuple): Promise<void> {
    await this.#blend.learn(tuple);
  }

  /** The whole state. A model restored from it goes on exactly as this one would. */
  toJSON(): LearnerSnapshot {
    return this.#blend.toJSON();
  }
}
