import type { RecordChange } from '../backend.js';
import { LAPSED_RECORD_MS } from '../records.js';
import type { HeldLock, StoreRecord } from '../types.js';
import type { Connection } from './connection.js';

// Each function here is called inside a transaction. A file has no clock of its own, so leases go by this host's.

export function changeRecords(db: Connection, changes: RecordChange[], lock?: HeldLock): boolean {
  if (lock && holderOf(db, lock.name) !== lock.holder) return false;
  const now = Date.now();
  const puts = changes
    .filter(({ text }) => text !== undefined)
    .map(({ kind, key, text, leaseMs }) => [kind, key, leaseMs && now + leaseMs, text]);
  db.insert('INSERT OR REPLACE INTO records', puts);
  for (const { kind, key, text } of changes)
    if (text === undefined) db.change('DELETE FROM records WHERE kind = ? AND key = ?', kind, key);
  if (puts.length > 0) db.change('DELETE FROM records WHERE expires < ?', now - LAPSED_RECORD_MS);
  return true;
}

export function readRecords(db: Connection, kind: string, only?: string): StoreRecord[] {
  const now = Date.now();
  const rows = db.all<{ key: string; text: string; expires: number | null }>(
    `SELECT key, text, expires FROM records
     WHERE kind = ?1 AND coalesce(expires > ?2, true) AND ${only === undefined ? '?3 IS NULL' : 'key = ?3'}`,
    kind,
    now - LAPSED_RECORD_MS,
    only,
  );
  return rows.map(({ key, text, expires }) => ({ key, text, live: (expires ?? Infinity) > now }));
}

export function takeLock(db: Connection, { name, holder }: HeldLock, leaseMs: number): boolean {
  const free = (holderOf(db, name) ?? holder) === holder;
  return free && changeRecords(db, [{ kind: 'lock', key: name, text: holder, leaseMs }]);
}

function holderOf(db: Connection, name: string): string | undefined {
  return readRecords(db, 'lock', name).find(({ live }) => live)?.text;
}
