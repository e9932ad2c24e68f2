import { type Sample, SAMPLE_FIELDS } from '../core/sample.js';
import { keyOf } from './columns.js';
import { type Compiler, type Pass, readRows } from './entries/drafts.js';
import { exportedRowReader, isExport } from './entries/exported-rows.js';
import { runIdentifier, sampleChecker } from './entries/identity.js';
import { type Context, Picker } from './entries/picker.js';
import { holdsRuns, type RunDraft, runRowReader } from './entries/run-rows.js';
import { holdsUsage, usageRowReader } from './entries/usage-rows.js';
import { type KnownSource, sourceWith } from './known-sources.js';
import { checkReadOptions, type ReadOptions } from './options.js';
import { ambiguous, listed, FileProblem } from './problems.js';
import { withDisksJoined } from './tables/disks.js';
import { openTable } from './tables/open.js';
import { withSteps } from './tables/slurm-steps.js';
import type { Table } from './tables/table.js';
import { TextFile } from './text-file.js';
import type { FileKind, RunEntry, UsageEntry } from './types.js';
import { Convention } from './values/convention.js';
import { DecimalMark } from './values/decimal-mark.js';
import type { InstantStyle } from './values/instant.js';
import { zoneNamed } from './values/zone.js';

const MOST_NAMES_SHOWN = 100;

type Holds = FileKind['holds'];

const compileRuns: Compiler<RunDraft> = (picker) => {
  if (!holdsRuns(picker)) return 'no run time';
  return isExport(picker) ? exportedRowReader(picker) : runRowReader(picker);
};
const compileUsage: Compiler<Sample> = (picker) => (holdsUsage(picker) ? usageRowReader(picker) : 'no value');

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
      const opened = await openTable(file, options, style);
      const source = sourceOf(opened);
      const table =
        source?.format === 'sacct'
          ? withSteps(opened)
          : source?.format === 'sadf'
            ? withDisksJoined(opened)
            : opened;
      if (table.delimiter === ';' && source?.format !== 'sadf') style.decimal.usual = undefined;
      context = { table, source, options, style };
      const format = isGeneric(table) ? (source?.format ?? table.format) : table.format;
      return new Source(file, { format, holds: examine(context, wanted) }, context);
    } catch (error) {
      await file.close();
      throw error instanceof FileProblem ? error.at(file.name, context?.table.headerPlace) : error;
    }
  }

  /** How to make an export of this kind that can be read. */
  get hint(): string | undefined {
    return this.context.source?.format === 'sadf' ? this.context.source.hint : undefined;
  }

  /** `silent` is for a further pass, whose skipped rows have been told of already. */
  async *runs(silent = false): AsyncIterable<RunEntry[]> {
    const identify = runIdentifier();
    yield* this.#read(
      'job',
      compileRuns,
      silent,
      (job, draft) => identify(job, draft) ?? { job, run: draft.run },
    );
  }

  async *usage(silent = false): AsyncIterable<UsageEntry[]> {
    const check = sampleChecker();
    yield* this.#read(
      'workload',
      compileUsage,
      silent,
      (workload, sample) => check(workload, sample) ?? { workload, sample },
    );
  }

  /** The user's name renames a file's only job and selects among several: it never merges them unasked. */
  async *#read<Draft, Entry extends object>(
    field: 'job' | 'workload',
    compile: Compiler<Draft>,
    silent: boolean,
    entryOf: (name: string, draft: Draft) => Entry | string,
  ): AsyncIterable<Entry[]> {
    const { options } = this.context;
    const quiet = { ...this.context, options: { ...options, onSkip: undefined } };
    const chosen = options[field] ?? (field === 'workload' ? options.job : undefined);
    const selects = chosen !== undefined && (await this.#holds(field, chosen, compile, quiet));
    const { stem } = this.file;
    yield* readRows(this.file.name, silent ? quiet : this.context, {
      compile,
      exclude: (name) => selects && (name ?? chosen) !== chosen && `another ${field}`,
      accept: (draft, name) => entryOf(chosen ?? name ?? stem, draft),
    });
  }

  /** Whether the file has rows of the `chosen` name. If not, it may have one other name at most. */
  async #holds<Draft>(
    field: 'job' | 'workload',
    chosen: string,
    compile: Compiler<Draft>,
    context: Context,
  ): Promise<boolean> {
    const { table } = context;
    if (table.format === 'csv' && !new Picker(table.header, context).pick(field)) return false;
    const names = new Set<string>();
    const exclude = (name?: string): string => {
      if (name !== undefined && (names.size < MOST_NAMES_SHOWN || name === chosen)) names.add(name);
      return 'only its name is wanted';
    };
    const pass: Pass<Draft, object> = { compile, exclude, accept: () => ({}) };
    for await (const batch of readRows(this.file.name, context, pass))
      if (batch && names.has(chosen)) return true;
    if (names.size <= 1) return false;
    throw ambiguous(
      `it holds the ${field}s ${listed([...names])}; give one of them to --${field}, or merge them with --column ${field}=`,
    ).at(this.file.name);
  }
}

