// How much work a run is: what its size adds, and what its labels, host, settings and day of the week do.
import { checkFinite, checkNonNegative } from '../../core/checks.js';
import { PROBE_KINDS } from '../../core/run.js';
import { fields, list, nullable, record } from '../../core/shapes.js';
import { median, quantile } from '../../core/statistics.js';
import { busyCores } from '../cpu-use.js';
import { fitLabelEffects, isIdentifier } from '../labels.js';
import { effectOfSize, fitSizeEffect, SIZE_EFFECT } from '../size-effect.js';
import { OWN_SIGNALS } from './readings.js';
import { type Query, rounded, type Row, type Table, valueAt, valuePlaces } from './table.js';

/**
 * Something by which runs fall into kinds. From 0 up it is a place among a query's values. Below 0 it is a part of the
 * clock or, from `FIRST_SIGNAL` down, a signal that takes few values.
 */
type Factor = number;

/** What each value of one factor, or each combination of two, adds to log time against the usual run. */
const TERM = fields({ factors: list(checkFinite), effects: record(checkFinite) });
export type Term = ReturnType<typeof TERM>;

export const WORK_FIT = fields({
  size: nullable(SIZE_EFFECT),
  terms: list(TERM),
  /** The places of the values that are identifiers. */
  identifiers: list(checkNonNegative),
});
export type WorkFit = ReturnType<typeof WORK_FIT>;

const WEEKDAY = -1;
const HOUR = -2;
export const FIRST_SIGNAL = -3;
const HOUR_SECONDS = 3600;
const DAY_SECONDS = 24 * HOUR_SECONDS;
/** The clock is a factor once the runs span this many of its periods. */
const FEWEST_PERIODS = 2;
/** A job runs to a schedule if its middling pauses differ by less than this factor. */
const SCHEDULED_PAUSES = 1.5;
/** A job whose runs keep between so many cores busy has one thread and never sleeps, so its CPU time is its work. */
const CPU_BOUND = { least: 0.8, most: 1.2 };
const RUNS_PER_KIND = 8;

/** `logOf` gives a row's log time at the usual speed. `earlier` is the last fit, from which this one starts. */
export function fitWork(
  table: Table,
  logOf: (row: Row) => number,
  awakeShare: number,
  earlier: WorkFit,
): WorkFit {
  const { rows } = table;
  const varying = valuePlaces(table).filter((place) =>
    rows.some((row) => valueAt(row, place) !== valueAt(rows[0]!, place)),
  );
  const identifiers = varying.filter((place) => isIdentifier(rows.map((row) => valueAt(row, place))));
  const factors = [...varying.filter((place) => !identifiers.includes(place)), ...otherFactors(table)];
  const isSized = rows.some(({ size }) => size !== undefined);
  if (!isSized && factors.length === 0) return { size: null, terms: [], identifiers };
  const columns = factors.map((factor) => rows.map((row) => factorOf(row, factor)));
  const logs = rows.map(logOf);

  // CPU time is free of the noise that neighbours add.
  const byCpu =
    awakeShare >= CPU_BOUND.least &&
    rows.every(({ cpuSeconds }) => cpuSeconds !== undefined) &&
    median(rows.map((row) => busyCores(row)!)) <= CPU_BOUND.most;
  // Size is told from a host or label that goes with it only among runs that agree in all, if enough of them do.
  const keys = rows.map((row) => keyOf(row, factors));
  const hasFewKinds = new Set(keys).size * RUNS_PER_KIND <= rows.length;
  const sized = rows.map((row, index) => ({
    value: byCpu ? Math.log(row.cpuSeconds!) : logs[index]!,
    size: row.size,
    group: hasFewKinds ? keys[index] : kindOf(earlier.terms, row),
  }));
  const size = fitSizeEffect(sized) ?? null;
  const residuals = rows.map((row, index) => logs[index]! - effectOfSize(size, row.size));
  const terms = fitLabelEffects(residuals, columns).map((fitted) => {
    const chosen = fitted.columns.map((column) => factors[column]!);
    const effects: Term['effects'] = {};
    for (const [index, effect] of fitted.effects.entries())
      if (effect !== 0) effects[keyOf(rows[index]!, chosen)] = rounded(effect);
    return { factors: chosen, effects };
  });
  return { size, terms, identifiers };
}

/** What a term adds for a run. Undefined for a value that it has not seen. */
export function termEffect({ factors, effects }: Term, query: Query): number | undefined {
  return effects[keyOf(query, factors)];
}

/** What all the terms add for a run. */
export function kindEffect({ terms }: WorkFit, query: Query): number {
  let total = 0;
  for (const term of terms) total += termEffect(term, query) ?? 0;
  return total;
}

/** The same number for runs that agree in every factor that matters. */
export function kindOf(terms: readonly Term[], query: Query): number {
  let key = 0;
  for (const { factors } of terms) key = keyOf(query, factors, key);
  return key;
}

/** A hash of a run's values of `factors` (FNV-1a over whole numbers). */
function keyOf(query: Query, factors: readonly Factor[], seed = 0): number {
  let key = seed;
  for (const factor of factors) key = Math.imul(key ^ factorOf(query, factor), 0x01000193);
  return key >>> 0;
}

function factorOf(query: Query, factor: Factor): number {
  if (factor >= 0) return valueAt(query, factor);
  if (factor <= FIRST_SIGNAL) {
    const reading = query.readings[PROBE_KINDS.length + FIRST_SIGNAL - factor] ?? null;
    return reading === null ? -1 : Math.round(reading * 1e6);
  }
  if (query.time === undefined) return -1;
  // Schedules fire on the hour, a little early or late, so periods are cut some minutes before it.
  const hours = Math.floor(query.time / HOUR_SECONDS + 0.1);
  return factor === HOUR ? hours % 24 : Math.floor(hours / 24) % 7;
}

/** The parts of the clock that have come round, and the user's signals that are settings, such as a level. */
function otherFactors({ rows, signals }: Table): Factor[] {
  const span = (rows.at(-1)!.time ?? 0) - (rows[0]!.time ?? Infinity);
  const factors: Factor[] = [];
  const pauses =
    span < FEWEST_PERIODS * DAY_SECONDS
      ? []
      : rows.slice(1).map(({ time = 0 }, index) => time - (rows[index]!.time ?? 0));
  // Runs that come in bursts share more than their hour and day, which would get the credit.
  const isScheduled = pauses.length > 0 && quantile(pauses, 0.7) < SCHEDULED_PAUSES * quantile(pauses, 0.3);
  if (isScheduled && span >= FEWEST_PERIODS * 7 * DAY_SECONDS) factors.push(WEEKDAY);
  if (isScheduled) factors.push(HOUR);
  signals.forEach(({ name }, index) => {
    const factor = FIRST_SIGNAL - index;
    if (!OWN_SIGNALS.has(name) && !isIdentifier(rows.map((row) => factorOf(row, factor))))
      factors.push(factor);
  });
  return factors;
}
