import { relativeError } from '../../model/scorecard.js';
import type { Prediction } from '../../model/prediction.js';
import { succeeded, type Tuple } from '../../core/run.js';
import { mean, median } from '../../core/statistics.js';
import { eventsOf } from '../../jobs/history/play.js';

/** How one learner or rule did in a replay. A figure that could not be measured is absent. */
export interface ReplayScore {
  name: string;
  /** How many runs it was scored on. */
  scored: number;
  /** Mean of |measured − predicted| / measured, which favours low guesses. */
  error?: number;
  /** The same over the last 100 runs, timeouts included, as `forerun jobs` and the report give it. Learners have it. */
  latestError?: number;
  /** Mean of |ln(median / measured)|, for the predicted median. Too high and too low count alike. */
  logError?: number;
  /** The share of runs between `low` and `high`; 0.9 is ideal. The trivial rules give no range. */
  coverage?: number;
  /** Median of (`high` − `low`) / `seconds`. */
  width?: number;
  /** Wall-clock seconds of predicting and learning, per run replayed. */
  secondsPerRun?: number;
}

/** What was predicted for a run. A trivial rule gives no range, and a user's learner perhaps no more than one. */
export type Answer = (Partial<Prediction> & { seconds: number }) | undefined;

/** Each rule is a summary of the last few runs. */
const TRIVIAL_RULES = [
  { name: 'last run', count: 1, summary: mean },
  { name: 'mean of last 2', count: 2, summary: mean },
  { name: 'median of last 9', count: 9, summary: median },
];

/** Each rule's name and its answer for each successful run, from those that had ended when it started. */
export function trivialAnswers(runs: readonly Tuple[]): [name: string, answers: Answer[]][] {
  const good = runs.filter(succeeded);
  return TRIVIAL_RULES.map(({ name, count, summary }) => {
    const ended: number[] = [];
    const answers: Answer[] = [];
    for (const { index, isEnd } of eventsOf(good)) {
      if (isEnd) ended.push(good[index]!.seconds);
      else answers.push(ended.length === 0 ? undefined : { seconds: summary(ended.slice(-count)) });
    }
    return [name, answers];
  });
}

/** Over the runs from `from` on that have an answer. */
export function score(
  name: string,
  answers: readonly Answer[],
  measured: readonly number[],
  from: number,
): ReplayScore {
  const runs = answers.flatMap((answer, run) =>
    answer && run >= from ? { answer, took: measured[run]! } : [],
  );
  if (runs.length === 0) return { name, scored: 0 };
  const errors = runs.map(({ answer, took }) => relativeError(took, answer.seconds));
  const logErrors = runs.map(({ answer, took }) =>
    Math.abs(Math.log(answer.quantile?.(0.5) ?? answer.seconds) - Math.log(took)),
  );
  const result = { name, scored: runs.length, error: mean(errors), logError: mean(logErrors) };
  if (runs[0]!.answer.high === undefined) return result;
  return {
    ...result,
    coverage: mean(runs.map(({ answer, took }) => Number(answer.low! <= took && took <= answer.high!))),
    width: median(runs.map(({ answer }) => (answer.high! - answer.low!) / answer.seconds)),
  };
}
