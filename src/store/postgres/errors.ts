import { codeOf, type ErrorCode, ForerunError, messageOf } from '../../core/errors.js';

const NETWORK = /^(08(?!P01)|57P0[125]|25P03|E(CONN|PIPE|TIMEDOUT|HOST|NET|NOTFOUND|AI_AGAIN))/;
/** The driver gives these no code. */
const DROPPED = /^(Connection terminated|timeout e|Client (has encountered a connection error|was closed))/;

/** By SQLSTATE. */
const FAILURES: [pattern: RegExp, code: ErrorCode, what: string][] = [
  [/^(55P03|40001|40P01)/, 'STORE_BUSY', 'is locked by another process'],
  [/^(57P03|53300)/, 'STORE_BUSY', 'takes no connections just now'],
  [/^(42P01|42703|3F000|XX00[12])/, 'STORE_DAMAGED', 'is damaged'],
  [/^53100/, 'STORE_FULL', 'has no room to grow'],
  [/^28/, 'STORE_UNAVAILABLE', 'refused the login'],
];

/** Whether the connection failed, so that a statement already sent may or may not have taken effect. */
export function isDisconnection(error: unknown): boolean {
  const code = codeOf(error);
  if (code === undefined) return DROPPED.test(messageOf(error));
  // A server on a Unix socket removes the file while it is down.
  return NETWORK.test(code) || code === 'TIMEOUT' || (error as { syscall?: string }).syscall === 'connect';
}

/** A driver error as ours. `unreachable` is the code for a failed connection: `STORE_BUSY` has the call retried. */
export function storeError(name: string, cause: unknown, unreachable: ErrorCode): ForerunError {
  const disconnected = isDisconnection(cause);
  if (cause instanceof ForerunError && !disconnected) return cause;
  const [, code, what] = FAILURES.find(([pattern]) => pattern.test(codeOf(cause) ?? '')) ?? [
    undefined,
    disconnected ? unreachable : 'STORE_UNAVAILABLE',
    disconnected ? 'cannot be reached' : 'cannot be used',
  ];
  // A host with several addresses fails with an AggregateError, whose message is empty.
  return new ForerunError(code, `The store ${name} ${what} (${messageOf(cause) || codeOf(cause)})`, {
    cause,
  });
}
