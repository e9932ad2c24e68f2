import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { addToLog, newRunLog, type RunLog } from '../../../advice/limits/run-log.js';
import { attempt } from '../../../core/errors.js';
import { addToPool, newPool, type Pool } from '../../../model/first-runs/prior.js';
import type { TupleStore } from '../../../store/tuple-store.js';
import { opened, sealed } from '../job-state.js';

/** Change it when what the pool derives from the runs changes: older snapshots are then passed over. */
const SNAPSHOT_KEY = 'pool-4';
const PAGE_ROWS = 100;
/** Fewer runs than this are quicker to learn again than to save. */
export const WORTH_SAVING = 128;

/** What a store's labelled runs have taught, up to a position. */
export interface Pooled {
  revision: string;
  position: number;
  pool: Pool;
  /** The runs whose memory or CPU time is known, for new jobs' requests. */
  usage: RunLog;
}

/** Keeps the pool level with the store's labelled runs. They are learnt only from there, so all processes agree. */
export class PoolHistory {
  /** Undefined before the first update. */
  pooled?: Pooled;
  #unsaved = 0;
  readonly #inTurn = pLimit(1);

  /** Learns what was stored since the last call. Aborted, it keeps what it has learnt. */
  update(store: TupleStore, signal?: AbortSignal): Promise<void> {
    return this.#inTurn(async () => {
      while (await this.#readPage(store, signal)) {
        await setImmediate();
        signal?.throwIfAborted();
      }
    });
  }

  /** Writes a snapshot, if enough is new. */
  async save(store: TupleStore, signal?: AbortSignal): Promise<void> {
    const unsaved = this.#unsaved;
    if (unsaved < WORTH_SAVING) return;
    await store.records.put('first-runs', SNAPSHOT_KEY, sealed(this.pooled), { signal });
    this.#unsaved = Math.max(0, this.#unsaved - unsaved);
  }

  /** Resolves to whether there may be more. */
  async #readPage(store: TupleStore, signal?: AbortSignal): Promise<boolean> {
    const { pooled } = this;
    const count = pooled ? PAGE_ROWS : 0;
    const { revision, rows } = await store.learning.readLabelled(pooled?.position ?? 0, count, { signal });
    if (pooled?.revision !== revision) {
      const record = await store.records.read('first-runs', SNAPSHOT_KEY, { signal });
      // Without a snapshot that is whole and current, the runs are learnt anew.
      const saved = attempt(() => opened(record?.text ?? '') as Pooled);
      this.pooled =
        saved?.revision === revision ? saved : { revision, position: 0, pool: newPool(), usage: newRunLog() };
      this.#unsaved = 0;
      return true;
    }
    for (const { position, job, run } of rows) {
      addToPool(pooled.pool, job, run);
      if (run.usage) addToLog(pooled.usage, run);
      pooled.position = position;
      this.#unsaved++;
    }
    return rows.length === PAGE_ROWS;
  }
}

/** Learns the store's labelled runs and saves the result, so that no other process has to. */
export async function refreshPool(store: TupleStore): Promise<void> {
  const history = new PoolHistory();
  await history.update(store);
  await history.save(store);
}
