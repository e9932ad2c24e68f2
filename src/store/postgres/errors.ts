import type { ErrorCode, ForerunError } from '../../core/errors.js';
import { explain, type Failures, Unanswered } from '../failures.js';

/** After these, a statement that was sent may or may not have taken effect. */
const DISCONNECTIONS = [
  /^(08(?!P01)|57P0[125]|25P03|E(CONN|PIPE|TIMEDOUT|HOST|NET|NOTFOUND|AI_AGAIN))/,
  // A server on a Unix socket removes the file while it is down.
  /^\w+: connect /,
  // The driver gives these no code.
  /^: (Connection terminated|timeout e|Client (has encountered a connection error|was closed))/,
  // PgBouncer gives one code to all its errors. These mean that it has no server for us just now.
  /^08P01: .*(server (conn crashed|login has been failing|shutting down)|cannot connect|_timeout|no more conn)/,
];

const UNVERIFIED =
  'has a certificate that cannot be verified. Unlike psql, pg checks it under sslmode=require too. ' +
  'Add sslrootcert=FILE to the address, or use sslmode=no-verify to encrypt without the check';

/** By SQLSTATE, or by Node's code for a failure of TLS. */
const FAILURES: Failures = [
  // The last is a snapshot whose job is being forgotten.
  [/^(55P03|40001|40P01|23503)/, 'STORE_BUSY', 'is locked by another process'],
  [/^(57P03|53300)/, 'STORE_BUSY', 'takes no connections just now'],
  [/^25006/, 'STORE_BUSY', 'takes no writes just now, as a standby or a former primary does'],
  [/^(42P01|42703|3F000|XX00[12])/, 'STORE_DAMAGED', 'is damaged'],
  [/^53100/, 'STORE_FULL', 'has no room to grow'],
  [/^28/, 'STORE_UNAVAILABLE', 'refused the login'],
  [/^\w*CERT|^UNABLE_TO_VERIFY/, 'STORE_UNAVAILABLE', UNVERIFIED],
];

/** `unreachable` is the code for a failed connection: `STORE_BUSY` has the call retried. */
export function storeError(name: string, cause: unknown, unreachable: ErrorCode): ForerunError {
  const lost: Failures = DISCONNECTIONS.map((each) => [each, unreachable, 'cannot be reached', Unanswered]);
  return explain(name, cause, [...lost, ...FAILURES]);
}
