import { realpathSync, statSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import type Libsql from 'libsql';
import { ForerunError, messageOf } from '../../core/errors.js';
import { libc } from '../../system/kernel-files.js';
import { loadNativePackage } from '../../system/peer.js';
import { explain, type Failures } from '../failures.js';
import { render, type Result, type Sql, type Value } from '../sql.js';

/** About SQLite's own default of 1,000 pages. */
const LARGEST_WAL_BYTES = 4 * 2 ** 20;
/** More than the commit of one run adds to the log. */
const ONE_COMMIT_BYTES = 40_000;

export const FAILURES: Failures = [
  [/^SQLITE_(BUSY|LOCKED|PROTOCOL)/, 'STORE_BUSY', 'is locked by another process'],
  [/^SQLITE_NOTADB/, 'STORE_FOREIGN', 'is not a SQLite file, or its header is damaged'],
  [/^SQLITE_CORRUPT|^SQLITE_ERROR: no such (table|column)/, 'STORE_DAMAGED', 'is damaged'],
  [/^SQLITE_FULL|^ENOSPC|^EDQUOT/, 'STORE_FULL', 'has no room to grow'],
];

/** Loaded on first use, so that importing the library loads no native code. */
let driver: typeof Libsql | undefined;

/**
 * The driver's loader tells glibc from musl by a full process report. That takes several milliseconds, and blocks
 * on a name lookup for every socket that is open, so while it loads it is handed just the answer.
 */
function loadDriver(): typeof Libsql {
  const original = Object.getOwnPropertyDescriptor(process.report, 'getReport');
  const quick = libc() === 'glibc' && original?.writable;
  if (quick) process.report.getReport = () => ({ header: { glibcVersionRuntime: '2' }, sharedObjects: [] });
  try {
    return loadNativePackage<typeof Libsql>('libsql', 'A SQLite store');
  } catch (cause) {
    const instead = `If it has no build for ${process.platform} on ${process.arch}, use a postgres:// store`;
    throw new ForerunError('MISSING_PEER', `${messageOf(cause)}. ${instead}`, { cause });
  } finally {
    if (quick) Object.defineProperty(process.report, 'getReport', original);
  }
}

/**
 * One SQLite file, attached as `store` to an empty database. The driver's own `close` leaves a file open until
 * every statement has been garbage-collected, whereas detaching closes it at once. Nothing here waits for a
 * lock, which would block the event loop.
 */
export class Connection {
  readonly #database: Libsql.Database;
  readonly #statements = new Map<string, { statement: Libsql.Statement; reads: boolean }>();
  /** The file that its path leads to, once its checkpoints are ours to make. */
  #file?: string;
  /** It was this connection's commit that filled the log. */
  #filledLog = false;

  constructor(readonly path: string) {
    this.#database = new (driver ??= loadDriver())(':memory:');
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
      if (this.query<{ name: string }>('PRAGMA database_list').rows.some(({ name }) => name === 'store'))
        this.detach();
    } finally {
      this.#database.close();
    }
  }

  execute(sql: string): void {
    this.#database.exec(sql);
  }

  query<Row>(text: string, parameters: Value[] = []): Result<Row> {
    let prepared = this.#statements.get(text);
    if (!prepared) {
      const statement = this.#database.prepare(text);
      prepared = { statement, reads: statement.reader };
      this.#statements.set(text, prepared);
    }
    if (!prepared.reads) return { rows: [], count: prepared.statement.run(parameters).changes };
    const rows = prepared.statement.all(parameters) as Row[];
    return { rows, count: rows.length };
  }

  /** The first column of the first row. */
  value<T>(text: string): T | undefined {
    return Object.values(this.query<Record<string, T>>(text).rows[0] ?? {})[0];
  }

  run(statements: Sql[]): Result[] {
    return this.bind(statements)();
  }

  /** Does the part of `run` that needs no lock, and gives the rest. */
  bind(statements: Sql[]): () => Result[] {
    const bound = statements.map((statement) => {
      const parameters: Value[] = [];
      const text = render(statement, 'sqlite', (value) => {
        parameters.push(typeof value === 'boolean' ? Number(value) : (value ?? null));
        return '?';
      });
      return { text, parameters };
    });
    return () =>
      bound.map(({ text, parameters }) => (text ? this.query(text, parameters) : { rows: [], count: 0 }));
  }

  /** Does `work` on one consistent view. */
  read<T>(work: () => T): T {
    // The lock is taken here because a prepared statement that meets one stays active afterwards.
    return this.#transaction('BEGIN; PRAGMA store.schema_version', work);
  }

  /** Does all of `work` or none of it. */
  write<T>(work: () => T): T {
    const result = this.#transaction('BEGIN EXCLUSIVE', work);
    if (this.#file) this.#checkpointIfDue(this.#file);
    return result;
  }

  /** For work on temporary tables alone, which leaves the file unlocked. */
  scratch<T>(work: () => T): T {
    return this.#transaction('BEGIN', work);
  }

  /**
   * This SQLite has the WAL-reset bug (sqlite.org/wal.html#walresetbug): a commit that restarts the log just as
   * another connection starts a checkpoint can be lost. Its automatic checkpoints hold no write lock, so they are
   * turned off. The one on closing is safe, since it is made only with the whole file locked.
   */
  takeOverCheckpoints(): void {
    // The limit cuts the file back when the log restarts, so its size tells when a checkpoint is due.
    this.execute(`PRAGMA wal_autocheckpoint = 0; PRAGMA store.journal_size_limit = ${LARGEST_WAL_BYTES}`);
    this.#file = realpathSync(this.path);
  }

  /** Holds the write lock, so that nobody can commit, while a second connection makes the checkpoint. */
  #checkpointIfDue(file: string): void {
    try {
      const excess = (statSync(`${file}-wal`, { throwIfNoEntry: false })?.size ?? 0) - LARGEST_WAL_BYTES;
      this.#filledLog = excess > 0 && (this.#filledLog || excess <= ONE_COMMIT_BYTES);
      // The other writers carry on, and step in only if the log goes on growing.
      if (!this.#filledLog && excess < LARGEST_WAL_BYTES / 4) return;
      // Most of its time goes on flushing the log, which needs no lock. SQLite keeps none on that file.
      writeFileSync(`${file}-wal`, '', { flag: 'r+', flush: true });
      this.#transaction('BEGIN EXCLUSIVE', () => {
        const second = new Connection(file);
        try {
          second.attach();
          second.execute('PRAGMA store.wal_checkpoint(PASSIVE)');
        } finally {
          second.close();
        }
      });
    } catch {
      // The write itself is safe in the log, and the next one tries again.
    }
  }

  #transaction<T>(begin: string, work: () => T): T {
    try {
      this.execute(begin);
      const result = work();
      this.execute('COMMIT');
      return result;
    } catch (error) {
      if (this.#database.inTransaction) this.execute('ROLLBACK');
      throw explain(this.path, error, FAILURES);
    }
  }
}