function isGeneric({ format }: Table): boolean {
  return ['csv', 'json', 'jsonl'].includes(format);
}

function sourceOf(table: Table): KnownSource | undefined {
  if (!isGeneric(table) && table.format !== 'sar') return undefined;
  // `job_id` is anybody's; Slurm's names have no separators.
  const hasSlurmId = table.header.some((label) => /^jobid(raw)?$/i.test(label.trim()));
  const keys = table.header.map(keyOf);
  const isSlurm =
    hasSlurmId && keys.some((key) => ['elapsed', 'elapsedraw', 'state', 'alloccpus'].includes(key));
  return sourceWith(isSlurm ? ['jobid', 'jobname', 'elapsed', 'state'] : keys, table.delimiter === undefined);
}

function styleOf(options: ReadOptions, note: (text: string) => void): InstantStyle {
  const utc = (clockMs: number): number => {
    note('Times without a zone were read as UTC (--time-zone).');
    return clockMs;
  };
  return {
    decimal: new DecimalMark(options.decimal),
    origin: new Convention('--start'),
    order: new Convention('--date-order', options.dateOrder),
    zone: options.timeZone === undefined ? utc : zoneNamed(options.timeZone)!,
    zoneGiven: options.timeZone !== undefined,
    start: options.start ?? 0,
    note,
  };
}

/** Tells runs from usage by the header, checks that it can be read, and notes the columns that will not be. */
function examine(context: Context, wanted?: Holds): Holds {
  const { table, source, options, style } = context;
  const picker = new Picker(table.header, context);
  if (table.header.length === 0) throw new FileProblem('it holds no records');
  picker.checkMapping();
  const mapsUsage = SAMPLE_FIELDS.some((field) => options.columns?.[field]);
  const runs = holdsRuns(picker);
  const prefersUsage = wanted === 'usage' || mapsUsage || options.workload !== undefined || !runs;
  const usage = prefersUsage && (source?.format === 'sadf' || holdsUsage(picker));
  const holds = usage && !(wanted === 'runs' && runs) ? 'usage' : runs ? 'runs' : undefined;
  if (holds === undefined) {
    if (source?.hint) throw ambiguous(`it has no run times; ${source.hint}`);
    const count = picker.columns.length;
    if (table.delimiter && picker.columns.some(({ label }) => /^\s*[+-]?\d/.test(label)))
      throw ambiguous(
        `there is no header; name its ${count} columns with --header, as in --header time,seconds or --header JobID,JobName,State,Start,Elapsed; if this is the header, use --column seconds=NAME`,
      );
    throw ambiguous(
      `none of ${picker.labels()} is known as a run time or as use; name one with --column seconds=NAME (or a start and an end with time=NAME and end=NAME), or with --column cpu=NAME, io=NAME or memory=NAME`,
    );
  }
  if (wanted !== undefined && holds !== wanted) throw new FileProblem(`it holds ${holds}, not ${wanted}`);
  (holds === 'runs' ? compileRuns : compileUsage)(picker);
  const unused = picker.unused();
  if (unused.length > 0 && isGeneric(table) && !source)
    style.note(`Not read: ${listed(unused)} (--column${holds === 'runs' ? ', --signal, --label' : ''}).`);
  return holds;
}
