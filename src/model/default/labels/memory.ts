import { type Check, checkCount, checkFinite, checkNonNegative } from '../../../core/checks.js';
import { PROBE_KINDS, type ProbeTimes } from '../../../core/run.js';
import { fields, nullable } from '../../../core/shapes.js';
import { mean } from '../../../core/statistics.js';
import { type Example, EXAMPLE_FIELDS, type Query, rounded, valueAt } from './examples.js';
import { groupBy, type Grouping } from './groups.js';

/** One of a job's own runs. */
export interface Remembered extends Example {
  /** The stretch of `PERIOD_RUNS` runs that it belongs to. */
  period: number;
  /** The mean log of its probe times. */
  load: number | null;
  /** The absolute error in log time of the prediction without labels, and of that with their effects. */
  plainError: number;
  adjustedError: number | null;
}

export const REMEMBERED: Check<Remembered> = fields({
  ...EXAMPLE_FIELDS,
  period: checkCount,
  load: nullable(checkFinite),
  plainError: checkNonNegative,
  adjustedError: nullable(checkNonNegative),
});

/** The runs of the latest periods are all remembered, and beside them some older ones of rare kinds. */
const RECENT_PERIODS = 22;
const MOST_RUNS = 400;
/** A value is rare while no more than this many remembered runs have it. */
export const RARE = 3;
/** The job's level is taken to be constant over this many runs. */
export const PERIOD_RUNS = 12;
/** The standard deviation in log time that is allowed for the second value that a label ever takes. */
const SECOND_VALUE_DEVIATION = 0.7;
/** A label is a kind of run, and not a name for one, if at least this share of runs repeat a value. */
const LEAST_REPEAT_SHARE = 0.75;

export function loadOf(probe: ProbeTimes | undefined): number | null {
  const times = PROBE_KINDS.flatMap((kind) => probe?.[kind] ?? []);
  return times.length > 0 ? rounded(mean(times.map(Math.log))) : null;
}

/** The remembered runs that share the query's value in a column, the latest first; at most one more than `RARE`. */
export function sightings(runs: readonly Remembered[], query: Query, column: number): Remembered[] {
  const found: Remembered[] = [];
  for (let index = runs.length - 1; index >= 0 && found.length <= RARE; index--)
    if (valueAt(runs[index]!, column) === query.values[column]) found.push(runs[index]!);
  return found;
}

/**
 * For each column, the standard deviation to allow for a value never seen. It falls as more values are seen, and
 * is zero for a label such as a commit hash: new values are the rule there, so the usual errors cover them.
 */
export function noveltyOf(runs: readonly Remembered[], columnCount: number): number[] {
  return Array.from({ length: columnCount }, (_, column) => {
    const grouping = groupBy(runs, (run) => valueAt(run, column));
    return repeatsAsARule(grouping) ? rounded(SECOND_VALUE_DEVIATION / grouping.keys.length) : 0;
  });
}

export function repeatsAsARule({ groupOf: { length }, keys }: Grouping): boolean {
  return length > 1 && length - keys.length >= LEAST_REPEAT_SHARE * (length - 1);
}

/**
 * Drops old runs, but for the last few with each value of `columns`. Those are moved to the latest period and its
 * level, so that a change of the whole job is not taken for an effect of their labels.
 */
export function forgetOld(
  runs: Remembered[],
  columns: readonly number[],
  levels: ReadonlyMap<number, number>,
): Remembered[] {
  const latest = runs.at(-1)!.period - 1;
  const isOld = ({ period }: Remembered): boolean => period <= latest - RECENT_PERIODS;
  if (!runs.some(isOld)) return runs;
  const groupings = columns.map((column) => groupBy(runs, (run) => valueAt(run, column)));
  const kept = runs.flatMap((run, index) => {
    if (!isOld(run)) return run;
    if (groupings.some(({ groupOf, counts }) => counts[groupOf[index]!]! <= RARE)) {
      const change = (levels.get(latest) ?? 0) - (levels.get(run.period) ?? 0);
      return { ...run, period: latest, logSeconds: rounded(run.logSeconds + change) };
    }
    for (const { groupOf, counts } of groupings) counts[groupOf[index]!]!--;
    return [];
  });
  return kept.slice(-MOST_RUNS);
}
