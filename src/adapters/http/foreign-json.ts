// Checks of JSON that another system sent.
import { type Check, checkList } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { nullable, optional } from '../../core/shapes.js';

/**
 * Runs a check, and throws `malformed(place)` in place of its error. That error quotes the value, which here may be a
 * secret. `place` is a path such as `items.3.metadata.name`, or undefined for the whole.
 */
export function checkForeign<T>(check: Check<T>, json: unknown, malformed: (place?: string) => Error): T {
  try {
    return check('$', json);
  } catch (error) {
    if (!(error instanceof ForerunError)) throw error;
    throw malformed(/^\$\.(\S{1,200})/.exec(error.message)?.[1]);
  }
}

/** A list whose errors give the position of the entry. */
export function items<T>(item: Check<T>): Check<T[]> {
  return (name, value) =>
    checkList(name, value as unknown[]).map((entry, at) => item(`${name}.${at}`, entry));
}

export function nullish<T>(check: Check<T>): Check<T | null | undefined> {
  return optional(nullable(check));
}

/** Gives the value itself, with the fields that the check does not name. */
export function whole<T>(check: Check<T>): Check<T> {
  return (name, value) => {
    check(name, value);
    return value as T;
  };
}
