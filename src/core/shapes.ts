// Checks of whole structures, built from those of single values. Arguments, stored state and the answers of outside
// services all go through them. A schema library would take longer to load than `forerun run` takes to start.
import {
  type Check,
  checkFinite,
  checkInteger,
  checkList,
  checkObject,
  checkOneOf,
  invalid,
} from './checks.js';
import { ForerunError } from './errors.js';

export function where<T>(check: Check<T>, expected: string, test: (value: T) => boolean): Check<T> {
  return (name, value) => {
    const read = check(name, value);
    if (test(read)) return read;
    throw invalid(name || 'it', expected, value);
  };
}

export function oneOf<const T>(choices: readonly T[]): Check<T> {
  return (name, value) => checkOneOf(name, value, choices);
}

export function integer(least: number, most?: number): Check<number> {
  return (name, value) => checkInteger(name, value, least, most);
}

/** For a limit, which `Infinity` lifts. */
export function orInfinity(check: Check<number>): Check<number> {
  return (name, value) => (value === Infinity ? value : check(name, value));
}

/** An object that is the user's own, of which only one method can be checked. */
export function withMethod<T>(method: keyof T & string, expected: string): Check<T> {
  const hasMethod = (value: T): boolean => typeof value?.[method] === 'function';
  return where((_name, value) => value as T, expected, hasMethod);
}

export function nullable<T>(check: Check<T>): Check<T | null> {
  return (name, value) => (value === null ? null : check(name, value));
}

export function optional<T>(check: Check<T>): Check<T | undefined> {
  return (name, value) => (value === undefined ? undefined : check(name, value));
}

export function list<T>(item: Check<T>, length?: number): Check<T[]> {
  return (name, value) => {
    const copy = [...checkList(name, value as unknown[])];
    if (length !== undefined && copy.length !== length) throw invalid(name, `a list of ${length}`, value);
    // Most of a snapshot is numbers, which the engine checks far quicker on its own.
    if (item === checkFinite && copy.every(Number.isFinite)) return copy as T[];
    return copy.map((entry) => item(name, entry));
  };
}

/** An object with any keys. Those whose value is undefined are left out of the copy. */
export function record<T>(item: Check<T>): Check<Record<string, T>> {
  return (name, value) => {
    // A spread makes even `__proto__` a field of the copy, which can then be assigned.
    const copy = { ...checkObject(name, value) } as Record<string, T>;
    for (const key of Object.keys(copy))
      if (copy[key] === undefined) delete copy[key];
      else copy[key] = item(`${name}.${key}`, copy[key]);
    return copy;
  };
}

/** As {@link record}, for settings in which an undefined value is a mistake, such as a variable that is not set. */
export function fullRecord<T>(item: Check<T>): Check<Record<string, T>> {
  return (name, value) =>
    Object.fromEntries(
      Object.entries(checkObject(name, value)).map(([key, entry]) => [key, item(`${name}.${key}`, entry)]),
    );
}

/** The check of each field of `T`. */
export type FieldChecks<T> = { [K in keyof Required<T>]: Check<T[K]> };

/** An object with known keys. The copy has those of them that hold a value, and no others. */
export function fields<T>(checks: { [K in keyof T]: Check<T[K]> }): Check<T> {
  return (name, value) => {
    const source = checkObject(name || 'it', value) as Record<string, unknown>;
    const read = {} as T;
    for (const key in checks) {
      const field = checks[key](name ? `${name}.${key}` : key, source[key]);
      if (field !== undefined) read[key] = field;
    }
    return read;
  };
}

/** Stored settings or data, which pass the same check as the argument that they came from. */
export function checkedBy<Options, T>(check: (options: Options) => T): Check<T> {
  return (name, value) => {
    if (typeof value !== 'object' || value === null) throw invalid(name, 'an object or a list', value);
    try {
      return check(value as Options);
    } catch (error) {
      if (!(error instanceof ForerunError)) throw error;
      throw new ForerunError('INVALID_ARGUMENT', `${name}: ${error.message}`);
    }
  };
}

/** A checked copy of what a `toJSON` gave, which shares nothing with it. `older` reads earlier versions. */
export function restore<T>(
  json: unknown,
  format: string,
  version: number,
  check: Check<T>,
  older: Record<number, Check<T>> = {},
): T {
  const header = (json ?? {}) as { format?: unknown; version?: unknown };
  if (header.format !== format) {
    const found = typeof header.format === 'string' ? `a ${header.format.slice(0, 60)}` : 'no format name';
    throw new ForerunError('INVALID_SNAPSHOT', `Expected the JSON form of a ${format}, found ${found}`);
  }
  if (typeof header.version === 'number' && header.version > version) {
    const message = `This ${format} has version ${header.version}, newer than the ${version} known here: upgrade forerun`;
    throw new ForerunError('INVALID_SNAPSHOT', message);
  }
  try {
    const found = checkOneOf('version', header.version, [...Object.keys(older).map(Number), version]);
    return (older[found] ?? check)('', json);
  } catch (error) {
    if (!(error instanceof ForerunError) || error.code !== 'INVALID_ARGUMENT') throw error;
    throw new ForerunError('INVALID_SNAPSHOT', `Damaged ${format}: ${error.message}`);
  }
}
