import { ForerunError } from '../errors.js';

/**
 * Checks of stored state. `forerun run` restores a model before every job, and loading a schema library would
 * take longer than all the rest of this folder.
 */
export type Shape<T> = (value: unknown, path: string) => T;

/** Thrown by a shape; `restore` turns it into the public error. */
class Mismatch extends Error {}

export function where<T>(shape: Shape<T>, expected: string, test: (value: T) => boolean): Shape<T> {
  return (value, path) => {
    const read = shape(value, path);
    if (test(read)) return read;
    throw new Mismatch(`${path} should be ${expected}`);
  };
}

function primitive<T>(expected: string, test: (value: unknown) => boolean): Shape<T> {
  return (value, path) => {
    if (test(value)) return value as T;
    throw new Mismatch(`${path} should be ${expected}`);
  };
}

export const finite = primitive<number>('a finite number', Number.isFinite);
export const positive = primitive<number>(
  'a number above 0',
  (value) => Number.isFinite(value) && (value as number) > 0,
);
export const nonNegative = primitive<number>(
  'a number of 0 or more',
  (value) => Number.isFinite(value) && (value as number) >= 0,
);
export const count = primitive<number>(
  'a whole number',
  (value) => Number.isInteger(value) && (value as number) >= 0,
);
export const text = primitive<string>('text', (value) => typeof value === 'string');
export const flag = primitive<boolean>('true or false', (value) => typeof value === 'boolean');
const array = primitive<unknown[]>('a list', Array.isArray);
const object = primitive<Record<string, unknown>>(
  'an object',
  (value) => typeof value === 'object' && !!value,
);

export function oneOf<const T>(choices: readonly T[]): Shape<T> {
  return primitive(`one of ${choices.join(', ')}`, (value) => choices.includes(value as T));
}

export function nullable<T>(shape: Shape<T>): Shape<T | null> {
  return (value, path) => (value === null ? null : shape(value, path));
}

export function optional<T>(shape: Shape<T>): Shape<T | undefined> {
  return (value, path) => (value === undefined ? undefined : shape(value, path));
}

export function list<T>(item: Shape<T>, length?: number): Shape<T[]> {
  const items = where(
    array,
    `a list of ${length}`,
    (value) => length === undefined || value.length === length,
  );
  return (value, path) => {
    const copy = [...items(value, path)];
    // Most of a snapshot is numbers, which the engine checks far quicker on its own.
    if (item === finite && copy.every(Number.isFinite)) return copy as T[];
    return copy.map((entry) => item(entry, path));
  };
}

export function fields<T>(shapes: { [K in keyof T]: Shape<T[K]> }): Shape<T> {
  return (value, path) => {
    const source = object(value, path);
    const read = {} as T;
    try {
      for (const key in shapes) read[key] = shapes[key](source[key], key);
    } catch (error) {
      throw error instanceof Mismatch ? new Mismatch(`${path}.${error.message}`) : error;
    }
    return read;
  };
}

/** Stored settings or data, which pass the same check as the argument that they came from. */
export function checkedBy<Options, T>(check: (options: Options) => T): Shape<T> {
  return (value, path) => {
    try {
      return check(object(value, path) as Options);
    } catch (error) {
      throw error instanceof ForerunError ? new Mismatch(`${path}: ${error.message}`) : error;
    }
  };
}

/** A checked copy of what a `toJSON` gave, which shares nothing with it. */
export function restore<T>(json: unknown, format: string, version: number, shape: Shape<T>): T {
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
    oneOf([version])(header.version, 'version');
    return shape(json, '');
  } catch (error) {
    if (!(error instanceof Mismatch)) throw error;
    throw new ForerunError('INVALID_SNAPSHOT', `Damaged ${format}: ${error.message.replace(/^\./, '')}`);
  }
}
