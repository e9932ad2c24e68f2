import type { DurationRange } from '../core/distribution.js';
import { type Outcome, type Tuple } from '../core/run.js';
import { mean } from '../core/statistics.js';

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

export const MOST_SCORES = 100;

/** Whether a run tells anything of how long the job takes. */
export function isScored({ outcome = 'ok', seconds }: Tuple): boolean {
  return outcome === 'ok' || (outcome === 'timeout' && seconds > 0);
}

/** |measured − predicted| / measured, kept finite. */
export function relativeError(measured: number, predicted: number): number {
  return Math.min(Math.abs(measured - predicted) / measured, 1e300);
}

/** One job's live error and coverage. Its fields make up its JSON. */
export class Scorecard {
  private lastSeconds: number | null = null;
  private scores: { error: number; lastRunError: number; inside: boolean }[] = [];
  private outcomes: Outcome[] = [];

  static fromJSON(json: unknown): Scorecard {
    return Object.assign(new Scorecard(), json);
  }

  /** Scores a checked run against what was predicted before it. The "last run" is by default the last that was added. */
  add(tuple: Tuple, predicted: DurationRange | undefined, lastSeconds = this.lastSeconds): void {
    const { seconds, outcome = 'ok' } = tuple;
    const { scores, outcomes } = this;
    if (outcomes.push(outcome) > MOST_SCORES) outcomes.shift();
    const finished = outcome === 'ok';
    if (isScored(tuple) && predicted && lastSeconds !== null) {
      // A run that timed out could have taken as long as any longer guess.
      const errorOf = (guess: number): number =>
        relativeError(seconds, finished ? guess : Math.min(seconds, guess));
      const inside = finished && predicted.low <= seconds && seconds <= predicted.high;
      const score = { error: errorOf(predicted.seconds), lastRunError: errorOf(lastSeconds), inside };
      if (scores.push(score) > MOST_SCORES) scores.shift();
    }
    if (finished) this.lastSeconds = seconds;
  }

  /** Undefined until a run has been scored. */
  accuracy(): Accuracy | undefined {
    const { scores } = this;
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
    const { outcomes } = this;
    if (outcomes.length === 0) return undefined;
    const shareOf = (...kinds: Outcome[]): number =>
      mean(outcomes.map((each) => Number(kinds.includes(each))));
    return { failed: shareOf('failed', 'killed'), timedOut: shareOf('timeout') };
  }
}
