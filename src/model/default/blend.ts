import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { fields, restore } from '../../core/shapes.js';
import { clamp } from '../../core/statistics.js';
import type { Learner, LearnerSnapshot } from '../learner.js';
import { MIDDLE, type Prediction } from '../prediction.js';
import { batchBefore, batchError } from './batches.js';
import { distributionOf, toPrediction } from './distribution.js';
import { addErrors } from './ensemble.js';
import { estimateRun } from './estimate.js';
import { explain, type Explanation } from './explain.js';
import type { Expectation } from './learn-error.js';
import { learnRun, prepare } from './learn-run.js';
import { read, sameReadings } from './readings.js';
import { sizeEffect, sizeError } from './size-curve.js';
import { type BlendState, newState, STATE, storedForm } from './state.js';
import { swingsOf } from './swings.js';
import { applyBackoff, extendStreak, imputeSeconds, suggestsStep } from './timeouts.js';
import { fromVersion1 } from './upgrade.js';

const FORMAT = 'forerun-runtime-model';
const VERSION = 2;
const SNAPSHOT = fields({ state: STATE });
const OLDER = { 1: (name: string, json: unknown) => SNAPSHOT(name, fromVersion1(json)) };
/** Probed runs needed before `probeGain` is given. */
const FEWEST_PROBED_RUNS = 10;

/**
 * The core of the default learner: a blend of cheap experts on log time. It uses whichever probes, signals and size
 * it is given, and keeps recent runs per host over a model that the hosts share. Its state and its work per run are
 * bounded. It does not check its input: `RuntimeModel` does.
 */
export class Blend implements Learner {
  #state: BlendState = newState();
  /** A run is usually learnt right after it was predicted, and then the work need not be done twice. */
  #latest: (Expectation & { size: number | undefined }) | undefined;

  /** Restores what {@link Blend.toJSON} gave. */
  static fromJSON(json: unknown): Blend {
    const model = new Blend();
    model.#state = restore(json, FORMAT, VERSION, SNAPSHOT, OLDER).state;
    return model;
  }

  /** How many finished runs were learnt. */
  get runs(): number {
    return this.#state.runs - this.#state.timeouts;
  }

  /** The share of recent error that timed probes remove, from 0 to 1. Undefined until ten probed runs tell. */
  get probeGain(): number | undefined {
    const { runs, probed, unprobed } = this.#state.probeLosses;
    return runs < FEWEST_PROBED_RUNS ? undefined : clamp(1 - (probed + 1e-6) / (unprobed + 1e-6), 0, 1);
  }

  /** Changes nothing. Undefined before the first run. */
  predict(conditions: Conditions = {}): Prediction | undefined {
    const { runs } = this;
    const { curve, pooled } = this.#state;
    if (runs === 0) return undefined;
    const { estimate, distribution } = this.#expect(conditions);
    const { best, own, window } = estimate;
    const ofSize = sizeEffect(curve, conditions.size);
    const streaks = [own?.timeouts ?? null, pooled.timeouts].filter(suggestsStep);
    if (streaks.length === 0)
      return toPrediction(distribution, best.work, ofSize, runs, swingsOf(window, ofSize));
    const quantiles = [...distribution.quantiles];
    for (const streak of streaks) applyBackoff(quantiles, streak);
    const typical = quantiles[MIDDLE]! > distribution.quantiles[MIDDLE]! ? quantiles[MIDDLE]! : best.work;
    return toPrediction({ quantiles, empirical: undefined }, typical, ofSize, runs);
  }

  /** How much of the estimate is due to CPU, memory, disk and size. Undefined before the first run. */
  explain(conditions: Conditions = {}): Explanation | undefined {
    const prediction = this.predict(conditions);
    return (
      prediction &&
      explain(this.#state, this.#expect(conditions).estimate, conditions.size, prediction.seconds)
    );
  }

  /** Learns a timeout as a lower bound, once a run has finished, and ignores failures. Takes effect before it returns. */
  async learn(tuple: Tuple): Promise<void> {
    const state = this.#state;
    const timedOut = tuple.outcome === 'timeout' && tuple.seconds > 0 && state.runs > 0;
    if (!timedOut && !succeeded(tuple)) return;
    if (prepare(state, tuple)) this.#latest = undefined;
    const expected = state.runs === 0 ? undefined : this.#expect(tuple);
    this.#latest = undefined;
    if (expected && timedOut) learnTimeout(state, tuple, expected);
    else learnRun(state, tuple, expected?.estimate.query.readings ?? read(tuple, state.signals), expected);
  }

  /** The whole state. A model restored from it goes on exactly as this one would. */
  toJSON(): LearnerSnapshot {
    return { format: FORMAT, version: VERSION, state: storedForm(this.#state) };
  }

  #expect(conditions: Conditions): Expectation {
    const state = this.#state;
    const { host, time, size } = conditions;
    const readings = read(conditions, state.signals);
    const latest = this.#latest;
    if (latest && latest.size === size && latest.estimate.host === host) {
      const { query } = latest.estimate;
      if (
        query.time === time &&
        query.batchRuns === batchBefore(state.batch, conditions) &&
        sameReadings(query.readings, readings)
      )
        return latest;
    }
    const estimate = estimateRun(state, conditions, readings);
    const extraError = addErrors(
      sizeError(state.curve, size),
      Math.hypot(
        estimate.hostError,
        estimate.signalError,
        estimate.query.batchRuns > 0 ? batchError(state.batch) : 0,
      ),
    );
    this.#latest = { size, estimate, extraError, distribution: distributionOf(state, estimate, extraError) };
    return this.#latest;
  }
}

function learnTimeout(state: BlendState, tuple: Tuple, expected: Expectation): void {
  const { estimate, distribution } = expected;
  const { pooled } = state;
  const ofSize = sizeEffect(state.curve, tuple.size);
  const predicted = toPrediction(distribution, estimate.best.work, ofSize, state.runs);
  const streak = [estimate.own?.timeouts ?? null, pooled.timeouts].find(suggestsStep) ?? null;
  const bound = Math.log(tuple.seconds) - ofSize;
  const seconds = imputeSeconds(predicted, tuple.seconds, streak, state.timeouts);
  if (seconds === undefined) return;
  const own = learnRun(state, { ...tuple, seconds }, estimate.query.readings, expected);
  state.timeouts++;
  const within = predicted.probabilityWithin(tuple.seconds);
  for (const window of [own, pooled]) window.timeouts = extendStreak(window.timeouts, bound, within);
}
