import { Socket } from 'node:net';
import { crc32 } from 'node:zlib';
import type * as Pg from 'pg';
import { codeOf, ForerunError } from '../../core/errors.js';
import { after, LONGEST_TIMER_MS } from '../../core/time.js';
import type { Target } from './target.js';

export interface Result<Row> {
  rows: Row[];
  rowCount: number | null;
}

export type Query = <Row = unknown>(sql: string, values?: unknown[]) => Promise<Result<Row>>;

/** One connection, until it is released. */
export interface Lease {
  query<Row = unknown>(sql: string, values?: unknown[], extraSeconds?: number): Promise<Result<Row>>;
  /** A connection that failed may be inside a transaction, so it is closed. */
  release(failed: boolean): void;
}

const MOST_CONNECTIONS = 4;
/** Once the server has fallen silent, calls fail at once for this long, so that a queue of them ends in one wait. */
const SILENCE_MS = 1000;
const GOODBYE_SECONDS = 0.1;
const FLOAT8 = 701;
/** The statement does not exist, or exists already. */
const PREPARED_ELSEWHERE = /^(26000|42P05)/;

/** Connections to one server, on which nothing waits for ever. It rejects with the driver's own errors. */
export class Pool {
  readonly #pool: Pg.Pool;
  readonly #sockets = new Set<Socket>();
  readonly #siblings = new Set<Pool>();
  /** For each wait under way, a function that fails it. */
  readonly #waits = new Set<(error: Error) => void>();
  #prepares = true;
  #parent?: Pool;
  #silence?: { until: number; error: ForerunError };
  #closing?: Promise<void>;

  constructor(
    private readonly driver: Pick<typeof Pg, 'Pool'>,
    readonly target: Target,
    readonly timeoutSeconds: number,
  ) {
    this.#pool = new driver.Pool({
      connectionString: target.connectionString,
      fallback_application_name: 'forerun',
      max: MOST_CONNECTIONS,
      allowExitOnIdle: true,
      keepAlive: true,
      // Just after our own timer, to clear away the attempt that it gave up on.
      connectionTimeoutMillis: Math.min(1000 * timeoutSeconds + 50, LONGEST_TIMER_MS),
      stream: () => this.#newSocket(),
      // The driver's parsers are global, and the host program may have changed them.
      types: { getTypeParser: (type: number) => (type === FLOAT8 ? Number : String) },
    });
    // Unheard, these events would end the process. The next statement on the connection reports the failure.
    this.#pool.on('error', () => undefined);
    this.#pool.on('connect', (client) => client.on('error', () => undefined));
  }

  /** Another pool on the same server, for long work that must not starve this one. It closes with this one. */
  sibling(): Pool {
    const sibling = new Pool(this.driver, this.target, this.timeoutSeconds);
    sibling.#parent = this;
    sibling.#prepares = false;
    this.#siblings.add(sibling);
    return sibling;
  }

  async lease(): Promise<Lease> {
    if (this.#silence && performance.now() < this.#silence.until) throw this.#silence.error;
    const connecting = this.#pool.connect();
    try {
      const client = await this.#bounded(connecting, this.timeoutSeconds);
      return {
        query: (sql, values, extraSeconds = 0) =>
          this.#bounded(this.#send(client, sql, values), this.timeoutSeconds + extraSeconds),
        release: (failed) => client.release(failed),
      };
    } catch (error) {
      connecting.then((late) => late.release()).catch(() => undefined);
      throw error;
    }
  }

  async use<T>(work: (query: Query) => Promise<T>): Promise<T> {
    const lease = await this.lease();
    let failed = true;
    try {
      const result = await work((sql, values) => lease.query(sql, values));
      failed = false;
      return result;
    } finally {
      lease.release(failed);
    }
  }

  query<Row = unknown>(sql: string, values?: unknown[]): Promise<Result<Row>> {
    return this.use((query) => query<Row>(sql, values));
  }

  /** Does all of `work` or none of it. Should this process freeze meanwhile, the server frees its locks. */
  transaction<T>(work: (query: Query) => Promise<T>): Promise<T> {
    return this.use(async (query) => {
      await query(`BEGIN ISOLATION LEVEL READ COMMITTED; ${this.limits}`);
      const result = await work(query);
      await query('COMMIT');
      return result;
    });
  }

  /** Short of our own timeout, so that a lock is reported as a lock and the statement is known to be undone. */
  get #lockTimeoutMs(): number {
    return Math.ceil(Math.min(500, 500 * this.timeoutSeconds));
  }

  /** A condition that always holds, and bounds the waits for locks in a statement that is its own transaction. */
  get lockTimeout(): string {
    return `(SELECT set_config('lock_timeout', '${this.#lockTimeoutMs}', true)) IS NOT NULL`;
  }

  /** Set per transaction, since a pooler such as PgBouncer shares sessions between clients. */
  get limits(): string {
    return `SET LOCAL lock_timeout = ${this.#lockTimeoutMs}; SET LOCAL idle_in_transaction_session_timeout = '10s'`;
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#end());
  }

  async #end(): Promise<void> {
    if (this.#parent) this.#parent.#siblings.delete(this);
    const goodbye = this.#bounded(this.#pool.end(), GOODBYE_SECONDS);
    await Promise.allSettled([goodbye, ...[...this.#siblings].map((sibling) => sibling.close())]);
    // The driver never answers those who still wait for a connection.
    for (const fail of this.#waits)
      fail(new ForerunError('STORE_CLOSED', `The store ${this.target.name} is closed`));
    for (const socket of this.#sockets) socket.destroy();
  }

  /**
   * Planning a statement costs more than running it, so those with parameters are prepared. A pooler that moves
   * clients between sessions shows itself by losing one, and from then on none is.
   */
  async #send(client: Pg.PoolClient, text: string, values?: unknown[]): Promise<Result<never>> {
    const name = values && this.#prepares ? `forerun_${crc32(text)}_${text.length}` : undefined;
    try {
      return await client.query<never>({ name, text, values });
    } catch (cause) {
      if (!name || !PREPARED_ELSEWHERE.test(codeOf(cause) ?? '')) throw cause;
      this.#prepares = false;
      throw new ForerunError(
        'STORE_BUSY',
        `The store ${this.target.name} does not keep prepared statements`,
        { cause },
      );
    }
  }

  #newSocket(): Socket {
    const socket = new Socket();
    this.#sockets.add(socket);
    return socket.once('close', () => this.#sockets.delete(socket));
  }

  async #bounded<T>(promise: Promise<T>, seconds: number): Promise<T> {
    let fail!: (error: Error) => void;
    const failed = new Promise<never>((_, reject) => this.#waits.add((fail = reject)));
    const expire = (): void => {
      if (!this.#waits.has(fail)) return;
      const error = new ForerunError('TIMEOUT', `no answer within ${seconds} s`);
      this.#silence = { until: performance.now() + SILENCE_MS, error };
      fail(error);
    };
    // After a job has blocked the event loop, timers run before an answer that came in time is read.
    const cancel = after(seconds, () => void setImmediate(expire));
    try {
      return await Promise.race([promise, failed]);
    } finally {
      cancel();
      this.#waits.delete(fail);
    }
  }
}
