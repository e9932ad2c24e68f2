import { ForerunError } from '../../core/errors.js';
import { sleep } from '../../core/time.js';
import { newId } from '../ids.js';
import type { Connection } from './connection.js';
import { LABELLED_LOG } from './schema.js';

const RUNS_PER_STEP = 1000;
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

/**
 * A large import, which SQLite's one write lock would otherwise make other writers wait for. It reserves a range of
 * positions that readers skip, fills it in short transactions, and then drops the reservation, which shows all its
 * runs at once. Jobs that it creates are hidden in `pending_jobs` until then. There is one reservation at a time,
 * and the next import clears that of a dead one.
 */
export class PendingImport {
  readonly #db: Connection;
  readonly #staged: string;
  readonly #count: number;
  readonly #owner = newId();
  /** Undefined until a range is reserved. */
  #progress?: { copied: number; added: number };

  /** @param staged - The temporary table that holds `count` runs. */
  constructor(db: Connection, staged: string, count: number) {
    this.#db = db;
    this.#staged = staged;
    this.#count = count;
    db.scratch(() =>
      db.execute(`CREATE TABLE ${staged}_order AS SELECT rowid AS row FROM ${staged} ORDER BY time, rowid`),
    );
  }

  /** One transaction's worth. True when every run is in. */
  async step(): Promise<boolean> {
    this.#progress = this.#db.write(() => {
      const [found] = this.#db.all<Reservation>('SELECT * FROM pending_import');
      const ours = found?.owner === this.#owner;
      // A lease that runs for longer than any is given dates from before the clock was set back.
      const left = (found?.expires ?? 0) - Date.now();
      if (!ours && left > 0 && left <= LEASE_MS)
        throw new ForerunError('STORE_BUSY', `The store ${this.#db.path} is taking another import`);
      const progress = !found
        ? this.#reserve()
        : ours && this.#progress
          ? this.#copy(found)
          : this.#clear(found);
      this.#db.change('UPDATE pending_import SET owner = ?, expires = ?', this.#owner, Date.now() + LEASE_MS);
      return progress;
    });
    await sleep(UNLOCKED_SECONDS);
    return this.#progress !== undefined && this.#progress.copied >= this.#count;
  }

  /** Shows the runs and counts them. Called inside a transaction. */
  publish(): number {
    const db = this.#db;
    const [range] = db.all<Reservation>('SELECT * FROM pending_import WHERE owner = ?', this.#owner);
    if (!range)
      throw new ForerunError(
        'STORE_UNAVAILABLE',
        `Another import into ${db.path} took over while this one was stopped. Nothing was added`,
      );
    // A reader may have passed the range on its way to a later run. A new revision has it start over.
    const overtaken = (log: string): string =>
      `EXISTS (SELECT 1 FROM ${log} position BETWEEN ?1 AND ?2) AND EXISTS (SELECT 1 FROM ${log} position > ?2)`;
    const parameters = [range.first, range.last, newId()];
    db.change(
      `UPDATE jobs SET revision = ?3 WHERE key IN (SELECT job FROM runs NOT INDEXED WHERE position > ?2)
       AND ${overtaken('runs WHERE job = key AND')}`,
      ...parameters,
    );
    db.change(
      `UPDATE records SET text = ?3 WHERE ${LABELLED_LOG} AND ${overtaken('labelled WHERE')}`,
      ...parameters,
    );
    db.execute('DELETE FROM pending_import; DELETE FROM pending_jobs');
    return this.#progress!.added;
  }

  /** After a failure, lets the next import start without waiting for the lease. */
  release(): void {
    const owned = 'pending_import WHERE owner = ?';
    if (this.#db.read(() => this.#db.all(`SELECT 1 FROM ${owned}`, this.#owner).length) === 0) return;
    this.#db.write(() =>
      this.#db.change('UPDATE pending_import SET expires = 0 WHERE owner = ?', this.#owner),
    );
  }

  #reserve(): { copied: number; added: number } {
    const db = this.#db;
    const sequence = 'store.sqlite_sequence';
    const [highest = 0] = db.column<number>(`SELECT seq FROM ${sequence} WHERE name = 'runs'`);
    db.change(`DELETE FROM ${sequence} WHERE name = 'runs'`);
    db.change(`INSERT INTO ${sequence} VALUES ('runs', CAST(? AS INTEGER))`, highest + this.#count);
    db.change(
      'INSERT INTO pending_import VALUES (?, 0, ?, ?)',
      this.#owner,
      highest + 1,
      highest + this.#count,
    );
    return { copied: 0, added: 0 };
  }

  #copy({ first }: Reservation): { copied: number; added: number } {
    const db = this.#db;
    const next = `FROM ${this.#staged}_order AS ordered CROSS JOIN ${this.#staged} AS staged ON staged.rowid = row`;
    const inStep = `WHERE ordered.rowid > ?1 AND ordered.rowid <= ?1 + ${RUNS_PER_STEP}`;
    const position = '?2 + ordered.rowid - 1';
    let { copied, added } = this.#progress!;
    for (
      const end = performance.now() + LOCKED_MS;
      copied < this.#count && performance.now() < end;
      copied += RUNS_PER_STEP
    ) {
      const [newestJob] = db.column<number>('SELECT coalesce(max(key), 0) FROM jobs');
      db.change(`INSERT OR IGNORE INTO jobs (name) SELECT DISTINCT job ${next} ${inStep}`, copied);
      db.change('INSERT INTO pending_jobs SELECT key FROM jobs WHERE key > ?', newestJob);
      added += db.change(
        `INSERT OR IGNORE INTO runs SELECT ${position}, key, id, time, ok, json ${next} CROSS JOIN jobs ON name = job
         ${inStep} ORDER BY ordered.rowid`,
        copied,
        first,
      );
      db.change(
        `INSERT INTO labelled SELECT ${position} ${next} ${inStep} AND staged.labelled
         AND EXISTS (SELECT 1 FROM runs WHERE position = ${position})`,
        copied,
        first,
      );
    }
    return { copied, added };
  }

  /** Removes some of what a dead import left, and with the last of it its reservation. */
  #clear({ first, last }: Reservation): undefined {
    const db = this.#db;
    for (const end = performance.now() + LOCKED_MS; performance.now() < end;) {
      const some = `SELECT position FROM runs WHERE position BETWEEN ?1 AND ?2 ORDER BY position LIMIT ${RUNS_PER_STEP}`;
      db.change(`DELETE FROM labelled WHERE position IN (${some})`, first, last);
      if (db.change(`DELETE FROM runs WHERE position IN (${some})`, first, last) > 0) continue;
      db.execute(
        'DELETE FROM jobs WHERE key IN (SELECT key FROM pending_jobs); DELETE FROM pending_jobs; DELETE FROM pending_import',
      );
      break;
    }
    return undefined;
  }
}
