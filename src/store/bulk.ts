import { checkName, checkObject } from '../core/checks.js';
import type { RunRow, SampleRow } from './backend.js';
import { checkedSample, runRow } from './rows.js';
import type { Session } from './session.js';
import type { StoreEntry } from './types.js';

const BATCH_ROWS = 1000;

/** Streams entries into a staging area and commits them together. */
export async function appendAll(
  session: Session,
  entries: Iterable<StoreEntry> | AsyncIterable<StoreEntry>,
  signal?: AbortSignal,
): Promise<{ added: number; known: number }> {
  session.checkWritable();
  const staging = await session.read((backend) => backend.stage(), signal);
  const runs: RunRow[] = [];
  const samples: SampleRow[] = [];
  const flush = (): Promise<void> => session.read(() => staging.add(runs, samples), signal);
  try {
    let count = 0;
    for await (const entry of entries) {
      checkObject('entry', entry);
      if ('run' in entry) runs.push(runRow(entry.job, entry.run));
      else samples.push({ workload: checkName('workload', entry.workload), ...checkedSample(entry.sample) });
      if (++count % BATCH_ROWS === 0) {
        await flush();
        runs.length = samples.length = 0;
      }
    }
    await flush();
    while (!(await session.read(() => staging.prepare(), signal)));
    signal?.throwIfAborted();
    // No signal from here on: the caller has to learn whether the commit happened.
    const added = await session.write(() => staging.commit());
    return { added, known: count - added };
  } finally {
    // The staging area goes with the connection at the latest, so a failure here must not hide the result.
    await session.read(() => staging.discard()).catch(() => undefined);
  }
}
