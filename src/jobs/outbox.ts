import { codeOf, messageOf } from '../core/errors.js';
import { formatDuration } from '../core/format.js';
import type { Notices } from '../core/notices.js';
import type { StoreLink } from '../store/link.js';
import { runningKey } from '../store/rows.js';
import { chunksOf } from '../store/sql.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { StoredRun } from '../store/types.js';
import { processEntries, storeLost } from './running.js';
import { type Entry, Spool } from './spool.js';

interface Pending extends Entry {
  /** The spool file that holds it, and how many of that file's runs the store still lacks. */
  copy?: { path: string; unstored: number };
}

const MOST_IN_MEMORY = 10_000;
const RETRY_MS = 2000;
/** How long is spent on runs that were left over: little while a job waits to start. */
const DELIVERY_SECONDS = { beforeJob: 0.25, later: 1 };

/**
 * Brings every run to the store. A command is in the spool from before its start, and any other run from the moment
 * that the store hesitates. This process or the next delivers them. Where there is no spool, they wait in memory.
 */
export class Outbox {
  /** Absent for a store in memory, one that is only read, and an address that names none. */
  readonly #spool?: Spool;
  /** The spool files of the commands that are running. */
  readonly #held = new Map<string, string>();
  /** Runs whose callers are waiting, and which have no copy yet. */
  readonly #unsafe = new Set<Pending>();
  readonly #inMemory = new Set<Entry>();
  #whyNoSpool = '';
  /** Undefined until the store has given trouble. */
  #retry?: NodeJS.Timeout;
  #closed = false;

  constructor(
    private readonly link: StoreLink,
    private readonly notices: Pick<Notices, 'warn'>,
  ) {
    if (link.identity) this.#spool = new Spool(link.identity);
  }

  /** Stores what this and other processes have left over or lost. It gives the error if it has to go on trying. */
  async recover(seconds = DELIVERY_SECONDS.beforeJob): Promise<unknown> {
    const deliver = async (store: TupleStore, signal: AbortSignal): Promise<void> => {
      await this.#spool?.deliver(store, (error) => this.notices.warn(error, 'its runs are left out'), signal);
      for (const entries of chunksOf([...this.#inMemory])) {
        await store.appendRuns(entries, signal);
        for (const entry of entries) this.#inMemory.delete(entry);
      }
      // After the spool, which knows how a command ended.
      if (this.#spool) await storeLost(store, { signal });
    };
    return this.link.wait(deliver, { seconds }).catch((error: unknown) => {
      this.#retryLater();
      return error;
    });
  }

  /** Notes what to store of a command if this process dies. Gives the file, beside which its supervisor reports. */
  hold(job: string, run: StoredRun, pids: (number | undefined)[]): string | undefined {
    const key = runningKey({ job, id: run.id });
    const processes = processEntries([process.pid, ...pids]);
    const path = this.#toSpool([{ job, run }], processes, this.#held.get(key));
    if (path) this.#held.set(key, path);
    return path;
  }

  /** For a command that is safe elsewhere, or is not to be stored. */
  release(run: { job: string; id: string }): void {
    const path = this.#held.get(runningKey(run));
    if (path) this.#spool!.remove(path);
    this.#held.delete(runningKey(run));
  }

  /** Whether the store has the run now. Never rejects. */
  async send(job: string, run: StoredRun): Promise<boolean> {
    const pending: Pending = { job, run };
    const onStall = (): void => this.#copyToSpool(pending);
    this.#unsafe.add(pending);
    try {
      await this.link.wait((store, signal) => store.appendRuns([pending], signal), {
        seconds: Infinity,
        onStall,
      });
      if (pending.copy && --pending.copy.unstored === 0) this.#spool!.remove(pending.copy.path);
      this.release({ job, id: run.id });
      this.link.recovered();
      return true;
    } catch (error) {
      onStall();
      // On a full disk, this makes room for a second try.
      this.release({ job, id: run.id });
      onStall();
      const kept = !pending.copy && !this.#closed && this.#inMemory.size < MOST_IN_MEMORY;
      if (kept) this.#inMemory.add({ job, run });
      const otherFate = kept ? `is kept in memory only${this.#whyNoSpool}` : this.#loss(error);
      const fate = pending.copy ? `is kept in ${this.#spool!.folder}, and will be stored later` : otherFate;
      this.notices.warn(error, `a run of ${job} ${fate}`);
      this.#retryLater();
      return false;
    } finally {
      this.#unsafe.delete(pending);
    }
  }

  /** Tries once more, and says what goes with this process. */
  async close(): Promise<void> {
    this.#closed = true;
    if (!this.#retry) return;
    clearTimeout(this.#retry);
    const error = await this.recover(DELIVERY_SECONDS.later);
    const [first, ...others] = this.#inMemory;
    if (!first || this.#toSpool([first, ...others])) return;
    const more = others.length > 0 ? `, like ${others.length} more,` : '';
    const run = `a run of ${first.job} (${formatDuration(first.run.seconds)})${more}`;
    this.notices.warn(error, `${run} ${this.#loss(error)}`);
  }

  /** All the runs that are waiting go into one file. */
  #copyToSpool(pending: Pending): void {
    if (pending.copy) return;
    // After a failure, each run tries again by itself.
    const all = [...this.#unsafe.add(pending)];
    this.#unsafe.clear();
    const path = this.#toSpool(all.map(({ job, run }) => ({ job, run })));
    const copy = path === undefined ? undefined : { path, unstored: all.length };
    for (const each of all) each.copy = copy;
  }

  #toSpool(...file: Parameters<Spool['add']>): string | undefined {
    try {
      return this.#spool?.add(...file);
    } catch (error) {
      this.#whyNoSpool = `, as the spool cannot be written (${messageOf(error)})`;
      return undefined;
    }
  }

  /** A server that did not answer may have taken the run all the same. */
  #loss(error: unknown): string {
    return `${codeOf(error) === 'STORE_BUSY' ? 'may not have been' : 'was not'} stored${this.#whyNoSpool}`;
  }

  #retryLater(): void {
    if (this.#closed) return;
    const retry = (): void =>
      void this.recover(DELIVERY_SECONDS.later).then((error) => error ?? this.link.recovered());
    this.#retry = this.#retry?.refresh() ?? setTimeout(retry, RETRY_MS).unref();
  }
}
