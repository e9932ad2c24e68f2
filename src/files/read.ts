import {
  checkReadOptions,
  type FileKind,
  type ReadOptions,
  type RunEntry,
  type UsageEntry,
} from './options.js';
import { inTimeOrder, withInstantsJoined } from './order.js';
import type { Reader } from './reader.js';

/** The readers load on first use, which keeps importing the library quick. */
export async function openReader(
  path: string,
  options: ReadOptions,
  wanted?: FileKind['holds'],
): Promise<Reader> {
  return (await import('./reader.js')).Reader.open(path, options, wanted);
}

/** Tells a file's format, and whether it holds runs or usage, from its start. */
export async function inspectFile(path: string, options: ReadOptions = {}): Promise<FileKind> {
  const reader = await openReader(path, checkReadOptions('inspectFile', options));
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
  const reader = await openReader(path, checkReadOptions('readRuns', options), 'runs');
  try {
    for await (const batch of inTimeOrder((again) => reader.runs(again)))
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
  const reader = await openReader(path, checkReadOptions('readUsage', options), 'usage');
  try {
    for await (const batch of withInstantsJoined(inTimeOrder((again) => reader.usage(again))))
      for (const entry of batch) {
        options.signal?.throwIfAborted();
        yield entry;
      }
  } finally {
    await reader.file.close();
  }
}
