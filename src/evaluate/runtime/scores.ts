import { relativeError } from '../../model/scorecard.js';
import type { DurationRange } from '../../core/distribution.js';
import { mean, median } from '../../core/statistics.js';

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

/** What was predicted for each run, NaN where nothing was. */
export interface Answers {
  name: string;
  seconds: Float64Array;
  /** The same as `seconds` if absent. */
  medians?: Float64Array;
  latestError?: number | undefined;
  range?: { low: Float64Array; high: Float64Array };
  secondsPerRun?: number;
}

/** Each rule is a summary of the last few runs. */
const TRIVIAL_RULES = [
  { name: 'last run', runs: 1, summary: mean },
  { name: 'mean of last 2', runs: 2, summary: mean },
  { name: 'median of last 9', runs: 9, summary: median },
];

export function columnsOf(
  predictions: readonly (DurationRange | undefined)[],
): Pick<Answers, 'seconds' | 'range'> {
  const column = (key: keyof DurationRange): Float64Array =>
    Float64Array.from(predictions, (each) => each?.[key] ?? NaN);
  return { seconds: column('seconds'), range: { low: column('low'), high: column('high') } };
}

export function trivialAnswers(measured: Float64Array): Answers[] {
  return TRIVIAL_RULES.map(({ name, runs, summary }) => ({
    name,
    seconds: measured.map((_, run) =>
      run === 0 ? NaN : summary(measured.subarray(Math.max(0, run - runs), run)),
    ),
  }));
}

export function score(
  { name, seconds, medians = seconds, latestError, range, secondsPerRun }: Answers,
  measured: Float64Array,
  from: number,
): ReplayScore {
  const runs: number[] = [];
  for (let run = from; run < measured.length; run++) if (!Number.isNaN(seconds[run])) runs.push(run);
  const result: ReplayScore = { name, scored: runs.length };
  if (runs.length > 0) {
    result.error = mean(runs.map((run) => relativeError(measured[run]!, seconds[run]!)));
    result.logError = mean(runs.map((run) => Math.abs(Math.log(medians[run]!) - Math.log(measured[run]!))));
  }
  if (runs.length > 0 && range) {
    const { low, high } = range;
    result.coverage = mean(
      runs.map((run) => Number(low[run]! <= measured[run]! && measured[run]! <= high[run]!)),
    );
    result.width = median(runs.map((run) => (high[run]! - low[run]!) / seconds[run]!));
  }
  if (latestError !== undefined) result.latestError = latestError;
  if (secondsPerRun !== undefined) result.secondsPerRun = secondsPerRun;
  return result;
}
