import { checkPositive, checkText, ifGiven, invalid } from '../core/checks.js';
import type { RecordChange } from './backend.js';
import type { Session } from './session.js';
import type { RecordOptions } from './types.js';

/** A record whose lease has lapsed can be read for this long, and is then removed. */
export const LAPSED_RECORD_MS = 3_600_000;

/** Two names and a separator, inside PostgreSQL's limit for an index entry. */
const LONGEST_KEY = 810;

export function checkKey(key: string): string {
  if (checkText('key', key).length <= LONGEST_KEY && !/[\0\p{Cs}]/u.test(key)) return key;
  throw invalid('key', `text of up to ${LONGEST_KEY} characters without NUL`, key);
}

/** Puts a record, or deletes it if there is no text. */
export async function changeRecord(
  session: Session,
  { kind, key, text }: RecordChange,
  { leaseSeconds, lock, signal }: RecordOptions,
): Promise<boolean> {
  const leaseMs = ifGiven(leaseSeconds, (seconds) => 1000 * checkPositive('leaseSeconds', seconds));
  const change = { kind, key: checkKey(key), text, leaseMs };
  if (lock) return session.write((backend) => backend.changeRecords([change], lock), signal);
  await session.changeRecord(change, signal);
  return true;
}
