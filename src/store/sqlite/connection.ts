import { pathToFileURL } from 'node:url';
import type Libsql from 'libsql';
import { codeOf, type ErrorCode, ForerunError, messageOf } from '../../core/errors.js';
import { loadDriver } from './driver.js';

export type Parameter = string | number | null | undefined;

/** A call into the driver costs more than the row that it carries. */
const ROWS_AT_ONCE = 25;

const FAILURES: [pattern: RegExp, code: ErrorCode, what: string][] = [
  [/^SQLITE_(BUSY|LOCKED|PROTOCOL)/, 'STORE_BUSY', 'is locked by another process'],
  [/^SQLITE_NOTADB/, 'STORE_FOREIGN', 'is not a SQLite file, or its header is damaged'],
  [/^SQLITE_CORRUPT|^SQLITE_ERROR: no such (table|column)/, 'STORE_DAMAGED', 'is damaged'],
  [/^SQLITE_FULL|^ENOSPC|^EDQUOT/, 'STORE_FULL', 'has no room to grow'],
];

/** A driver or system error as ours, naming the file. */
export function storeError(path: string, cause: unknown): ForerunError {
  if (cause instanceof ForerunError) return cause;
  const summary = `${codeOf(cause)}: ${messageOf(cause)}`;
  const [, code = 'STORE_UNAVAILABLE', what = 'cannot be used'] =
    FAILURES.find(([pattern]) => pattern.test(summary)) ?? [];
  return new ForerunError(code, `The store ${path} ${what} (${messageOf(cause)})`, { cause });
}

/**
 * One SQLite file, attached as `store` to an empty database. The driver's own `close` leaves a file open until
 * every statement has been garbage-collected, whereas detaching closes it at once. Nothing here waits for a
 * lock, which would block the event loop.
 */
export class Connection {
  readonly #database: Libsql.Database;
  readonly #statements = new Map<string, Libsql.Statement>();

  constructor(readonly path: string) {
    this.#database = new (loadDriver())(':memory:');
  }

  /** An immutable file is read without locks, journal recovery or any other change. */
  attach({ immutable = false } = {}): void {
    const address = `${pathToFileURL(this.path).href}${immutable ? '?immutable=1' : '?mode=rw'}`;
    this.execute(`ATTACH '${address.replaceAll("'", "''")}' AS store`);
  }

  detach(): void {
    this.#statements.clear();
    this.execute('DETACH store');
  }

  close(): void {
    try {
      if (this.all<{ name: string }>('PRAGMA database_list').some(({ name }) => name === 'store'))
        this.detach();
    } finally {
      this.#database.close();
    }
  }

  execute(sql: string): void {
    this.#database.exec(sql);
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#prepared(sql).all(parameters.map((value) => value ?? null)) as Row[];
  }

  /** The only column of each row. */
  column<Value>(sql: string, ...parameters: Parameter[]): Value[] {
    return this.all<Record<string, Value>>(sql, ...parameters).map((row) => Object.values(row)[0]!);
  }

  /** Runs a statement and counts the rows it changed. */
  change(sql: string, ...parameters: Parameter[]): number {
    return this.#prepared(sql).run(parameters.map((value) => value ?? null)).changes;
  }

  /** Completes `statement` with the rows as its values. */
  insert(statement: string, rows: Parameter[][]): void {
    for (let from = 0; from < rows.length;) {
      const count = rows.length - from >= ROWS_AT_ONCE ? ROWS_AT_ONCE : 1;
      const values = Array(count)
        .fill(`(${rows[0]!.map(() => '?').join()})`)
        .join();
      this.change(`${statement} VALUES ${values}`, ...rows.slice(from, (from += count)).flat());
    }
  }

  /** Does `work` on one consistent view. */
  read<T>(work: () => T): T {
    // The lock is taken here because a prepared statement that meets one stays active afterwards.
    return this.#transaction('BEGIN; PRAGMA store.schema_version', work);
  }

  /** Does all of `work` or none of it. */
  write<T>(work: () => T): T {
    return this.#transaction('BEGIN EXCLUSIVE', work);
  }

  /** For work on temporary tables alone, which leaves the file unlocked. */
  scratch<T>(work: () => T): T {
    return this.#transaction('BEGIN', work);
  }

  #transaction<T>(begin: string, work: () => T): T {
    try {
      this.execute(begin);
      const result = work();
      this.execute('COMMIT');
      return result;
    } catch (error) {
      if (this.#database.inTransaction) this.execute('ROLLBACK');
      throw storeError(this.path, error);
    }
  }

  #prepared(sql: string): Libsql.Statement {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#database.prepare(sql));
    return this.#statements.get(sql)!;
  }
}
