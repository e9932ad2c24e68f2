import pLimit from 'p-limit';
import { RecentRuns } from '../../model/speed/recent-runs.js';
import type { RunLog } from '../../store/learning.js';
import type { TupleStore } from '../../store/tuple-store.js';

/** The window holds the runs of the last full block of positions and those after it, so every process has the same one. */
const BLOCK = 128;

/** Keeps a window on the newest runs of all jobs level with the store. It is small enough to need no snapshot. */
export class NewestRuns {
  recent = new RecentRuns();
  #log?: RunLog;
  #start = 0;
  readonly #inTurn = pLimit(1);

  update(store: TupleStore, signal?: AbortSignal): Promise<void> {
    return this.#inTurn(async () => {
      let old = this.#log;
      let news = old && (await store.learning.readAll(old.rows.at(-1)?.position ?? 0, 2 * BLOCK, { signal }));
      if (!news || news.revision !== old?.revision || news.rows.length === 2 * BLOCK)
        [old, news] = [undefined, await store.learning.readNewest(2 * BLOCK, { signal })];
      if (old && news.rows.length === 0) return;
      const start = (Math.floor((news.rows.at(-1)?.position ?? 0) / BLOCK) - 1) * BLOCK;
      const rows = [...(old?.rows ?? []), ...news.rows].filter(({ position }) => position > start);
      const goesOn = old && start === this.#start;
      if (!goesOn) this.recent = new RecentRuns();
      for (const { job, run } of goesOn ? news.rows : rows) this.recent.add(job, run);
      [this.#log, this.#start] = [{ revision: news.revision, rows }, start];
    });
  }
}
