import { checkPositive, checkText, ifGiven, invalid } from '../core/checks.js';
import type { RecordChange } from './backend.js';
import { sortedBy } from './rows.js';
import type { Session } from './session.js';
import type { RecordKind, RecordOptions, StoreRecord, WaitOptions } from './types.js';

/** A record whose lease has lapsed can be read for this long, and is then removed. */
export const LAPSED_RECORD_MS = 3_600_000;

/** Two names and a separator, inside PostgreSQL's limit for an index entry. */
const LONGEST_KEY = 810;

function checkKey(key: string): string {
  if (checkText('key', key).length <= LONGEST_KEY && !/[\0\p{Cs}]/u.test(key)) return key;
  throw invalid('key', `text of up to ${LONGEST_KEY} characters without NUL`, key);
}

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
    return (await this.#session.read((backend) => backend.readRecords(kind, checkKey(key)), signal))[0];
  }

  async list(kind: RecordKind, { signal }: WaitOptions = {}): Promise<StoreRecord[]> {
    return sortedBy('key', await this.#session.read((backend) => backend.readRecords(kind), signal));
  }

  /** Takes or renews a lock. False while another holder's lease is live. */
  async takeLock(
    name: string,
    holder: string,
    leaseSeconds: number,
    { signal }: WaitOptions = {},
  ): Promise<boolean> {
    const lock = { name: checkKey(name), holder: checkKey(holder) };
    const leaseMs = 1000 * checkPositive('leaseSeconds', leaseSeconds);
    return this.#session.write((backend) => backend.takeLock(lock, leaseMs), signal);
  }

  /** Does nothing unless `holder` has the lock. */
  async releaseLock(name: string, holder: string, { signal }: WaitOptions = {}): Promise<void> {
    await this.#change({ kind: 'lock', key: name }, { lock: { name, holder }, signal });
  }

  /** Puts a record, or deletes it if there is no text. */
  async #change(
    { kind, key, text }: RecordChange,
    { leaseSeconds, lock, signal }: RecordOptions,
  ): Promise<boolean> {
    const leaseMs = ifGiven(leaseSeconds, (seconds) => 1000 * checkPositive('leaseSeconds', seconds));
    const change = { kind, key: checkKey(key), text, leaseMs };
    if (lock) return this.#session.write((backend) => backend.changeRecords([change], lock), signal);
    await this.#session.changeRecord(change, signal);
    return true;
  }
}
