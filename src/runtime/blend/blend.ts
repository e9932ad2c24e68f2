import { checkConditions, checkTuple, type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import { learnRun, prepare } from './learn-run.js';
import { explain, type Explanation } from './explain.js';
import { estimateRun, type RunEstimate } from './estimate.js';
import { read, sameReadings } from './readings.js';
import { sizeError, sizeEffect } from './size-curve.js';
import { newState, type BlendState, STATE, storedForm } from './state.js';
import { swingsOf } from './swings.js';
import { fromVersion1 } from './upgrade.js';
import { addErrors } from './ensemble.js';
import { predictionAround } from '../calibration.js';
import type { Learner, LearnerSnapshot } from '../learner.js';
import type { Prediction } from '../prediction.js';
import { fields, restore } from '../../core/shapes.js';

const FORMAT = 'forerun-runtime-model';
const VERSION = 2;
const SNAPSHOT = fields({ state: STATE });
const OLDER = { 1: (name: string, json: unknown) => SNAPSHOT(name, fromVersion1(json)) };
/** Probed runs needed before `probeGain` is given. */
const FEWEST_PROBED_RUNS = 10;

/**
 * The core of the default learner: a blend of cheap experts on log time. It predicts from the second run on, uses whichever
 * probes, signals and size it is given, and keeps recent runs per host over a model that the hosts share. Its
 * state and its work per run are bounded.
 */
export class Blend implements Learner {
  #state: BlendState = newState();
  /** A run is usually learnt right after it was predicted, and then the work need not be done twice. */
  #latest: RunEstimate | undefined;

  /** Restores what {@link Blend.toJSON} gave. */
  static fromJSON(json: unknown): Blend {
    const model = new Blend();
    model.#state = restore(json, FORMAT, VERSION, SNAPSHOT, OLDER).state;
    return model;
  }

  /** The share of recent error that timed probes remove, from 0 to 1. Undefined until ten probed runs tell. */
  get probeGain(): number | undefined {
    const { runs, probed, unprobed } = this.#state.probeLosses;
    return runs < FEWEST_PROBED_RUNS ? undefined : clamp(1 - (probed + 1e-6) / (unprobed + 1e-6), 0, 1);
  }

  /** Changes nothing. Undefined before the first run. */
  predict(conditions: Conditions = {}): Prediction | undefined {
    checkConditions(conditions);
    const { runs, curve } = this.#state;
    if (runs === 0) return undefined;
    const { best, hostError, window } = this.#estimate(conditions);
    const scale = addErrors(best.scale, addErrors(sizeError(curve, conditions.size), hostError));
    const ofSize = sizeEffect(curve, conditions.size);
    const swings = swingsOf(window, ofSize);
    return predictionAround(best.ensemble.calibration, best.work + ofSize, runs, scale, swings);
  }

  /** How much of the estimate is due to CPU, memory, disk and size. Undefined before the first run. */
  explain(conditions: Conditions = {}): Explanation | undefined {
    const prediction = this.predict(conditions);
    return (
      prediction && explain(this.#state, this.#estimate(conditions), conditions.size, prediction.seconds)
    );
  }

  /** Ignores outcomes other than `ok`. It has taken effect by the time it returns. */
  async learn(tuple: Tuple): Promise<void> {
    checkTuple(tuple);
    if (!succeeded(tuple)) return;
    const state = this.#state;
    if (prepare(state, tuple)) this.#latest = undefined;
    const estimate = state.runs === 0 ? undefined : this.#estimate(tuple);
    this.#latest = undefined;
    learnRun(state, tuple, estimate?.query.readings ?? read(tuple, state.signals), estimate);
  }

  /** The whole state. A model restored from it goes on exactly as this one would. */
  toJSON(): LearnerSnapshot {
    return { format: FORMAT, version: VERSION, state: storedForm(this.#state) };
  }

  #estimate(conditions: Conditions): RunEstimate {
    const readings = read(conditions, this.#state.signals);
    const latest = this.#latest;
    const same = latest && latest.host === conditions.host && latest.query.time === conditions.time;
    if (same && sameReadings(latest.query.readings, readings)) return latest;
    return (this.#latest = estimateRun(this.#state, conditions, readings));
  }
}
