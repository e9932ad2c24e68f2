import { Socket } from 'node:net';
import type * as Pg from 'pg';
import type { ErrorCode, ForerunError } from '../../core/errors.js';
import { afterTicks, LONGEST_TIMER_MS, withTimeout } from '../../core/time.js';
import { explain, type Failures, Unanswered } from '../failures.js';
import { raw, render, type Result, type Sql, sql, type Value } from '../sql.js';
import type { Target } from './target.js';

/** Sends the statements as one message. Outside a transaction, the server makes one of them. */
export type Send = <Row = unknown>(statements: Sql[], extraSeconds?: number) => Promise<Result<Row>[]>;

const MOST_CONNECTIONS = 4;
const GOODBYE_SECONDS = 0.1;
/** The types int8, int4 and float8. */
const NUMBERS = [20, 23, 701];

export function identifier(name: string): Sql {
  return raw(`"${name.replaceAll('"', '""')}"`);
}

/**
 * Connections to one server, on which nothing waits for ever. They keep no state between transactions, not even a
 * prepared statement, so a pooler may share their sessions. It rejects with the driver's own errors.
 */
export class Server {
  /** To open each transaction with. The wait for a lock is short, so that it is reported as a lock and known to be undone. */
  readonly settings: Sql[];
  /** Long work has a pool of its own, so that it cannot starve the rest. */
  readonly #pools: Record<'brief' | 'long', Pg.Pool>;
  readonly #sockets = new Set<Socket>();

  /** @param closed - Ends every wait. The driver never answers those who wait for a connection when it closes. */
  constructor(
    private readonly driver: Pick<typeof Pg, 'Pool' | 'escapeLiteral'>,
    readonly target: Target,
    private readonly timeoutSeconds: number,
    private readonly closed: AbortSignal,
  ) {
    this.settings = [
      sql`SET LOCAL search_path = ${identifier(target.schema)}`,
      raw(`SET LOCAL lock_timeout = ${Math.ceil(Math.min(500, 500 * timeoutSeconds))}`),
    ];
    this.#pools = { brief: this.#newPool(MOST_CONNECTIONS), long: this.#newPool(Infinity) };
  }

  async connect(work: 'brief' | 'long'): Promise<{ send: Send; release: (reusable: boolean) => void }> {
    const connecting = this.#pools[work].connect();
    const client = await this.#bounded(connecting, this.timeoutSeconds).catch((error: unknown) => {
      connecting.then((late) => late.release()).catch(() => undefined);
      throw error;
    });
    const send = async <Row>(statements: Sql[], extraSeconds = 0): Promise<Result<Row>[]> => {
      const texts = statements.map((statement) => render(statement, 'postgres', this.#literal));
      const answer = client.query<never>(texts.filter(Boolean).join(';'));
      const results = [await this.#bounded(answer, this.timeoutSeconds + extraSeconds)].flat();
      return texts.map((text) => {
        const { rows = [], rowCount } = text === '' ? {} : results.shift()!;
        return { rows, count: rowCount ?? 0 };
      });
    };
    return { send, release: (reusable) => client.release(!reusable) };
  }

  /** Lends a connection. One that fails is closed: after a failover, it is a new one that finds the new primary. */
  async withConnection<T>(work: (send: Send) => Promise<T>): Promise<T> {
    const { send, release } = await this.connect('brief');
    const working = work(send);
    await working.then(
      () => release(true),
      () => release(false),
    );
    return working;
  }

  /** One message, and so one transaction. */
  async transact(isolation: Sql, statements: Sql[]): Promise<Result[]> {
    const opening = [sql`SET TRANSACTION ISOLATION LEVEL ${isolation}`, ...this.settings];
    return (await this.withConnection((send) => send([...opening, ...statements]))).slice(opening.length);
  }

  async close(): Promise<void> {
    const ends = Object.values(this.#pools).map((pool) => pool.end());
    await withTimeout(GOODBYE_SECONDS, Error, () => Promise.all(ends)).catch(() => undefined);
    for (const socket of this.#sockets) socket.destroy();
  }

  /** A message of several statements cannot have parameters, so the driver escapes the values. */
  readonly #literal = (value: Value): string => {
    if (typeof value === 'string') return this.driver.escapeLiteral(value);
    if (typeof value !== 'number') return String(value ?? null);
    return Number.isFinite(value) ? `(${value})` : `'${value}'::float8`;
  };

  #newPool(max: number): Pg.Pool {
    const pool = new this.driver.Pool({
      connectionString: this.target.connectionString,
      fallback_application_name: 'forerun',
      max,
      allowExitOnIdle: true,
      keepAlive: true,
      // Well after our own wait, to clear away the attempt that it gave up on.
      connectionTimeoutMillis: Math.min(2000 * this.timeoutSeconds + 500, LONGEST_TIMER_MS),
      stream: () => {
        const socket = new Socket();
        this.#sockets.add(socket);
        return socket.once('close', () => this.#sockets.delete(socket));
      },
      // The driver's parsers are global, and the host program may have changed them.
      types: { getTypeParser: (type: number) => (NUMBERS.includes(type) ? Number : String) },
    });
    // Unheard, these events would end the process. The next statement on the connection reports the failure.
    return pool.on('error', () => undefined).on('connect', (client) => client.on('error', () => undefined));
  }

  #bounded<T>(answer: Promise<T>, seconds: number): Promise<T> {
    const reason = (): Error =>
      Object.assign(new Error(`no answer within ${seconds} s`), { code: 'ETIMEDOUT' });
    answer.catch(() => undefined);
    return withTimeout(afterTicks(seconds), reason, () => answer, this.closed);
  }
}

/** Should this process freeze in a transaction of several messages, the server frees its locks. */
export const UNLOCK_IF_FROZEN = sql`SET LOCAL idle_in_transaction_session_timeout = '10s'`;
export const BEGIN = sql`BEGIN ISOLATION LEVEL READ COMMITTED`;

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
