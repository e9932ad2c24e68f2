import { checkConditions, checkTuple, type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import type { LearnerSnapshot } from '../learner.js';
import type { Prediction } from '../prediction.js';
import { type Check, checkCount, checkFinite, checkNonNegative, checkPositive } from '../../core/checks.js';
import { fields, list, nullable, restore } from '../../core/shapes.js';
import {
  comparable,
  fill,
  INPUTS,
  type Inputs,
  INPUTS_SHAPE,
  measure,
  type Measured,
  newInputs,
  observe,
  type Row,
} from './inputs.js';
import { addError, type ErrorRecord, ERROR_RECORD, newErrorRecord, predictionAround } from './ranges.js';

/** What sets one published learner apart. A model is plain data. */
export interface Method<Model> {
  batchSize: number;
  /** The model after one more batch. It leaves `model` as it is, so a failure loses nothing. */
  fit(model: Model | null, batch: Row[]): Model | Promise<Model>;
  /** In seconds. It may be anything, even negative. */
  estimate(model: Model, inputs: number[]): number;
}

export interface LoopState<Model> {
  runs: number;
  inputs: Inputs;
  pending: { values: Measured; seconds: number }[];
  /** Logs of the shortest and longest runs, fading. */
  shortest: number;
  longest: number;
  calibration: ErrorRecord;
  model: Model | null;
}

const VERSION = 1;
/** After this many probed runs in a row by another method, the old one is taken to be gone. */
const MOST_STRAYS = 10;

function newState<Model>(): LoopState<Model> {
  const calibration = newErrorRecord();
  return { runs: 0, inputs: newInputs(), pending: [], shortest: 0, longest: 0, calibration, model: null };
}

/** The settings and state in a snapshot that `BatchLoop.snapshot` made. */
export function restoreLoop<Settings, Model>(
  json: unknown,
  format: string,
  settings: Check<Settings>,
  modelOf: (settings: Settings) => Check<Model>,
): { settings: Settings; loop: LoopState<Model> } {
  const read = <T>(state: Check<T>): T => restore(json, format, VERSION, fields({ state })).state;
  const stored = read(fields({ settings })).settings;
  const loop = fields<LoopState<Model>>({
    runs: checkCount,
    inputs: INPUTS_SHAPE,
    pending: list(
      fields({ values: list(nullable(checkNonNegative), INPUTS.length), seconds: checkPositive }),
    ),
    shortest: checkFinite,
    longest: checkFinite,
    calibration: ERROR_RECORD,
    model: nullable(modelOf(stored)),
  });
  return { settings: stored, loop: read(fields({ loop })).loop };
}

/** What the published learners share: batches, missing probes, bounds, ranges, and learning in order. */
export class BatchLoop<Model> {
  state: LoopState<Model> = newState();
  readonly #method: Method<Model>;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(method: Method<Model>) {
    this.#method = method;
  }

  predict(conditions: Conditions): Prediction | undefined {
    checkConditions(conditions);
    const { method, values } = measure(conditions);
    const { state } = this;
    const log = this.#estimate(state, comparable(state.inputs, method, values));
    return log === undefined ? undefined : predictionAround(state.calibration, log, state.runs);
  }

  async learn(tuple: Tuple): Promise<void> {
    checkTuple(tuple);
    if (!succeeded(tuple)) return;
    // Read now: the caller may reuse the tuple while this call waits its turn.
    const { method, values } = measure(tuple);
    const { seconds } = tuple;
    const done = this.#queue.then(() => this.#step(method, values, seconds));
    this.#queue = done.catch(() => undefined);
    return done;
  }

  snapshot(format: string, settings: object): LearnerSnapshot {
    return { format, version: VERSION, state: structuredClone({ settings, loop: this.state }) };
  }

  /** Nothing is changed until training has succeeded, so `predict` and `toJSON` always see a whole state. */
  async #step(method: string | null, measured: Measured, seconds: number): Promise<void> {
    const stray = method !== null && method !== (this.state.inputs.method ?? method);
    const state = stray && this.state.inputs.strays + 1 >= MOST_STRAYS ? newState<Model>() : this.state;
    const inputs = { ...state.inputs, columns: state.inputs.columns.map((column) => ({ ...column })) };
    inputs.method ??= method;
    if (method !== null) inputs.strays = method === inputs.method ? 0 : inputs.strays + 1;
    const run = { values: comparable(inputs, method, measured), seconds };
    const expected = this.#estimate(state, run.values);
    observe(inputs, run.values);
    if (state.pending.length + 1 >= this.#method.batchSize) {
      const batch = [...state.pending, run].map((each) => ({
        inputs: fill(inputs, each.values),
        seconds: each.seconds,
      }));
      state.model = await this.#method.fit(state.model, batch);
      state.pending = [];
    } else {
      state.pending.push(run);
    }

    const log = Math.log(seconds);
    if (expected !== undefined) addError(state.calibration, log - expected);
    const fade = state.runs++ === 0 ? 1 : 0.002;
    state.shortest = Math.min(log, state.shortest + fade * (log - state.shortest));
    state.longest = Math.max(log, state.longest + fade * (log - state.longest));
    state.inputs = inputs;
    this.state = state;
  }

  /** Log seconds. A polynomial or a network can say anything far from its data, so it is held near the runs seen. */
  #estimate({ model, inputs, shortest, longest }: LoopState<Model>, values: Measured): number | undefined {
    if (model === null) return undefined;
    const seconds = this.#method.estimate(model, fill(inputs, values));
    return clamp(seconds > 0 ? Math.log(seconds) : -Infinity, shortest - Math.LN2, longest + Math.log(5));
  }
}
