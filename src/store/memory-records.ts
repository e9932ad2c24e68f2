import type { RecordChange } from './backend.js';
import { LAPSED_RECORD_MS } from './records.js';
import type { HeldLock, StoreRecord } from './types.js';

/** The records and locks of a store in memory. */
export class MemoryRecords {
  readonly #kinds = new Map<string, Map<string, { text: string; expires: number }>>();

  change(changes: RecordChange[], lock?: HeldLock): boolean {
    if (lock && this.#holder(lock.name) !== lock.holder) return false;
    for (const { kind, key, text, leaseMs = Infinity } of changes) {
      if (text === undefined) this.#of(kind).delete(key);
      else this.#of(kind).set(key, { text, expires: Date.now() + leaseMs });
    }
    return true;
  }

  read(kind: string, only?: string): StoreRecord[] {
    const records = this.#of(kind);
    const now = Date.now();
    return (only === undefined ? [...records.keys()] : [only]).flatMap((key) => {
      const { text = '', expires = -Infinity } = records.get(key) ?? {};
      if (expires > now - LAPSED_RECORD_MS) return { key, text, live: expires > now };
      records.delete(key);
      return [];
    });
  }

  clear(kind: string): void {
    this.#kinds.delete(kind);
  }

  takeLock({ name, holder }: HeldLock, leaseMs: number): boolean {
    const free = (this.#holder(name) ?? holder) === holder;
    return free && this.change([{ kind: 'lock', key: name, text: holder, leaseMs }]);
  }

  #holder(name: string): string | undefined {
    return this.read('lock', name).find(({ live }) => live)?.text;
  }

  #of(kind: string): Map<string, { text: string; expires: number }> {
    if (!this.#kinds.has(kind)) this.#kinds.set(kind, new Map());
    return this.#kinds.get(kind)!;
  }
}
