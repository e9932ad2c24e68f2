import { setMaxListeners } from 'node:events';
import { Socket } from 'node:net';
import type * as Pg from 'pg';
import { ForerunError } from '../../core/errors.js';
import { afterTicks, LONGEST_TIMER_MS, withTimeout } from '../../core/time.js';
import { raw, render, type Result, type Sql, sql, type Value } from '../sql.js';
import type { Target } from './target.js';

/** One connection, until it is released. */
export interface Connection {
  /** Sends the statements as one message. Outside a transaction, the server makes one of them. */
  send: <Row = unknown>(statements: Sql[], extraSeconds?: number) => Promise<Result<Row>[]>;
  /** One that is not to be reused, since it failed or is in a transaction, is closed. */
  release: (reusable: boolean) => void;
}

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
  readonly #closed = new AbortController();

  constructor(
    private readonly driver: Pick<typeof Pg, 'Pool' | 'escapeLiteral'>,
    readonly target: Target,
    private readonly timeoutSeconds: number,
  ) {
    this.settings = [
      sql`SET LOCAL search_path = ${identifier(target.schema)}`,
      raw(`SET LOCAL lock_timeout = ${Math.ceil(Math.min(500, 500 * timeoutSeconds))}`),
    ];
    this.#pools = { brief: this.#newPool(MOST_CONNECTIONS), long: this.#newPool(Infinity) };
    setMaxListeners(0, this.#closed.signal);
  }

  async connect(work: 'brief' | 'long'): Promise<Connection> {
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

  /** One message, and so one transaction. */
  async transact<Row>(isolation: Sql, statements: Sql[]): Promise<Result<Row>[]> {
    const opening = [sql`SET TRANSACTION ISOLATION LEVEL ${isolation}`, ...this.settings];
    const { send, release } = await this.connect('brief');
    let results: Result<Row>[] | undefined;
    try {
      results = await send<Row>([...opening, ...statements]);
      return results.slice(opening.length);
    } finally {
      // After a failover, it is a new connection that finds the new primary.
      release(results !== undefined);
    }
  }

  async close(): Promise<void> {
    const ends = Object.values(this.#pools).map((pool) => pool.end());
    await this.#bounded(Promise.all(ends), GOODBYE_SECONDS).catch(() => undefined);
    // The driver never answers those who still wait for a connection.
    this.#closed.abort(new ForerunError('STORE_CLOSED', `The store ${this.target.name} is closed`));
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
    const reason = (): Error => new ForerunError('TIMEOUT', `no answer within ${seconds} s`);
    answer.catch(() => undefined);
    return withTimeout(afterTicks(seconds), reason, () => answer, this.#closed.signal);
  }
}

/** Should this process freeze in a transaction of several messages, the server frees its locks. */
export const UNLOCK_IF_FROZEN = sql`SET LOCAL idle_in_transaction_session_timeout = '10s'`;
export const BEGIN = sql`BEGIN ISOLATION LEVEL READ COMMITTED`;
