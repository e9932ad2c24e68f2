import { codeOf, messageOf } from '../core/errors.js';
import { formatDuration } from '../core/format.js';
import type { Notices } from '../core/notices.js';
import type { FinishedEntry } from '../store/spool.js';
import { chunksOf } from '../store/sql.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { StoredRun } from '../store/types.js';
import type { StoreLink } from './history/store-link.js';

interface Pending {
  entry: FinishedEntry;
  /** The spool file that holds it, and how many of that file's runs the store still lacks. */
  copy?: { path: string; unstored: number };
}

const MOST_IN_MEMORY = 10_000;
const RETRY_MS = 2000;
/** How long is spent on runs that were left over: little while a job waits to start. */
const DELIVERY_SECONDS = { opening: 0.25, later: 1 };

/**
 * Stores finished runs. As soon as the store hesitates they are written to the spool, from which this process or
 * the next delivers them. Where there is no spool, they wait in memory.
 */
export class Outbox {
  readonly #link: StoreLink;
  readonly #notices: Pick<Notices, 'warn'>;
  /** Runs whose callers are waiting, and which have no copy yet. */
  readonly #unsafe = new Set<Pending>();
  readonly #inMemory = new Set<FinishedEntry>();
  #whyNoSpool = '';
  #delivering?: Promise<void>;
  #timer?: NodeJS.Timeout;
  #closed = false;

  constructor(link: StoreLink, notices: Pick<Notices, 'warn'>) {
    this.#link = link;
    this.#notices = notices;
  }

  /** Opens the store, and delivers what earlier processes left in the spool. Never rejects. */
  async open(): Promise<void> {
    try {
      await this.#link.forJob(async () => undefined);
      await this.#deliver(DELIVERY_SECONDS.opening).catch(() => undefined);
    } catch (error) {
      this.#notices.warn(error, 'jobs will still run');
    }
    if (this.#hasLeftovers()) this.#retryLater();
  }

  /** Whether the store has the run now. Never rejects. */
  async send(job: string, run: StoredRun): Promise<boolean> {
    const pending: Pending = { entry: { job, run } };
    const onStall = (): void => this.#copyToSpool(pending);
    this.#unsafe.add(pending);
    try {
      await this.#link.write((store, signal) => store.append(job, run, { signal }), { onStall });
      if (pending.copy && --pending.copy.unstored === 0) this.#link.spool!.remove([pending.copy.path]);
      return true;
    } catch (error) {
      onStall();
      const kept = !pending.copy && !this.#closed && this.#inMemory.size < MOST_IN_MEMORY;
      if (kept) this.#inMemory.add(pending.entry);
      const otherFate = kept ? `is kept in memory only${this.#whyNoSpool}` : this.#loss(error);
      const fate = pending.copy
        ? `is kept in ${this.#link.spool!.folder}, and will be stored later`
        : otherFate;
      this.#notices.warn(error, `a run of ${job} ${fate}`);
      this.#retryLater();
      return false;
    } finally {
      this.#unsafe.delete(pending);
    }
  }

  /** Tries once more, and says what goes with this process. */
  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#delivering?.catch(() => undefined);
    await this.#deliver().catch((error: unknown) => {
      const [first, ...others] = this.#inMemory;
      if (!first || this.#addToSpool([first, ...others])) return;
      const more = others.length > 0 ? `, like ${others.length} more,` : '';
      const run = `a run of ${first.job} (${formatDuration(first.run.seconds)})${more}`;
      this.#notices.warn(error, `${run} ${this.#loss(error)}`);
    });
  }

  /** All the runs that are waiting go into one file. */
  #copyToSpool(pending: Pending): void {
    if (pending.copy) return;
    // After a failure, each run tries again by itself.
    const all = [...this.#unsafe.add(pending)];
    this.#unsafe.clear();
    const path = this.#addToSpool(all.map(({ entry }) => entry));
    const copy = path === undefined ? undefined : { path, unstored: all.length };
    for (const each of all) each.copy = copy;
  }

  #addToSpool(entries: FinishedEntry[]): string | undefined {
    try {
      return this.#link.spool?.add(entries);
    } catch (error) {
      this.#whyNoSpool = `, as the spool cannot be written (${messageOf(error)})`;
      return undefined;
    }
  }

  /** A server that did not answer may have taken the run all the same. */
  #loss(error: unknown): string {
    return `${codeOf(error) === 'STORE_BUSY' ? 'may not have been' : 'was not'} stored${this.#whyNoSpool}`;
  }

  #hasLeftovers(): boolean {
    return this.#inMemory.size > 0 || Boolean(this.#link.spool?.files().length);
  }

  async #deliver(seconds = DELIVERY_SECONDS.later): Promise<void> {
    if (!this.#hasLeftovers()) return;
    const onDamage = (error: unknown): void => this.#notices.warn(error, 'its runs are left out');
    const deliver = async (store: TupleStore, signal: AbortSignal): Promise<void> => {
      await this.#link.spool?.deliver(store, onDamage, signal);
      for (const entries of chunksOf([...this.#inMemory])) {
        await store.appendRuns(entries, { signal });
        for (const entry of entries) this.#inMemory.delete(entry);
      }
    };
    this.#delivering ??= this.#link.write(deliver, { seconds }).finally(() => (this.#delivering = undefined));
    await this.#delivering;
  }

  #retryLater(): void {
    if (this.#timer || this.#closed) return;
    const retry = (): void => {
      this.#timer = undefined;
      this.#deliver().then(
        () => this.#link.recovered(),
        () => this.#retryLater(),
      );
    };
    this.#timer = setTimeout(retry, RETRY_MS).unref();
  }
}
