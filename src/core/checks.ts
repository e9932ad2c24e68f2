import { inspect } from 'node:util';
import { ForerunError } from './errors.js';

/** Gives back a value, or a checked copy of it, or throws {@link invalid}. `shapes.ts` builds larger checks from these. */
export type Check<T> = (name: string, value: unknown) => T;

/** An error that names the argument, what was expected and what came. */
export function invalid(name: string, expected: string, value: unknown): ForerunError {
  const shown = inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 5, breakLength: Infinity });
  return new ForerunError('INVALID_ARGUMENT', `${name} must be ${expected}, got ${shown}`);
}

function numberCheck(expected: string, test: (value: number) => boolean): Check<number> {
  return (name, value) => {
    if (typeof value === 'number' && test(value)) return value;
    throw invalid(name, expected, value);
  };
}

export const checkFinite = numberCheck('a finite number', Number.isFinite);
export const checkPositive = numberCheck('a finite number above 0', (value) => value > 0 && value < Infinity);
export const checkNonNegative = numberCheck(
  'a finite number of 0 or more',
  (value) => value >= 0 && value < Infinity,
);
export const checkFraction = numberCheck('a number from 0 to 1', (value) => value >= 0 && value <= 1);
export const checkProbability = numberCheck(
  'a number above 0 and below 1',
  (value) => value > 0 && value < 1,
);
/** Within the range of `Date`. */
export const checkTime = numberCheck(
  'an instant in epoch milliseconds',
  (value) => Math.abs(value) <= 8.64e15,
);

export function checkCount(name: string, value: unknown): number {
  return checkInteger(name, value, 0);
}

export function checkInteger(name: string, value: unknown, least: number, most = Infinity): number {
  if (typeof value === 'number' && Number.isSafeInteger(value) && value >= least && value <= most)
    return value;
  const range = most === Infinity ? `of ${least} or more` : `from ${least} to ${most}`;
  throw invalid(name, `a whole number ${range}`, value);
}

export function checkOneOf<const T>(name: string, value: unknown, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  throw invalid(name, `one of ${choices.join(', ')}`, value);
}

export function checkFlag(name: string, value: unknown): boolean {
  return checkOneOf(name, value, [true, false]);
}

export function checkText(name: string, value: unknown): string {
  if (typeof value === 'string') return value;
  throw invalid(name, 'text', value);
}

export function checkPath(name: string, value: unknown): string {
  if (typeof value === 'string' && value !== '') return value;
  throw invalid(name, 'a path', value);
}

export function checkList<T>(name: string, list: readonly T[]): readonly T[] {
  if (Array.isArray(list)) return list as readonly T[];
  throw invalid(name, 'an array', list);
}

export function checkObject<T>(name: string, value: T): T & object {
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value;
  throw invalid(name, 'an object', value);
}

export function checkFunction<T>(name: string, value: T): T {
  if (typeof value === 'function') return value;
  throw invalid(name, 'a function', value);
}

/** Three bytes a character keeps a name and an id together inside PostgreSQL's limit for an index entry. */
const LONGEST_NAME = 400;

/** A job, host, workload or id: any text that every store keeps exactly, so no NUL and no lone surrogate. */
export function checkName(name: string, value: unknown): string {
  if (typeof value === 'string' && value !== '' && value.length <= LONGEST_NAME && !/[\0\p{Cs}]/u.test(value))
    return value;
  throw invalid(name, `text of 1 to ${LONGEST_NAME} characters without NUL`, value);
}

/** A call's `signal` option, which may be left out. */
export function checkSignal(signal: unknown): AbortSignal | undefined {
  const given = signal as Partial<AbortSignal> | null | undefined;
  if (given === undefined || given === null) return undefined;
  if (typeof given.throwIfAborted === 'function' && typeof given.addEventListener === 'function')
    return given as AbortSignal;
  throw invalid('signal', 'an AbortSignal', signal);
}

/** Checks a value that may be left out. */
export function ifGiven<T, Checked>(value: T | undefined, check: (value: T) => Checked): Checked | undefined {
  return value === undefined ? undefined : check(value);
}
