import { codeOf, messageOf } from '../core/errors.js';
import { formatDuration } from '../core/format.js';
import type { Notices } from '../core/notices.js';
import type { StoreLink } from './history/store-link.js';
import type { FinishedEntry, Spool } from '../store/spool.js';
import type { StoredRun } from '../store/types.js';

interface Pending {
  entry: FinishedEntry;
  spooled: boolean;
  resolve: (stored: boolean) => void;
}

const RUNS_AT_ONCE = 100;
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
  readonly #spool?: Spool;
  /** Runs whose callers are waiting, and the spool files that hold copies of them. */
  readonly #pending: Pending[] = [];
  readonly #copies: string[] = [];
  readonly #inMemory: FinishedEntry[] = [];
  #spoolFailure?: string;
  #sending = false;
  #delivering?: Promise<void>;
  #timer?: NodeJS.Timeout;
  #closed = false;

  constructor(link: StoreLink, notices: Pick<Notices, 'warn'>) {
    this.#link = link;
    this.#notices = notices;
    this.#spool = link.spool;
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
  send(job: string, run: StoredRun): Promise<boolean> {
    return new Promise((resolve) => {
      this.#pending.push({ entry: { job, run }, spooled: false, resolve });
      if (!this.#sending) void this.#sendPending();
    });
  }

  /** Tries once more, and says what goes with this process. */
  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#delivering?.catch(() => undefined);
    await this.#deliver().catch((error: unknown) => {
      const entries = this.#inMemory.splice(0);
      if (entries.length > 0 && !this.#addToSpool(entries)) this.#warn(error, entries, this.#loss(error));
    });
  }

  async #sendPending(): Promise<void> {
    this.#sending = true;
    while (this.#pending.length > 0) {
      const entries = this.#pending.slice(0, RUNS_AT_ONCE).map(({ entry }) => entry);
      try {
        await this.#link.write((store, signal) => store.appendRuns(entries, { signal }), {
          onStall: () => this.#copyToSpool(),
        });
        for (const { resolve } of this.#pending.splice(0, entries.length)) resolve(true);
        if (!this.#pending[0]?.spooled) this.#spool?.remove(this.#copies.splice(0));
      } catch (error) {
        this.#giveUp(error);
      }
    }
    this.#sending = false;
  }

  #copyToSpool(): void {
    const unsafe = this.#pending.filter(({ spooled }) => !spooled);
    const path = unsafe.length > 0 && this.#addToSpool(unsafe.map(({ entry }) => entry));
    if (!path) return;
    this.#copies.push(path);
    for (const pending of unsafe) pending.spooled = true;
  }

  #addToSpool(entries: FinishedEntry[]): string | undefined {
    try {
      return this.#spool?.add(entries);
    } catch (error) {
      this.#spoolFailure = messageOf(error);
      return undefined;
    }
  }

  /** Lets every caller go on, and leaves their runs to a later delivery. */
  #giveUp(error: unknown): void {
    this.#copyToSpool();
    this.#copies.length = 0;
    for (const { entry, spooled, resolve } of this.#pending.splice(0)) {
      const kept = !spooled && !this.#closed && this.#inMemory.length < MOST_IN_MEMORY;
      if (kept) this.#inMemory.push(entry);
      const fate = spooled
        ? `is kept in ${this.#spool!.folder}, and will be stored later`
        : kept
          ? `is kept in memory only${this.#whyNoSpool()}`
          : this.#loss(error);
      this.#notices.warn(error, `a run of ${entry.job} ${fate}`);
      resolve(false);
    }
    this.#retryLater();
  }

  /** A server that did not answer may have taken the run all the same. */
  #loss(error: unknown): string {
    return `${codeOf(error) === 'STORE_BUSY' ? 'may not have been' : 'was not'} stored${this.#whyNoSpool()}`;
  }

  #whyNoSpool(): string {
    return this.#spoolFailure ? `, as the spool cannot be written (${this.#spoolFailure})` : '';
  }

  #warn(error: unknown, [first, ...others]: FinishedEntry[], fate: string): void {
    const more = others.length > 0 ? `, like ${others.length} more,` : '';
    this.#notices.warn(
      error,
      `a run of ${first!.job} (${formatDuration(first!.run.seconds)})${more} ${fate}`,
    );
  }

  #hasLeftovers(): boolean {
    return this.#inMemory.length > 0 || Boolean(this.#spool?.files().length);
  }

  async #deliver(seconds = DELIVERY_SECONDS.later): Promise<void> {
    if (!this.#hasLeftovers()) return;
    const onDamage = (error: unknown): void => this.#notices.warn(error, 'its runs are left out');
    this.#delivering ??= this.#link
      .write(
        async (store, signal) => {
          await this.#spool?.deliver(store, onDamage, signal);
          while (this.#inMemory.length > 0) {
            const entries = this.#inMemory.slice(0, RUNS_AT_ONCE);
            await store.appendRuns(entries, { signal });
            this.#inMemory.splice(0, entries.length);
          }
        },
        { seconds },
      )
      .finally(() => (this.#delivering = undefined));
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
