import { codeOf, type ErrorCode, ForerunError, messageOf } from '../../core/errors.js';
import { Unanswered } from '../changes.js';

const NETWORK = /^(08(?!P01)|57P0[125]|25P03|TIMEOUT|E(CONN|PIPE|TIMEDOUT|HOST|NET|NOTFOUND|AI_AGAIN))/;
/** The driver gives these no code. */
const DROPPED = /^(Connection terminated|timeout e|Client (has encountered a connection error|was closed))/;
/** PgBouncer gives one code to all its errors. These mean that it has no server for us just now. */
const POOLER =
  /server (conn crashed|login has been failing|shutting down)|cannot connect|_timeout|no more conn/;

const UNVERIFIED =
  'has a certificate that cannot be verified. Unlike psql, pg checks it under sslmode=require too. ' +
  'Add sslrootcert=FILE to the address, or use sslmode=no-verify to encrypt without the check';

/** By SQLSTATE, or by Node's code for a failure of TLS. */
const FAILURES: [pattern: RegExp, code: ErrorCode, what: string][] = [
  // The last is a snapshot whose job is being forgotten.
  [/^(55P03|40001|40P01|23503)/, 'STORE_BUSY', 'is locked by another process'],
  [/^(57P03|53300)/, 'STORE_BUSY', 'takes no connections just now'],
  [/^25006/, 'STORE_BUSY', 'takes no writes just now, as a standby or a former primary does'],
  [/^(42P01|42703|3F000|XX00[12])/, 'STORE_DAMAGED', 'is damaged'],
  [/^53100/, 'STORE_FULL', 'has no room to grow'],
  [/^28/, 'STORE_UNAVAILABLE', 'refused the login'],
  [/CERT|^UNABLE_TO_VERIFY/, 'STORE_UNAVAILABLE', UNVERIFIED],
];

/** Whether the connection failed, so that a statement already sent may or may not have taken effect. */
function isDisconnection(error: unknown): boolean {
  const code = codeOf(error);
  if (code === undefined) return DROPPED.test(messageOf(error));
  if (code === '08P01') return POOLER.test(messageOf(error));
  // A server on a Unix socket removes the file while it is down.
  return NETWORK.test(code) || (error as { syscall?: string }).syscall === 'connect';
}

/** A driver error as ours. `unreachable` is the code for a failed connection: `STORE_BUSY` has the call retried. */
export function storeError(name: string, cause: unknown, unreachable: ErrorCode): ForerunError {
  // A host with several addresses fails with an AggregateError, whose message is empty.
  const message = (what: string): string =>
    `The store ${name} ${what} (${messageOf(cause) || codeOf(cause)})`;
  if (isDisconnection(cause)) return new Unanswered(unreachable, message('cannot be reached'), { cause });
  if (cause instanceof ForerunError) return cause;
  const [, code = 'STORE_UNAVAILABLE', what = 'cannot be used'] =
    FAILURES.find(([pattern]) => pattern.test(codeOf(cause) ?? '')) ?? [];
  return new ForerunError(code, message(what), { cause });
}
