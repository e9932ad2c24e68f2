import { ForerunError } from '../../core/errors.js';
import { sleep } from '../../core/time.js';
import { LOG_REVISION } from '../dialects.js';
import { newId } from '../ids.js';
import { raw, type Result, type Sql, sql, type Staging } from '../sql.js';
import type { Connection } from './connection.js';

const RUNS_PER_STATEMENT = 1000;
/** The lock is held for about this long at a time, and then left free for a while. */
const LOCKED_MS = 100;
const UNLOCKED_SECONDS = 0.03;
/** An import that has taken no step for this long counts as dead. */
const LEASE_MS = 5000;

interface Reservation {
  owner: string;
  expires: number;
  first: number;
  last: number;
}

interface Progress {
  copied: number;
  added: number;
}

/**
 * SQLite has one write lock, so a large import reserves a range of positions that readers skip, fills it in short
 * transactions, and then drops the reservation, which shows all its runs at once. There is one reservation at a time,
 * and the next import clears that of a dead one.
 */
export class SqliteStaging implements Staging {
  readonly #owner = newId();
  /** Undefined until a range is reserved. */
  #progress?: Progress;

  constructor(private readonly db: Connection) {}

  async scratch(statements: Sql[]): Promise<void> {
    this.db.scratch(() => this.db.run(statements));
  }

  async hide(table: string, rows: number): Promise<number | undefined> {
    const { db } = this;
    const staged = raw(table);
    await this.scratch([
      sql`CREATE TEMP TABLE IF NOT EXISTS ${staged}_order AS SELECT rowid AS row FROM ${staged} ORDER BY time, place`,
    ]);
    this.#progress = db.write(() => {
      const found = this.#reservation();
      const ours = found?.owner === this.#owner;
      // A lease that runs for longer than any is given dates from before the clock was set back.
      const left = (found?.expires ?? 0) - Date.now();
      if (!ours && left > 0 && left <= LEASE_MS)
        throw new ForerunError('STORE_BUSY', `The store ${db.path} is taking another import`);
      let progress: Progress | undefined;
      if (!found) progress = this.#reserve(rows);
      else if (ours && this.#progress) progress = this.#copy(staged, found, this.#progress);
      else this.#clear(found);
      db.run([sql`UPDATE pending_import SET owner = ${this.#owner}, expires = ${Date.now() + LEASE_MS}`]);
      return progress;
    });
    await sleep(UNLOCKED_SECONDS);
    return this.#progress && this.#progress.copied >= rows ? this.#progress.added : undefined;
  }

  async commit(statements: Sql[]): Promise<Result[]> {
    const results = this.db.write(() => {
      if (this.#progress) this.#show();
      return this.db.run(statements);
    });
    this.#progress = undefined;
    return results;
  }

  async discard(tables: string[]): Promise<void> {
    await this.scratch(
      [...tables, `${tables[0]}_order`].map((name) => raw(`DROP TABLE IF EXISTS temp.${name}`)),
    );
    // After a failure, the next import need not wait for the lease.
    const release = sql`UPDATE pending_import SET expires = 0 WHERE owner = ${this.#owner}`;
    if (this.#progress) this.db.write(() => this.db.run([release]));
  }

  #reservation(): Reservation | undefined {
    return this.db.query<Reservation>('SELECT * FROM pending_import').rows[0];
  }

  #reserve(rows: number): Progress {
    const highest = this.db.value<number>("SELECT seq FROM store.sqlite_sequence WHERE name = 'runs'") ?? 0;
    this.db.run([
      sql`DELETE FROM store.sqlite_sequence WHERE name = 'runs'`,
      sql`INSERT INTO store.sqlite_sequence VALUES ('runs', CAST(${highest + rows} AS INTEGER))`,
      sql`INSERT INTO pending_import VALUES (${this.#owner}, 0, ${highest + 1}, ${highest + rows})`,
    ]);
    return { copied: 0, added: 0 };
  }

  #copy(staged: Sql, { first, last }: Reservation, { copied, added }: Progress): Progress {
    const next = sql`${staged}_order AS ordered CROSS JOIN ${staged} AS staged ON staged.rowid = row`;
    for (const end = performance.now() + LOCKED_MS; first + copied <= last && performance.now() < end;) {
      const some = sql`ordered.rowid > ${copied} AND ordered.rowid <= ${copied + RUNS_PER_STATEMENT}`;
      const [, runs] = this.db.run([
        sql`INSERT OR IGNORE INTO jobs (name) SELECT DISTINCT job FROM ${next} WHERE ${some}`,
        sql`
          INSERT OR IGNORE INTO runs SELECT ${first} + ordered.rowid - 1, key, id, time, ok, json
          FROM ${next} CROSS JOIN jobs ON name = job WHERE ${some} ORDER BY ordered.rowid`,
      ]);
      copied += RUNS_PER_STATEMENT;
      added += runs!.count;
    }
    return { copied, added };
  }

  /** Removes some of what a dead import left, and with the last of it its reservation. */
  #clear({ first, last }: Reservation): void {
    const some = sql`SELECT position FROM runs WHERE position BETWEEN ${first} AND ${last} LIMIT ${RUNS_PER_STATEMENT}`;
    for (const end = performance.now() + LOCKED_MS; performance.now() < end;)
      if (this.db.run([sql`DELETE FROM runs WHERE position IN (${some})`])[0]!.count === 0)
        return this.db.execute('DELETE FROM pending_import');
  }

  #show(): void {
    const { owner, first, last } = this.#reservation() ?? {};
    if (owner !== this.#owner)
      throw new ForerunError(
        'STORE_UNAVAILABLE',
        `Another import into ${this.db.path} took over while this one was stopped. Nothing was added`,
      );
    // A reader may have passed the range on its way to a later run. A new revision has it start over.
    const imported = sql`SELECT 1 FROM runs WHERE position BETWEEN ${first} AND ${last}`;
    const later = sql`SELECT job FROM runs NOT INDEXED WHERE position > ${last}`;
    this.db.run([
      sql`UPDATE jobs SET revision = ${newId()} WHERE key IN (${later}) AND EXISTS (${imported} AND job = key)`,
      sql`UPDATE records SET text = ${newId()} WHERE ${LOG_REVISION} AND EXISTS (${later}) AND EXISTS (${imported})`,
      sql`DELETE FROM pending_import`,
    ]);
  }
}
