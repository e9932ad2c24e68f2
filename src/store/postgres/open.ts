import { loadPeer } from '../../system/peer.js';
import { untilAborted } from '../../core/time.js';
import type { Backend } from '../backend.js';
import { MemoryBackend } from '../memory.js';
import type { StoreOptions } from '../types.js';
import { PostgresBackend } from './backend.js';
import { storeError } from './errors.js';
import { Pool } from './pool.js';
import { formatOf, migrate } from './schema.js';
import type { Target } from './target.js';

export async function openPostgres(
  target: Target,
  { timeoutSeconds, readOnly, signal }: StoreOptions & { timeoutSeconds: number },
): Promise<Backend> {
  const { default: driver } = await loadPeer<typeof import('pg')>('pg', 'A PostgreSQL store');
  const pool = new Pool(driver, target, timeoutSeconds);
  try {
    const format = await untilAborted(
      readOnly ? pool.use((query) => formatOf(query, target)) : migrate(pool),
      signal,
    );
    if (format) return new PostgresBackend(pool, format);
    await pool.close();
    return new MemoryBackend();
  } catch (error) {
    await pool.close();
    signal?.throwIfAborted();
    // Not retried: a server that has never answered is more often a wrong address than a restart.
    throw storeError(target.name, error, 'STORE_UNAVAILABLE');
  }
}
