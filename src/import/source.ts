import { SAMPLE_FIELDS } from '../core/sample.js';
import { type Compiler, readRows } from './entries/drafts.js';
import { exportedRowReader, isExport } from './entries/exported-rows.js';
import { runIdentifier, sampleChecker } from './entries/identity.js';
import { type Context, Picker } from './entries/picker.js';
import { holdsRuns, type RunDraft, runRowReader } from './entries/run-rows.js';
import { holdsUsage, type SampleDraft, usageRowReader } from './entries/usage-rows.js';
import { checkReadOptions, type ReadOptions } from './options.js';
import { ambiguous, listed, Problem } from './problems.js';
import { openTable } from './tables/open.js';
import { TextFile } from './text-file.js';
import type { FileKind, RunEntry, UsageEntry } from './types.js';
import { Convention } from './values/convention.js';
import type { InstantStyle } from './values/instant.js';
import { zoneNamed } from './values/zone.js';

type Holds = FileKind['holds'];

const compileRuns: Compiler<RunDraft> = (picker) => {
  if (!holdsRuns(picker)) return () => 'no run time';
  return isExport(picker) ? exportedRowReader(picker) : runRowReader(picker);
};
const compileUsage: Compiler<SampleDraft> = (picker) =>
  holdsUsage(picker) ? usageRowReader(picker) : () => 'no value';

/** An open file whose format and columns are known. Its entries come in the file's order, in batches. */
export class Source {
  private constructor(
    readonly file: TextFile,
    readonly kind: FileKind,
    private readonly context: Context,
  ) {}

  static async open(path: string, given: ReadOptions, wanted?: Holds): Promise<Source> {
    checkReadOptions(given);
    given.signal?.throwIfAborted();
    const notes = new Set<string>();
    const onNote = (note: string): void => {
      if (notes.size < notes.add(note).size) given.onNote?.(note);
    };
    const options = { ...given, onNote };
    const file = await TextFile.open(path, options);
    let context: Context | undefined;
    try {
      const style = styleOf(options, onNote);
      const table = await openTable(file, options, style);
      if (table.delimiter === ';' && table.format === 'csv') style.usualMark = undefined;
      context = { table, options, style };
      return new Source(file, { format: table.format, holds: examine(context, wanted) }, context);
    } catch (error) {
      await file.close();
      throw error instanceof Problem ? error.at(file.name, context?.table.headerPlace) : error;
    }
  }

  /** `silent` is for a further pass, whose skipped rows have been told of already. */
  async *runs(silent = false): AsyncIterable<RunEntry[]> {
    const nameOf = await this.#naming('job', compileRuns);
    const identify = runIdentifier();
    yield* readRows(this.file.name, silent ? this.#silent() : this.context, compileRuns, (draft) => {
      const job = nameOf(draft.name);
      return job === undefined ? 'another job' : (identify(job, draft) ?? { job, run: draft.run });
    });
  }

  async *usage(silent = false): AsyncIterable<UsageEntry[]> {
    const nameOf = await this.#naming('workload', compileUsage);
    const check = sampleChecker();
    yield* readRows(
      this.file.name,
      silent ? this.#silent() : this.context,
      compileUsage,
      ({ name, sample }) => {
        const workload = nameOf(name);
        return workload === undefined
          ? 'another workload'
          : (check(workload, sample) ?? { workload, sample });
      },
    );
  }

  #silent(): Context {
    return { ...this.context, options: { ...this.context.options, onSkip: undefined } };
  }

  /** The user's name renames a file's only job and selects among several: it never merges them unasked. */
  async #naming<Draft extends { name?: string }>(
    field: 'job' | 'workload',
    compile: Compiler<Draft>,
  ): Promise<(name: string | undefined) => string | undefined> {
    const { options, table } = this.context;
    const chosen = options[field] ?? (field === 'workload' ? options.job : undefined);
    if (chosen === undefined) {
      const { stem } = this.file;
      return (name) => name ?? stem;
    }
    if (table.format === 'csv' && !new Picker(table.header, this.context).pick(field)) return () => chosen;
    const names = new Set<string>();
    for await (const drafts of readRows(this.file.name, this.#silent(), compile, (draft) => draft)) {
      for (const { name } of drafts)
        if (name !== undefined && (names.size < 100 || name === chosen)) names.add(name);
      if (names.has(chosen)) return (name) => ((name ?? chosen) === chosen ? chosen : undefined);
    }
    if (names.size <= 1) return () => chosen;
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
  return {
    decimal: new Convention('--decimal', options.decimal),
    usualMark: '.',
    order: new Convention('--date-order', options.dateOrder),
    zone: options.timeZone === undefined ? utc : zoneNamed(options.timeZone)!,
    zoneGiven: options.timeZone !== undefined,
    start: options.start ?? 0,
    note,
  };
}

/** Tells runs from usage by the header, checks that it can be read, and notes the columns that will not be. */
function examine(context: Context, wanted?: Holds): Holds {
  const { table, options, style } = context;
  const picker = new Picker(table.header, context);
  if (table.header.length === 0) throw new Problem('it holds no records');
  picker.checkMapping();
  const mapsUsage = SAMPLE_FIELDS.some((field) => options.columns?.[field]);
  const runs = holdsRuns(picker);
  const prefersUsage = wanted === 'usage' || mapsUsage || options.workload !== undefined || !runs;
  const usage = prefersUsage && (table.format === 'sadf' || holdsUsage(picker));
  const holds = usage && !(wanted === 'runs' && runs) ? 'usage' : runs ? 'runs' : undefined;
  if (holds === undefined) {
    if (
      picker.columns.filter(({ label }) => /^[\s\d.,:+-]+$/.test(label)).length * 2 >=
      picker.columns.length
    )
      throw ambiguous('there is no header; name the columns with --header, as in --header time,seconds');
    const hint = table.format === 'sacct' ? 'add Elapsed and Start to the --format of sacct, or ' : '';
    throw ambiguous(
      `none of ${picker.labels()} is known as a run time or as use; ${hint}name one with --column seconds=NAME, or with --column cpu=NAME, io=NAME or memory=NAME`,
    );
  }
  if (wanted !== undefined && holds !== wanted) throw new Problem(`it holds ${holds}, not ${wanted}`);
  (holds === 'runs' ? compileRuns : compileUsage)(picker);
  const unused = picker.unused();
  if (unused.length > 0 && ['csv', 'json', 'jsonl'].includes(table.format))
    style.note(`Not read: ${listed(unused)} (--column${holds === 'runs' ? ', --signal' : ''}).`);
  return holds;
}
