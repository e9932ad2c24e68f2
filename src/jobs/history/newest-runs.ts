import pLimit from 'p-limit';
import { RecentRuns } from '../../model/speed/recent-runs.js';
import type { TupleStore } from '../../store/tuple-store.js';

/** The window holds the runs of the last full block of positions and those after it, so every process has the same one. */
const BLOCK = 128;
const blockOf = (position: number): number => Math.floor(position / BLOCK);

/** Keeps a window on the newest runs of all jobs level with the store. It is small enough to need no snapshot. */
export class NewestRuns {
  recent = new RecentRuns();
  #revision?: string;
  #position = 0;
  readonly #inTurn = pLimit(1);

  update({ learning }: TupleStore, signal?: AbortSignal): Promise<void> {
    return this.#inTurn(async () => {
      let log = await learning.readAll(this.#position, this.#revision === undefined ? 0 : BLOCK, { signal });
      if (
        log.revision !== this.#revision ||
        log.rows.some(({ position }) => blockOf(position) > blockOf(this.#position))
      ) {
        log = await learning.readNewest(2 * BLOCK, { signal });
        this.recent = new RecentRuns();
        this.#position = 0;
      }
      this.#revision = log.revision;
      this.#position = log.rows.at(-1)?.position ?? this.#position;
      const start = (blockOf(this.#position) - 1) * BLOCK;
      for (const { position, job, run } of log.rows) if (position > start) this.recent.add(job, run);
    });
  }
}
