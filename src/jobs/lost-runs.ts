// Brings a command into the history although the process that ran it was killed. That process keeps, with the list
// of running jobs, what to store in its place, and any later process stores it.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { checkTuple, type Tuple } from '../core/run.js';
import { runningKey } from '../store/rows.js';
import { stateFolder } from '../store/address.js';
import type { TupleStore } from '../store/tuple-store.js';
import { readText } from '../system/kernel-files.js';
import { resultOf } from './command/result.js';
import { exitOf } from './command/supervised.js';
import { readEntries, type RunEntry } from './running.js';

type RunName = Pick<RunEntry, 'job' | 'id' | 'owner'>;

/** How long a run that was stored as lost can still be matched with its supervisor's report. */
const STORED_LEASE_SECONDS = 7 * 86_400;

/** Not the run's own id, under which a retry, or a process that had only fallen silent, may still store a run. */
const lostId = (entry: RunName): string => `lost-${crc32(entry.owner)}-${crc32(runningKey(entry))}`;

/** Where the supervisor tells how a command ended, if it outlives the process that started it. */
export function reportPath(entry: RunName): string {
  try {
    return join(stateFolder(), 'forerun', 'ended', lostId(entry));
  } catch {
    // A user without a home folder.
    return '';
  }
}

/** The lost commands that are still to be stored. */
export async function findLost(store: TupleStore, signal?: AbortSignal): Promise<RunEntry[]> {
  const entries = await readEntries(store, signal);
  return entries.flatMap(({ entry, alive }) =>
    !alive && entry.ifLost && (!entry.storedAsLost || readText(reportPath(entry))) ? entry : [],
  );
}

export async function storeLost(store: TupleStore, signal?: AbortSignal): Promise<void> {
  for (const entry of await findLost(store, signal)) {
    const { job, id, ifLost, predicted } = entry;
    const report = readText(reportPath(entry));
    const ending: Partial<Tuple> = report
      ? { usage: undefined, ...resultOf(exitOf(report), ifLost!), id }
      : { id: lostId(entry) };
    await store.append(job, { ...checkTuple({ ...ifLost!, ...ending }), predicted }, { signal });
    if (report) rmSync(reportPath(entry), { force: true });
    else {
      const text = JSON.stringify({ ...entry, storedAsLost: true });
      await store.records.put('running', runningKey(entry), text, {
        leaseSeconds: STORED_LEASE_SECONDS,
        signal,
      });
    }
  }
}
