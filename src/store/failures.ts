import { codeOf, type ErrorCode, ForerunError, messageOf } from '../core/errors.js';

/** A driver's errors, as patterns of `CODE: message`, and what each says of the store. */
export type Failures = [pattern: RegExp, code: ErrorCode, what: string][];

/** The connection failed, so what was sent may have taken effect. Every write of ours is safe to repeat. */
export class Unanswered extends ForerunError {}

export function summaryOf(cause: unknown): string {
  return `${codeOf(cause) ?? ''}: ${messageOf(cause)}`;
}

export function messageFor(store: string, what: string, cause: unknown): string {
  // A host with several addresses fails with an AggregateError, whose message is empty.
  return `The store ${store} ${what} (${messageOf(cause) || codeOf(cause)})`;
}

/** A driver's or the system's error as ours. */
export function explain(store: string, cause: unknown, failures: Failures): ForerunError {
  if (cause instanceof ForerunError) return cause;
  const [, code = 'STORE_UNAVAILABLE', what = 'cannot be used'] =
    failures.find(([pattern]) => pattern.test(summaryOf(cause))) ?? [];
  return new ForerunError(code, messageFor(store, what, cause), { cause });
}

export function refuseIfNewer(store: string, format: number, newest: number): number {
  if (format <= newest) return format;
  const message = `The store ${store} has format ${format}, and this version of forerun reads up to ${newest}`;
  throw new ForerunError('STORE_TOO_NEW', `${message}. Upgrade forerun to use it`);
}
