import {
  type Check,
  checkCount,
  checkFinite,
  checkNonNegative,
  checkPositive,
} from '../../../core/checks.js';
import { fields, list, nullable, where } from '../../../core/shapes.js';
import { type Query, valueAt } from './examples.js';

/** What each value of one label, or each combination of the values of several, adds to log time. */
export interface Term {
  columns: number[];
  keys: number[];
  effects: number[];
  /** The standard error of each effect. */
  errors: number[];
  /** The effect of a key that is not listed, and its standard error. */
  unseen: number;
  unseenError: number;
  /** The last run's key, if the values follow each other and seldom return, as commits do. */
  latestKey: number | null;
  /** The mean effect over the remembered runs. */
  usual: number;
}

/** An additive model of log time, with only the terms that the runs bear out. */
export interface Effects {
  terms: Term[];
  /** The mean absolute error that is left. */
  noise: number;
  /** Log time per log size. */
  sizeSlope: number;
}

const TERM = where(
  fields<Term>({
    columns: list(checkCount),
    keys: list(checkFinite),
    effects: list(checkFinite),
    errors: list(checkNonNegative),
    unseen: checkFinite,
    unseenError: checkNonNegative,
    latestKey: nullable(checkFinite),
    usual: checkFinite,
  }),
  'an effect and an error for each key',
  ({ keys, effects, errors }) => effects.length === keys.length && errors.length === keys.length,
);

export const EFFECTS: Check<Effects> = fields({
  terms: list(TERM),
  noise: checkPositive,
  sizeSlope: checkFinite,
});

/** A hash of a run's values in `columns` (FNV-1a over whole numbers). */
export function keyOf(query: Query, columns: readonly number[]): number {
  let key = 0;
  for (const column of columns) key = Math.imul(key ^ valueAt(query, column), 0x01000193);
  return key >> 1;
}

/** The columns that bear on the time. */
export function columnsOf(terms: readonly Pick<Term, 'columns'>[]): number[] {
  return [...new Set(terms.flatMap(({ columns }) => columns))].sort((a, b) => a - b);
}

/** Whether a term tells only that a run is among the latest: its key is the last of a succession, or newer. */
export function tellsOnlyTime({ columns, keys, latestKey }: Term, query: Query): boolean {
  const key = keyOf(query, columns);
  return latestKey !== null && (key === latestKey || !keys.includes(key));
}

/** A term's effect on one run, and its standard error. */
export function termEffect(term: Term, query: Query): { effect: number; error: number } {
  const index = term.keys.indexOf(keyOf(query, term.columns));
  if (index < 0) return { effect: term.unseen, error: term.unseenError };
  return { effect: term.effects[index]!, error: term.errors[index]! };
}

/** The sum of the terms' effects on one run, and its standard error. */
export function totalEffect({ terms }: Effects, query: Query): { effect: number; error: number } {
  let [effect, variance] = [0, 0];
  for (const term of terms) {
    const part = termEffect(term, query);
    effect += part.effect;
    variance += part.error ** 2;
  }
  return { effect, error: Math.sqrt(variance) };
}
