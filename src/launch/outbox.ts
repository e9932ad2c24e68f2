import { formatDuration } from '../core/format.js';
import type { Notices } from '../core/notices.js';
import type { StoredRun } from '../store/types.js';
import type { StoreLink } from '../history/store-link.js';

const MOST_WAITING = 10_000;
const RETRY_MS = 2000;

/** Stores finished runs, and keeps those that the store would not take until it does. */
export class Outbox {
  readonly #link: StoreLink;
  readonly #notices: Pick<Notices, 'warn'>;
  readonly #waiting: { job: string; run: StoredRun }[] = [];
  #timer?: NodeJS.Timeout;
  #closed = false;

  constructor(link: StoreLink, notices: Pick<Notices, 'warn'>) {
    this.#link = link;
    this.#notices = notices;
  }

  /** Whether the store has the run now. Never rejects. */
  async send(job: string, run: StoredRun): Promise<boolean> {
    try {
      await this.#link.forJob((store, signal) => store.append(job, run, { signal }));
      this.#link.recovered();
      return true;
    } catch (error) {
      const kept = !this.#closed && this.#waiting.length < MOST_WAITING;
      if (kept) this.#waiting.push({ job, run });
      this.#notices.warn(error, `a run of ${job} is ${kept ? 'not stored yet' : 'lost'}`);
      this.#retryLater();
      return false;
    }
  }

  /** Tries once more, and says what is lost. */
  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#flush().catch((error: unknown) => {
      const [first, ...others] = this.#waiting.splice(0);
      if (!first) return;
      const more = others.length > 0 ? ` and ${others.length} more were` : ' was';
      this.#notices.warn(
        error,
        `a run of ${first.job} (${formatDuration(first.run.seconds)})${more} not stored`,
      );
    });
  }

  /** Sending a run twice does no harm, since it has an id. */
  async #flush(): Promise<void> {
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      const { job, run } = next;
      await this.#link.patiently((store, signal) => store.append(job, run, { signal }));
      this.#link.recovered();
      if (this.#waiting[0] === next) this.#waiting.shift();
    }
  }

  #retryLater(): void {
    if (this.#timer || this.#closed || this.#waiting.length === 0) return;
    const again = (): void => {
      this.#timer = undefined;
      this.#retryLater();
    };
    this.#timer = setTimeout(() => void this.#flush().then(again, again), RETRY_MS).unref();
  }
}
