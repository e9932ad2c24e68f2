import { codeOf, type ErrorCode, ForerunError, messageOf } from '../core/errors.js';

/** A driver's errors, as patterns of `CODE: message`, and what each says of the store. */
export type Failures = [pattern: RegExp, code: ErrorCode, what: string, type?: typeof Unanswered][];

/** The connection failed, so what was sent may have taken effect. Every write of ours is safe to repeat. */
export class Unanswered extends ForerunError {}

/** A driver's or the system's error as ours. */
export function explain(store: string, cause: unknown, failures: Failures): ForerunError {
  if (cause instanceof ForerunError) return cause;
  const [, code = 'STORE_UNAVAILABLE', what = 'cannot be used', Type = ForerunError] =
    failures.find(([pattern]) => pattern.test(`${codeOf(cause) ?? ''}: ${messageOf(cause)}`)) ?? [];
  // A host with several addresses fails with an AggregateError, whose message is empty.
  return new Type(code, `The store ${store} ${what} (${messageOf(cause) || codeOf(cause)})`, { cause });
}

export function refuseIfNewer(store: string, format: number, newest: number): number {
  if (format <= newest) return format;
  const message = `The store ${store} has format ${format}, and this version of forerun reads up to ${newest}`;
  throw new ForerunError('STORE_TOO_NEW', `${message}. Upgrade forerun to use it`);
}
