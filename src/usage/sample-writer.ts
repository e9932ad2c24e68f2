import type { Notices } from '../core/notices.js';
import type { Sample } from '../core/sample.js';
import type { TupleStore } from '../store/tuple-store.js';

export const RETENTION_SECONDS = 7 * 86_400;
/** About eight hours at the default step. Beyond it the oldest are dropped. */
const MOST_UNSAVED = 10_000;

/** Stores one workload's samples in the background. A store that fails gets what it missed when it recovers. */
export class SampleWriter {
  #unsaved: Sample[] = [];
  #dropped = 0;
  #failing = false;
  #cause: unknown = 'The store was too slow';
  #writing: Promise<void> | undefined;

  constructor(
    private readonly store: Pick<TupleStore, 'appendSamples'>,
    private readonly workload: string,
    private readonly retentionSeconds: number,
    private readonly notices: Notices,
  ) {}

  add(sample: Sample): void {
    this.#unsaved.push({ ...sample });
    this.#dropped += this.#unsaved.splice(0, Math.max(0, this.#unsaved.length - MOST_UNSAVED)).length;
    this.#writing ??= this.#write().finally(() => (this.#writing = undefined));
  }

  /** Writes what is left, and warns of any samples that never reached the store. */
  async close(): Promise<void> {
    await this.#writing;
    if (this.#unsaved.length > 0) await this.#write();
    const lost = this.#dropped + this.#unsaved.length;
    if (lost > 0) this.notices.warn(this.#cause, `${lost} samples of ${this.workload} were not stored`);
  }

  async #write(): Promise<void> {
    const { workload, retentionSeconds } = this;
    const batch = this.#unsaved;
    this.#unsaved = [];
    try {
      await this.store.appendSamples(workload, batch, { retentionSeconds });
      this.#failing = false;
    } catch (error) {
      this.#unsaved = [...batch, ...this.#unsaved];
      if (!this.#failing) this.notices.warn(error, `the samples of ${workload} will be stored later`);
      this.#failing = true;
      this.#cause = error;
    }
  }
}
