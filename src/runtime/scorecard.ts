import { checkTuple, type Outcome, OUTCOMES, PROBE_KINDS, succeeded, type Tuple } from '../core/run.js';
import { mean } from '../core/statistics.js';
import type { Prediction } from './prediction.js';
import { checkFlag, checkNonNegative, checkPositive } from '../core/checks.js';
import { fields, list, nullable, oneOf, restore } from '../core/shapes.js';
import { findShift, type Mark, MARK, MOST_MARKS, type Shift } from './shift.js';

/** How good a job's latest predictions were. Errors are means of |measured − predicted| / measured. */
export interface Accuracy {
  /** How many runs were scored: the latest that had a prediction and finished or timed out, at most 100. */
  runs: number;
  /** A run that timed out counts with the least error that it could have had. */
  error: number;
  /** The error of "same as last run" on those runs. */
  lastRunError: number;
  /** The share of them that finished inside the predicted range; 0.9 is ideal. A timeout counts as outside. */
  coverage: number;
  /** The share of the latest 100 runs that failed or were killed. */
  failed: number;
  /** The share of the latest 100 runs that timed out. */
  timedOut: number;
}

interface State {
  lastSeconds: number | null;
  scores: { error: number; lastRunError: number; inside: boolean }[];
  outcomes: Outcome[];
  marks: Mark[];
}

const FORMAT = 'forerun-scorecard';
const VERSION = 2;
const MOST_SCORES = 100;
const SNAPSHOT = fields({
  state: fields<State>({
    lastSeconds: nullable(checkPositive),
    scores: list(fields({ error: checkNonNegative, lastRunError: checkNonNegative, inside: checkFlag })),
    outcomes: list(oneOf(OUTCOMES)),
    marks: list(MARK),
  }),
});

/** |measured − predicted| / measured, kept finite. */
export function relativeError(measured: number, predicted: number): number {
  return Math.min(Math.abs(measured - predicted) / measured, 1e300);
}

/** One job's live error and coverage, and a watch for shifts in its behaviour. */
export class Scorecard {
  #state: State = { lastSeconds: null, scores: [], outcomes: [], marks: [] };

  static fromJSON(json: unknown): Scorecard {
    const scorecard = new Scorecard();
    scorecard.#state = restore(json, FORMAT, VERSION, SNAPSHOT).state;
    return scorecard;
  }

  /** Scores a run against what was predicted before it, and returns a shift once, on the run that confirms it. */
  add(tuple: Tuple, predicted: Pick<Prediction, 'seconds' | 'low' | 'high'> | undefined): Shift | undefined {
    checkTuple(tuple);
    const { seconds, probe, size = null, outcome = 'ok' } = tuple;
    const { lastSeconds, scores, outcomes, marks } = this.#state;
    if (outcomes.push(outcome) > MOST_SCORES) outcomes.shift();
    if (outcome === 'timeout' && seconds > 0 && predicted && lastSeconds !== null) {
      const error = relativeError(seconds, Math.min(seconds, predicted.seconds));
      const lastRunError = relativeError(seconds, Math.min(seconds, lastSeconds));
      if (scores.push({ error, lastRunError, inside: false }) > MOST_SCORES) scores.shift();
    }
    if (!succeeded(tuple)) return undefined;
    const side = !predicted ? null : seconds > predicted.high ? 1 : seconds < predicted.low ? -1 : 0;
    if (predicted && lastSeconds !== null) {
      const error = relativeError(seconds, predicted.seconds);
      const lastRunError = relativeError(seconds, lastSeconds);
      if (scores.push({ error, lastRunError, inside: side === 0 }) > MOST_SCORES) scores.shift();
    }
    this.#state.lastSeconds = seconds;
    const probes = PROBE_KINDS.map((kind) => (probe?.[kind] === undefined ? null : Math.log(probe[kind])));
    const mark: Mark = { log: Math.log(seconds), size, method: probe?.method ?? '', probes, side };
    if (marks.push(mark) > MOST_MARKS) marks.shift();
    return findShift(marks);
  }

  /** Undefined until a run has been scored. */
  accuracy(): Accuracy | undefined {
    const { scores } = this.#state;
    if (scores.length === 0) return undefined;
    return {
      runs: scores.length,
      error: mean(scores.map((score) => score.error)),
      lastRunError: mean(scores.map((score) => score.lastRunError)),
      coverage: mean(scores.map((score) => Number(score.inside))),
      ...this.unfinished()!,
    };
  }

  /** Known from the first run on, even for a job that has never succeeded and so has no accuracy. */
  unfinished(): Pick<Accuracy, 'failed' | 'timedOut'> | undefined {
    const { outcomes } = this.#state;
    if (outcomes.length === 0) return undefined;
    const shareOf = (...kinds: Outcome[]): number =>
      mean(outcomes.map((each) => Number(kinds.includes(each))));
    return { failed: shareOf('failed', 'killed'), timedOut: shareOf('timeout') };
  }

  toJSON(): { format: string; version: number; state: unknown } {
    return { format: FORMAT, version: VERSION, state: structuredClone(this.#state) };
  }
}
