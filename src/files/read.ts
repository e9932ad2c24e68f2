import type { ReadOptions } from './options.js';
import { inTimeOrder } from './order.js';
import type { Source } from './source.js';
import type { FileKind, RunEntry, UsageEntry } from './types.js';

/** The readers load on first use, which keeps importing the library quick. */
export async function openSource(
  path: string,
  options: ReadOptions,
  wanted?: FileKind['holds'],
): Promise<Source> {
  return (await import('./source.js')).Source.open(path, options, wanted);
}

/** Tells a file's format, and whether it holds runs or usage, from its start. */
export async function inspectFile(path: string, options: ReadOptions = {}): Promise<FileKind> {
  const source = await openSource(path, options);
  await source.file.close();
  return source.kind;
}

/**
 * The runs in a file, of every outcome, in order of time. The whole file is checked before the first is given.
 * One that is in order streams; any other is sorted in memory.
 *
 * @param path - A file in any {@link FileFormat}, gzipped or not, or `-` for standard input.
 */
export async function* readRuns(path: string, options: ReadOptions = {}): AsyncIterable<RunEntry> {
  const source = await openSource(path, options, 'runs');
  try {
    const entries = inTimeOrder(
      (again) => source.runs(again),
      ({ run }) => run.time,
    );
    for await (const entry of entries) {
      options.signal?.throwIfAborted();
      const known = Object.entries(entry.run).filter(([, value]) => value !== undefined);
      yield { job: entry.job, run: Object.fromEntries(known) as unknown as RunEntry['run'] };
    }
  } finally {
    await source.file.close();
  }
}

/** As {@link readRuns}, for samples of use. Each workload has at most one for an instant. */
export async function* readUsage(path: string, options: ReadOptions = {}): AsyncIterable<UsageEntry> {
  const source = await openSource(path, options, 'usage');
  try {
    const entries = inTimeOrder(
      (again) => source.usage(again),
      ({ sample }) => sample.time,
    );
    // One instant may be spread over several rows, as sadf does with each activity.
    const instant = new Map<string, UsageEntry>();
    let time: number | undefined;
    for await (const { workload, sample } of entries) {
      options.signal?.throwIfAborted();
      if (sample.time !== time) {
        yield* instant.values();
        instant.clear();
        time = sample.time;
      }
      instant.set(workload, { workload, sample: { ...sample, ...instant.get(workload)?.sample } });
    }
    yield* instant.values();
  } finally {
    await source.file.close();
  }
}
