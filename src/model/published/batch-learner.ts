import pLimit from 'p-limit';
import { type Check, checkCount, checkFinite, checkNonNegative, checkPositive } from '../../core/checks.js';
import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { checkedBy, fields, list, nullable, restore } from '../../core/shapes.js';
import { clamp } from '../../core/statistics.js';
import { checkAsked, checkTaught, type Learner, type LearnerSnapshot } from '../learner.js';
import type { Prediction } from '../prediction.js';
import {
  comparable,
  fill,
  INPUTS,
  INPUTS_SHAPE,
  measure,
  type Measured,
  newInputs,
  observe,
  type Row,
} from './inputs.js';
import { addError, ERROR_RECORD, newErrorRecord, predictionAround } from './ranges.js';

/** What sets one published learner apart. A model is plain data. */
export interface Method<Model> {
  /** Of its snapshots, which hold its settings and its model. */
  format: string;
  settings: { batchSize: number };
  checkModel: Check<Model>;
  /** The model after one more batch. It leaves `model` as it is, so a failure loses nothing. */
  fit(model: Model | null, batch: Row[]): Model | Promise<Model>;
  /** In seconds. It may be anything, even negative. */
  estimate(model: Model, inputs: number[]): number;
}

const STATE = fields({
  runs: checkCount,
  inputs: INPUTS_SHAPE,
  /** The runs of the batch that is not full yet. */
  pending: list(fields({ values: list(nullable(checkNonNegative), INPUTS.length), seconds: checkPositive })),
  /** Logs of the shortest and longest runs, fading. */
  shortest: checkFinite,
  longest: checkFinite,
  calibration: ERROR_RECORD,
});
type State = ReturnType<typeof STATE> & { model: unknown };

const VERSION = 1;
/** After this many probed runs in a row by another method, the old one is taken to be gone. */
const MOST_STRAYS = 10;

function newState(): State {
  const calibration = newErrorRecord();
  return { runs: 0, inputs: newInputs(), pending: [], shortest: 0, longest: 0, calibration, model: null };
}

/** What the published learners share: they fit a model after each batch of runs, from the probe times and the size. */
export abstract class BatchLearner implements Learner {
  #state = newState();
  readonly #method: Method<unknown>;
  readonly #inTurn = pLimit(1);

  /** @internal */
  protected constructor(method: Method<unknown>) {
    this.#method = method;
  }

  /**
   * The learner that `create` makes of a snapshot's settings, with that snapshot's state.
   * @internal
   */
  protected static restored<Made extends BatchLearner>(
    json: unknown,
    format: string,
    create: (settings: never) => Made,
  ): Made {
    const read = <T>(state: Check<T>): T => restore(json, format, VERSION, fields({ state })).state;
    const learner = read(fields({ settings: checkedBy(create) })).settings;
    const model = fields({ model: nullable(learner.#method.checkModel) });
    learner.#state = { ...read(fields({ loop: STATE })).loop, ...read(fields({ loop: model })).loop };
    return learner;
  }

  /**
   * `model` is what the method last fitted, or null.
   * @internal
   */
  protected get state(): Pick<State, 'model' | 'inputs'> {
    return this.#state;
  }

  /** Changes nothing. Undefined before the first batch. */
  predict(conditions: Conditions = {}): Prediction | undefined {
    const { method, values } = measure(checkAsked(conditions));
    const state = this.#state;
    const log = this.#estimate(state, comparable(state.inputs, method, values));
    return log === undefined ? undefined : predictionAround(state.calibration, log, state.runs);
  }

  /** Fits when the run completes a batch. Networks train in slices that leave the event loop free. */
  async learn(tuple: Tuple): Promise<void> {
    const run = checkTaught(tuple);
    if (succeeded(run)) await this.#inTurn(() => this.#step(run));
  }

  /** The settings and the whole state, as of the last `learn` that has settled. */
  toJSON(): LearnerSnapshot {
    const { format, settings } = this.#method;
    return { format, version: VERSION, state: structuredClone({ settings, loop: this.#state }) };
  }

  /** Nothing is changed until training has succeeded, so `predict` and `toJSON` always see a whole state. */
  async #step({ seconds, ...conditions }: Tuple): Promise<void> {
    const { method, values: measured } = measure(conditions);
    const stray = method !== null && method !== (this.#state.inputs.method ?? method);
    const state = stray && this.#state.inputs.strays + 1 >= MOST_STRAYS ? newState() : this.#state;
    const inputs = { ...state.inputs, columns: state.inputs.columns.map((column) => ({ ...column })) };
    inputs.method ??= method;
    if (method !== null) inputs.strays = method === inputs.method ? 0 : inputs.strays + 1;
    const run = { values: comparable(inputs, method, measured), seconds };
    const expected = this.#estimate(state, run.values);
    observe(inputs, run.values);
    if (state.pending.length + 1 >= this.#method.settings.batchSize) {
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
    this.#state = state;
  }

  /** Log seconds. A polynomial or a network can say anything far from its data, so it is held near the runs seen. */
  #estimate({ model, inputs, shortest, longest }: State, values: Measured): number | undefined {
    if (model === null) return undefined;
    const seconds = this.#method.estimate(model, fill(inputs, values));
    return clamp(seconds > 0 ? Math.log(seconds) : -Infinity, shortest - Math.LN2, longest + Math.log(5));
  }
}
