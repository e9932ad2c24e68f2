import { checkPositive, checkText, ifGiven, invalid } from '../core/checks.js';
import { changeRecord, LAPSED_RECORD_MS, type RecordChange } from './changes.js';
import { FOR_UPDATE, NOW } from './dialects.js';
import { sortedBy } from './rows.js';
import type { Session } from './session.js';
import { counted, given, sql } from './sql.js';
import type { RecordKind, RecordOptions, StoreRecord, WaitOptions } from './types.js';

/** Two names and a separator, inside PostgreSQL's limit for an index entry. */
const LONGEST_KEY = 810;

function checkKey(key: string): string {
  if (checkText('key', key).length <= LONGEST_KEY && !/[\0\p{Cs}]/u.test(key)) return key;
  throw invalid('key', `text of up to ${LONGEST_KEY} characters without NUL`, key);
}

const millisecondsOf = (leaseSeconds: number): number => 1000 * checkPositive('leaseSeconds', leaseSeconds);

/** Small texts by kind and key, which may have a lease, and locks. */
export class Records {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /** False if the `lock` is not held. */
  put(kind: RecordKind, key: string, text: string, options: RecordOptions = {}): Promise<boolean> {
    return this.#change({ kind, key, text }, options);
  }

  /** False if the `lock` is not held. */
  delete(kind: RecordKind, key: string, options: RecordOptions = {}): Promise<boolean> {
    return this.#change({ kind, key }, options);
  }

  async read(kind: RecordKind, key: string, { signal }: WaitOptions = {}): Promise<StoreRecord | undefined> {
    return (await this.#select(kind, checkKey(key), signal))[0];
  }

  async list(kind: RecordKind, { signal }: WaitOptions = {}): Promise<StoreRecord[]> {
    return sortedBy('key', await this.#select(kind, undefined, signal));
  }

  /** Takes or renews a lock. False while another holder's lease is live. */
  async takeLock(
    name: string,
    holder: string,
    leaseSeconds: number,
    { signal }: WaitOptions = {},
  ): Promise<boolean> {
    const leaseMs = millisecondsOf(leaseSeconds);
    const put = changeRecord({ kind: 'lock', key: checkKey(name), text: checkKey(holder), leaseMs });
    const take = sql`${put} WHERE records.text = excluded.text OR records.expires <= ${NOW}`;
    return (await this.#session.write([counted(take)], signal)) > 0;
  }

  /** Does nothing unless `holder` has the lock. */
  async releaseLock(name: string, holder: string, { signal }: WaitOptions = {}): Promise<void> {
    await this.#change({ kind: 'lock', key: name }, { lock: { name, holder }, signal });
  }

  async #select(kind: RecordKind, only: string | undefined, signal?: AbortSignal): Promise<StoreRecord[]> {
    const rows = await this.#session.select<{ key: string; text: string; remaining: number | null }>(
      sql`
        SELECT key, text, expires - ${NOW} AS remaining FROM records
        WHERE kind = ${kind} ${given(only, sql`AND key = ${only}`)}
          AND coalesce(expires > ${NOW} - ${LAPSED_RECORD_MS}, true)`,
      signal,
    );
    return rows.map(({ key, text, remaining }) => ({ key, text, live: (remaining ?? Infinity) > 0 }));
  }

  async #change(
    { kind, key, text }: RecordChange,
    { leaseSeconds, lock, signal }: RecordOptions,
  ): Promise<boolean> {
    const change = { kind, key: checkKey(key), text, leaseMs: ifGiven(leaseSeconds, millisecondsOf) };
    if (!lock) return this.#session.change([change], signal).then(() => true);
    const held = sql`
      SELECT 1 FROM records WHERE kind = 'lock' AND key = ${lock.name} AND text = ${lock.holder} AND expires > ${NOW}`;
    const statements = [counted(sql`${held} ${FOR_UPDATE}`), changeRecord(change, sql`EXISTS (${held})`)];
    return (await this.#session.write(statements, signal)) > 0;
  }
}
