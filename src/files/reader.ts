import { readRows, type Pass } from './entries/drafts.js';
import { compileRuns, compileUsage, examine } from './entries/examine.js';
import { runIdentifier, sampleChecker } from './entries/identity.js';
import { type Context, Picker } from './entries/picker.js';
import type { FileKind, ReadOptions, RunEntry, UsageEntry } from './options.js';
import { ambiguous, listed, FileProblem } from './problems.js';
import type { Source } from './sources/source.js';
import { openTable } from './tables/open.js';
import { TextFile } from './text-file.js';
import { Convention } from './values/convention.js';
import { DecimalMark } from './values/number.js';
import type { InstantStyle } from './values/instant.js';
import { zoneNamed } from './values/date.js';

const MOST_NAMES_SHOWN = 100;

/** An open file whose format and columns are known. Its entries come in the file's order, in batches. */
export class Reader {
  private constructor(
    readonly file: TextFile,
    readonly kind: FileKind,
    readonly context: Context & { source?: Source },
  ) {}

  static async open(path: string, given: ReadOptions, wanted?: FileKind['holds']): Promise<Reader> {
    given.signal?.throwIfAborted();
    const notes = new Set<string>();
    const onNote = (note: string): void => {
      if (notes.size < notes.add(note).size) given.onNote?.(note);
    };
    const options = { ...given, onNote };
    const file = await TextFile.open(path, options);
    let context: Reader['context'] | undefined;
    try {
      const style = styleOf(options, onNote);
      context = { ...(await openTable(file, options, style)), options, style };
      if (context.table.delimiter === ';') style.decimal.usual = undefined;
      const format = context.source?.format ?? context.table.format!;
      return new Reader(file, { format, holds: await examine(context, wanted) }, context);
    } catch (error) {
      await file.close();
      throw error instanceof FileProblem ? error.at(file.name, context?.table.headerPlace) : error;
    }
  }

  /** `silent` is for a further pass, whose skipped rows have been told of already. */
  runs(silent = false): AsyncIterable<RunEntry[]> {
    const amend = this.context.source?.amendRuns;
    return this.#read('job', silent, { compile: compileRuns, amend, accept: runIdentifier() });
  }

  usage(silent = false): AsyncIterable<UsageEntry[]> {
    const [amend, accept] = [this.context.source?.amendUsage, sampleChecker(this.context.style.repeated)];
    return this.#read('workload', silent, { compile: compileUsage, amend, accept });
  }

  /** The user's name renames a file's only job and selects among several: it never merges them unasked. */
  async *#read<Draft, Entry extends object>(
    field: 'job' | 'workload',
    silent: boolean,
    pass: Pass<Draft, Entry>,
  ): AsyncIterable<Entry[]> {
    const { options } = this.context;
    const quiet = { ...this.context, options: { ...options, onSkip: undefined } };
    const chosen = options[field] ?? (field === 'workload' ? options.job : undefined);
    const selects = chosen !== undefined && (await this.#holds(field, chosen, pass, quiet));
    const { stem } = this.file;
    yield* readRows(this.file.name, silent ? quiet : this.context, {
      ...pass,
      exclude: (name) => selects && (name ?? chosen) !== chosen && `another ${field}`,
      rename: (name) => chosen ?? name ?? stem,
    });
  }

  /** Whether the file has rows of the `chosen` name. If not, it may have one other name at most. */
  async #holds<Draft>(
    field: 'job' | 'workload',
    chosen: string,
    pass: Pass<Draft, object>,
    context: Context,
  ): Promise<boolean> {
    const { table } = context;
    if (table.format === 'csv' && !new Picker(table.header, context).pick(field)) return false;
    const names = new Set<string>();
    const exclude = (name?: string): string => {
      if (name !== undefined && (names.size < MOST_NAMES_SHOWN || name === chosen)) names.add(name);
      return 'only its name is wanted';
    };
    for await (const batch of readRows(this.file.name, context, { ...pass, exclude }))
      if (batch && names.has(chosen)) return true;
    if (names.size <= 1) return false;
    throw ambiguous(
      `it holds the ${field}s ${listed([...names])}; give one of them to --${field}, or merge them with --column ${field}=`,
    ).at(this.file.name);
  }
}

function styleOf(options: ReadOptions, note: (text: string) => void): InstantStyle {
  const utc = (clockMs: number): number => {
    note('Times without a zone were read as UTC (--time-zone).');
    return clockMs;
  };
  const repeated = new Map<number, number>();
  return {
    decimal: new DecimalMark(options.decimal),
    origin: new Convention('--start'),
    order: new Convention('--date-order', options.dateOrder),
    zone: options.timeZone === undefined ? utc : zoneNamed(options.timeZone, repeated)!,
    zoneGiven: options.timeZone !== undefined,
    repeated,
    start: options.start ?? 0,
    note,
  };
}
