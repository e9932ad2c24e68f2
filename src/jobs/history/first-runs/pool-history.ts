import { addToLog, newRunLog, type RunLog } from '../../../advice/limits/run-log.js';
import { checkCount, checkText } from '../../../core/checks.js';
import { fields } from '../../../core/shapes.js';
import type { TupleStore } from '../../../store/tuple-store.js';
import { opened, sealed } from '../job-state.js';
import { newPool, POOL, type Pool } from '../../../model/first-runs/pool.js';
import { addToPool } from '../../../model/first-runs/prior.js';

/** Change it when what the pool derives from the runs changes: older snapshots are then passed over. */
const SNAPSHOT_KEY = 'pool-3';
const PAGE_ROWS = 100;
/** Fewer runs than this are quicker to learn again than to save. */
export const WORTH_SAVING = 128;

interface Progress {
  revision: string;
  position: number;
  pool: Pool;
  /** The runs whose memory or CPU time is known, for new jobs' requests. */
  usage: RunLog;
}

const PROGRESS = fields<Progress>({
  revision: checkText,
  position: checkCount,
  pool: POOL,
  usage: (_, log) => log as RunLog,
});

/** Keeps the pool level with the store's labelled runs. They are learnt only from there, so all processes agree. */
export class PoolHistory {
  #progress?: Progress;
  #unsaved = 0;
  #queue: Promise<unknown> = Promise.resolve();

  /** As far as it has been brought. */
  get pool(): Pool | undefined {
    return this.#progress?.pool;
  }

  get usage(): RunLog | undefined {
    return this.#progress?.usage;
  }

  /** Learns what was stored since the last call. Aborted, it keeps what it has learnt. */
  update(store: TupleStore, signal?: AbortSignal): Promise<Pool> {
    const result = this.#queue.then(() => this.#update(store, signal));
    this.#queue = result.catch(() => undefined);
    return result;
  }

  /** Writes a snapshot, if enough is new. */
  async save(store: TupleStore, signal?: AbortSignal): Promise<void> {
    const unsaved = this.#unsaved;
    if (unsaved < WORTH_SAVING) return;
    await store.records.put('first-runs', SNAPSHOT_KEY, sealed(this.#progress), { signal });
    this.#unsaved = Math.max(0, this.#unsaved - unsaved);
  }

  async #update(store: TupleStore, signal?: AbortSignal): Promise<Pool> {
    for (;;) {
      const progress = this.#progress;
      const { revision, rows } = await store.learning.readLabelled(
        progress?.position ?? 0,
        progress ? PAGE_ROWS : 0,
        {
          signal,
        },
      );
      if (progress?.revision !== revision) {
        const record = await store.records.read('first-runs', SNAPSHOT_KEY, { signal });
        this.#progress = restored(record?.text, revision) ?? {
          revision,
          position: 0,
          pool: newPool(),
          usage: newRunLog(),
        };
        this.#unsaved = 0;
        continue;
      }
      for (const { position, job, run } of rows) {
        addToPool(progress.pool, job, run);
        if (run.usage) addToLog(progress.usage, run);
        progress.position = position;
        this.#unsaved++;
      }
      if (rows.length < PAGE_ROWS) return progress.pool;
      await new Promise(setImmediate);
      signal?.throwIfAborted();
    }
  }
}

/** Undefined for a snapshot that is missing, stale or damaged, so that the runs are learnt anew. */
function restored(text: string | undefined, revision: string): Progress | undefined {
  try {
    const progress = PROGRESS('', opened(text ?? ''));
    return progress.revision === revision ? progress : undefined;
  } catch {
    return undefined;
  }
}

/** Learns the store's labelled runs and saves the result, so that no other process has to. */
export async function refreshPool(store: TupleStore): Promise<void> {
  const history = new PoolHistory();
  await history.update(store);
  await history.save(store);
}
