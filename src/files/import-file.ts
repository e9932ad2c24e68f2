import { stat } from 'node:fs/promises';
import { ForerunError } from '../core/errors.js';
import { succeeded } from '../core/run.js';
import { SAMPLE_FIELDS } from '../core/sample.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { FileKind, ReadOptions, RunEntry, UsageEntry } from './options.js';
import { timeOf, withInstantsJoined, withTiesInOrder } from './order.js';
import { openReader } from './read.js';

/** Settings of {@link importFile}. */
export interface ImportOptions extends ReadOptions {
  /** Reads and checks the whole file, and stores nothing. */
  dryRun?: boolean;
  /** Hears how many entries have been read, and which share of the file that is. */
  onProgress?: (progress: { entries: number; fraction: number }) => void;
}

/** What an import did. */
export interface ImportSummary extends FileKind {
  /** Runs or samples in the file. */
  read: number;
  /** Those that were new to the store. In a dry run, 0. */
  added: number;
  /** Those that the store had already. In a dry run, 0. */
  known: number;
  /** Runs that failed, were killed or timed out. They are stored, and not taken as durations. */
  unsuccessful: number;
  /** The jobs or workloads, with the entries of each. */
  names: { name: string; entries: number }[];
  /** The earliest time in the file. */
  from?: number;
  /** The latest. */
  to?: number;
  /** The rows that were left out, by reason, with the place of the first. */
  skipped: { reason: string; rows: number; first: string }[];
  /** What was assumed or ignored. */
  notes: string[];
}

/**
 * Adds a file's runs or usage to a store, all or nothing, without holding them in memory. Importing it again, or
 * a longer export of the same source, adds only what is new.
 *
 * @param path - A file in any {@link FileFormat}, gzipped or not, or `-` for standard input.
 */
export async function importFile(
  store: TupleStore,
  path: string,
  options: ImportOptions = {},
): Promise<ImportSummary> {
  await refuseOwnFile(store, path);
  const reader = await openReader('importFile', path, options);
  const { dryRun, onProgress, signal } = options;
  const skips = new Map<string, ImportSummary['skipped'][0]>();
  const counts = new Map<string, number>();
  const tally: Pick<ImportSummary, 'read' | 'unsuccessful' | 'from' | 'to'> = { read: 0, unsuccessful: 0 };
  let latest: UsageEntry | undefined;

  function onSkip(reason: string, place: string): void {
    if (!skips.has(reason)) skips.set(reason, { reason, rows: 0, first: place });
    skips.get(reason)!.rows++;
    options.onSkip?.(reason, place);
  }

  function count(entry: RunEntry | UsageEntry): void {
    const name = 'run' in entry ? entry.job : entry.workload;
    const time = timeOf(entry);
    counts.set(name, (counts.get(name) ?? 0) + 1);
    tally.read++;
    if ('run' in entry && !succeeded(entry.run)) tally.unsuccessful++;
    if (time === undefined) return;
    if ('sample' in entry && time >= (tally.to ?? time)) latest = entry;
    tally.from = Math.min(tally.from ?? time, time);
    tally.to = Math.max(tally.to ?? time, time);
  }

  async function* entries(): AsyncIterable<RunEntry | UsageEntry> {
    const { inSections, hint } = reader.source ?? {};
    for await (const batch of reader.kind.holds === 'runs'
      ? withTiesInOrder(reader.runs(onSkip))
      : withInstantsJoined(reader.usage(onSkip), inSections && Infinity)) {
      batch.forEach(count);
      if (!dryRun) for (const entry of batch) yield entry;
      onProgress?.({ entries: tally.read, fraction: reader.file.progress });
    }
    if (tally.read > 0) return;
    const reasons = [...skips.values()].map(({ reason, rows }) => `${rows} skipped: ${reason}`).join('; ');
    throw new ForerunError(
      'INVALID_FILE',
      `${reader.file.name} holds no ${reader.kind.holds}${reasons && ` (${reasons})`}${inSections ? `; ${hint}` : ''}`,
    );
  }

  try {
    const { added, known } = await store.appendAll(entries(), { signal });
    const notes = [...reader.notes];
    if (known > 0 && latest && !(await isStored(store, latest)))
      notes.push('The store has other values at some of these instants, and kept them (--workload).');
    const names = [...counts].map(([name, entries]) => ({ name, entries }));
    return { ...reader.kind, added, known, ...tally, names, skipped: [...skips.values()], notes };
  } finally {
    await reader.file.close();
  }
}

/** Checked without opening it: closing any descriptor on a SQLite file drops the process's locks on that file. */
export async function refuseOwnFile(store: TupleStore, path: string): Promise<void> {
  const [own, other] = await Promise.all([store.name, path].map((each) => stat(each).catch(() => undefined)));
  if (own && own.ino === other?.ino && own.dev === other.dev)
    throw new ForerunError('INVALID_ARGUMENT', `${path} is the store itself`);
}

async function isStored(store: TupleStore, { workload, sample }: UsageEntry): Promise<boolean> {
  const [stored] = await store.readSamples(workload, { since: sample.time });
  return SAMPLE_FIELDS.every((field) => sample[field] === undefined || sample[field] === stored?.[field]);
}
