import type { FileKind, ReadOptions, RunEntry, UsageEntry } from './options.js';
import { inTimeOrder, withInstantsJoined } from './order.js';
import type { open } from './reader.js';

/** The readers load on first use, which keeps importing the library quick. */
export const openReader: typeof open = async (...given) => (await import('./reader.js')).open(...given);

/** Tells a file's format, and whether it holds runs or usage, from its start. */
export async function inspectFile(path: string, options: ReadOptions = {}): Promise<FileKind> {
  const reader = await openReader('inspectFile', path, options);
  await reader.file.close();
  return reader.kind;
}

/**
 * The runs in a file, of every outcome, in order of time. The whole file is checked before the first is given.
 * One that is in order streams; any other is sorted in memory.
 *
 * @param path - A file in any {@link FileFormat}, gzipped or not, or `-` for standard input.
 */
export async function* readRuns(path: string, options: ReadOptions = {}): AsyncIterable<RunEntry> {
  const reader = await openReader('readRuns', path, options, 'runs');
  try {
    for await (const batch of inTimeOrder(reader.runs, options))
      for (const { job, run } of batch) {
        options.signal?.throwIfAborted();
        const known = Object.entries(run).filter(([, value]) => value !== undefined);
        yield { job, run: Object.fromEntries(known) as unknown as RunEntry['run'] };
      }
  } finally {
    await reader.file.close();
  }
}

/** As {@link readRuns}, for samples of use. Each workload has at most one for an instant. */
export async function* readUsage(path: string, options: ReadOptions = {}): AsyncIterable<UsageEntry> {
  const reader = await openReader('readUsage', path, options, 'usage');
  try {
    for await (const batch of withInstantsJoined(inTimeOrder(reader.usage, options)))
      for (const entry of batch) {
        options.signal?.throwIfAborted();
        yield entry;
      }
  } finally {
    await reader.file.close();
  }
}
