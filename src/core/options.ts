import { type Check, checkObject, checkSignal } from './checks.js';
import { ForerunError } from './errors.js';
import { type FieldChecks, fields } from './shapes.js';

/** Fails to compile, naming the key, unless `Known` has every key of `Options`. */
type Complete<Options, Known> = [Exclude<keyof Options, Known>] extends [never]
  ? unknown
  : { missing: Exclude<keyof Options, Known> };

/**
 * Refuses a setting that is not in `known`, naming the nearest one that is. One whose value is undefined asks for
 * nothing, and passes.
 *
 * @param owner - What takes the settings, as a user would name it: `Forerun.open`.
 * @param known - Every key of the options' type, and any other that belongs to an object which users pass on whole.
 */
export function checkOptions<Options, const Known extends string>(
  owner: string,
  options: Options,
  known: readonly Known[] & Complete<Options, Known>,
): Options {
  const given = checkObject('options', options) as Record<string, unknown>;
  for (const key of Object.keys(given)) {
    if (known.includes(key as Known) || given[key] === undefined) continue;
    const guess = nearest(key, known);
    const hint = guess ? `Did you mean ${guess}?` : `It has ${known.join(', ') || 'none'}.`;
    const message = `${owner} has no option ${JSON.stringify(key.slice(0, 60))}. ${hint}`;
    throw new ForerunError('INVALID_ARGUMENT', message);
  }
  return options;
}

/** A check for each option. It may be one that only vouches for the option's own type, as `checkFunction` does. */
type OptionChecks<Options> = Record<keyof Options, (name: string, value: never) => unknown>;

/** What each option's check gives. */
type Checked<Options, Checks extends OptionChecks<Options>> = {
  [Key in keyof Required<Options>]: unknown extends ReturnType<Checks[Key]>
    ? Options[Key]
    : ReturnType<Checks[Key]>;
};

/** As {@link checkOptions}, and gives each option as its check returns it, so that an option is named once. */
export function readOptions<Options, Checks extends OptionChecks<Options>>(
  owner: string,
  options: Options,
  checks: Checks,
): Checked<Options, Checks> {
  const given = checkOptions(owner, options as Record<string, unknown>, Object.keys(checks));
  const read = Object.entries(checks as OptionChecks<typeof given>).map(([key, check]) => [
    key,
    check(key, given[key] as never),
  ]);
  return Object.fromEntries(read) as Checked<Options, Checks>;
}

/** The check of an option that has a default. */
export function orDefault<T>(check: Check<T>, fallback: NoInfer<T>): Check<T> {
  return (name, value) => check(name, value ?? fallback);
}

/** The checked signal of a call that takes no other option. */
export function signalOf(owner: string, options: { signal?: AbortSignal }): AbortSignal | undefined {
  return checkSignal(checkOptions(owner, options, ['signal']).signal);
}

/** For records in which users keep data of their own: refuses only a key that is one slip from a missing known one. */
export function refuseMisspellings<Given>(owner: string, given: Given, known: readonly string[]): Given {
  const keys = Object.keys(checkObject(owner, given));
  for (const key of keys) {
    if (key.length >= 60 || known.includes(key)) continue;
    const meant = known.find((name) => !keys.includes(name) && isSlip(key.toLowerCase(), name.toLowerCase()));
    if (meant)
      throw new ForerunError(
        'INVALID_ARGUMENT',
        `${owner} has no field ${JSON.stringify(key)}. Did you mean ${meant}?`,
      );
  }
  return given;
}

/** As `fields`, for such a record. */
export function userRecord<T>(checks: FieldChecks<T>): Check<T> {
  const check = fields<T>(checks);
  const known = Object.keys(checks);
  return (name, value) => check(name, refuseMisspellings(name, value, known));
}

/** One wrong letter, or the right ones in the wrong order. With another first letter it is another word: `cost`, `host`. */
function isSlip(typed: string, name: string): boolean {
  const letters = (word: string): string => [...word].sort().join('');
  return typed[0] === name[0] && (editDistance(typed, name) <= 1 || letters(typed) === letters(name));
}

/** The name that `typed` was most likely meant to be, if any is near. */
export function nearest(typed: string, names: readonly string[]): string | undefined {
  const word = typed.slice(0, 60).toLowerCase();
  let best = { name: undefined as string | undefined, share: 0.5 };
  for (const name of names) {
    const other = name.toLowerCase();
    const edits = editDistance(word, other) / Math.max(word.length, other.length);
    // A part of a name, as `timeout` is of `timeoutSeconds`, is nearer to it than its missing letters suggest.
    const share = word.length > 2 && other.includes(word) ? edits / 2 : edits;
    if (share < best.share) best = { name, share };
  }
  return best.name;
}

/** Levenshtein distance, by the Wagner–Fischer algorithm. O(a × b). */
function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++)
      next.push(Math.min(row[j + 1]! + 1, next[j]! + 1, row[j]! + (a[i] === b[j] ? 0 : 1)));
    row = next;
  }
  return row[b.length]!;
}
