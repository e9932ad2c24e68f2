import { changeRecord, LAPSED_RECORD_MS, type RecordChange, type RecordKind } from './changes.js';
import { FOR_UPDATE, NOW } from './dialects.js';
import type { Session } from './session.js';
import { counted, given, sql } from './sql.js';
import type { WaitOptions } from './types.js';

export interface RecordOptions extends WaitOptions {
  /** The record lapses after this long unless it is put again, and is removed an hour later. */
  leaseSeconds?: number;
  /** Makes the change only while this lock is held. */
  lock?: { name: string; holder: string };
}

export interface StoreRecord {
  key: string;
  text: string;
  /** False once its lease has lapsed, by the store's clock. */
  live: boolean;
}

/** Small texts by kind and key, which may have a lease, and locks. A key is made of up to two checked names. */
export class Records {
  constructor(private readonly session: Session) {}

  /** False if the `lock` is not held. */
  put(kind: RecordKind, key: string, text: string, options: RecordOptions = {}): Promise<boolean> {
    return this.#change({ kind, key, text, leaseSeconds: options.leaseSeconds }, options);
  }

  /** False if the `lock` is not held. */
  delete(kind: RecordKind, key: string, options: RecordOptions = {}): Promise<boolean> {
    return this.#change({ kind, key }, options);
  }

  async read(kind: RecordKind, key: string, wait?: WaitOptions): Promise<StoreRecord | undefined> {
    return (await this.list(kind, { ...wait, key }))[0];
  }

  async list(kind: RecordKind, { key, signal }: WaitOptions & { key?: string } = {}): Promise<StoreRecord[]> {
    const select = sql`
      SELECT key, text, expires - ${NOW} AS remaining FROM records
      WHERE kind = ${kind} ${given(key, sql`AND key = ${key}`)}
        AND coalesce(expires > ${NOW} - ${LAPSED_RECORD_MS}, true) ORDER BY key`;
    const rows = await this.session.select<StoreRecord & { remaining: number | null }>(select, signal);
    return rows.map(({ key, text, remaining }) => ({ key, text, live: (remaining ?? Infinity) > 0 }));
  }

  /** Takes or renews a lock. False while another holder's lease is live. */
  async takeLock(name: string, holder: string, leaseSeconds: number, wait?: WaitOptions): Promise<boolean> {
    const put = changeRecord({ kind: 'lock', key: name, text: holder, leaseSeconds });
    const take = sql`${put} WHERE records.text = excluded.text OR records.expires <= ${NOW}`;
    return (await this.session.write([counted(take)], wait?.signal)) > 0;
  }

  /** Does nothing unless `holder` has the lock. */
  async releaseLock(name: string, holder: string, wait?: WaitOptions): Promise<void> {
    await this.#change({ kind: 'lock', key: name }, { ...wait, lock: { name, holder } });
  }

  async #change(change: RecordChange, { lock, signal }: RecordOptions): Promise<boolean> {
    if (!lock) return this.session.change([change], signal).then(() => true);
    const held = sql`
      SELECT 1 FROM records WHERE kind = 'lock' AND key = ${lock.name} AND text = ${lock.holder} AND expires > ${NOW}`;
    const statements = [counted(sql`${held} ${FOR_UPDATE}`), changeRecord(change, sql`EXISTS (${held})`)];
    return (await this.session.write(statements, signal)) > 0;
  }
}
