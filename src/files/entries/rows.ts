// Passes over a table's rows.
import { attempt } from '../../core/errors.js';
import { ambiguous, FileProblem, LeftOut, listed } from '../problems.js';
import { type Amender, rowViewer } from '../sources/source.js';
import type { TableRow } from '../tables/table.js';
import type { TextFile } from '../text-file.js';
import { Unsettled } from '../values/style.js';
import { type Context, Picker, type RowReader } from './picker.js';

/** What differs between reading runs and reading usage. */
interface Pass<Draft, Entry> {
  field: 'job' | 'workload';
  /** Makes the reader for a header, or gives the reason why none of its rows is read. */
  compile: (picker: Picker) => RowReader<Draft> | string;
  amend?: Amender<Draft>;
  /** Gives the entry, or a reason to leave the row out. */
  accept: (name: string, draft: Draft) => Entry | string;
}

/** What came of a row: its job or workload with its draft or its fault, or the reason to leave it out. */
type Reading<Draft> = { name?: string; draft: Draft | FileProblem } | string;

const MOST_NAMES_SHOWN = 100;

/** A table's entries in the file's order. The user's name renames a file's only job, and selects among several. */
export async function* readRows<Draft, Entry extends object>(
  file: TextFile,
  context: Context,
  pass: Pass<Draft, Entry>,
  onSkip?: (reason: string, place: string) => void,
): AsyncIterable<Entry[]> {
  const { table, options, style } = context;
  const { field } = pass;
  const { stem } = file;
  const chosen = options[field] ?? options.job;

  /** Reads rows only for what they show, until that is enough. The reading proper will report their faults. */
  async function survey(isEnough: (names: Set<string>) => boolean): Promise<Set<string>> {
    const read = rowReader(context, pass);
    const names = new Set<string>();
    const before = style.survey;
    const { progress } = file;
    style.survey = 'under way';
    for await (const rows of table.rows()) {
      for (const row of rows) {
        const reading = read(row);
        const name = typeof reading === 'string' ? undefined : reading.name;
        if (name !== undefined && (names.size < MOST_NAMES_SHOWN || name === chosen)) names.add(name);
        style.glance(row.cells);
      }
      if (isEnough(names)) break;
    }
    style.survey = isEnough(names) ? before : 'done';
    file.progress = progress;
    return names;
  }

  const hasNames = table.format !== 'csv' || new Picker(table.header, context).all(field).length > 0;
  const names = chosen !== undefined && hasNames ? [...(await survey((found) => found.has(chosen)))] : [];
  const selects = names.includes(chosen!);
  if (!selects && names.length > 1)
    throw ambiguous(
      `it holds the ${field}s ${listed(names)}; give one of them to --${field}, or merge them with --column ${field}=`,
    ).at(file.name);

  function entryOf(reading: Reading<Draft>): Entry | string {
    if (typeof reading === 'string') return reading;
    const { name = chosen ?? stem, draft } = reading;
    if (selects && name !== chosen) return `another ${field}`;
    if (draft instanceof FileProblem) throw draft;
    return pass.accept(chosen ?? name, draft);
  }

  const read = rowReader(context, pass);
  const placeOf = ({ line }: TableRow): string =>
    line === 0 ? '' : `${table.format === 'json' ? 'record' : 'line'} ${line}`;
  for await (const rows of table.rows()) {
    options.signal?.throwIfAborted();
    const entries: Entry[] = [];
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index]!;
      try {
        const entry = entryOf(read(row));
        if (typeof entry === 'string') onSkip?.(entry, placeOf(row));
        else entries.push(entry);
      } catch (error) {
        if (error instanceof Unsettled) {
          await survey(() => error.seen.size > 0);
          index--;
        } else if (!(error instanceof FileProblem)) throw error;
        else if (error.code !== 'INVALID_FILE') throw error.at(file.name, placeOf(row));
        else if (!options.skipInvalid) throw error.at(file.name, placeOf(row), waysOut(error));
        else onSkip?.(error.column ? `a bad value in "${error.column}"` : 'a bad row', placeOf(row));
      }
    }
    yield entries;
  }
}

function waysOut({ field }: FileProblem): string {
  const other = field ? `, --column ${field}=NAME reads another column, and --column ${field}= none` : '';
  return `--skip-invalid leaves such rows out${other}`;
}

function rowReader<Draft>(context: Context, pass: Pass<Draft, object>): (row: TableRow) => Reading<Draft> {
  const readers = new WeakMap<readonly string[], [RowReader<Draft> | string, ReturnType<typeof rowViewer>]>();
  const amend = pass.amend?.(context);
  return (row) => {
    const { header, cells, parts, skip, fault } = row;
    if (skip !== undefined) return skip;
    if (header.length === 0 && fault !== undefined) return { draft: new FileProblem(fault) };
    try {
      if (!readers.has(header)) {
        const picker = new Picker(header, context);
        readers.set(header, [pass.compile(picker), rowViewer(picker)]);
      }
      const [reader, view] = readers.get(header)!;
      if (typeof reader === 'string') return reader;
      const reason = reader.skip(cells);
      if (fault !== undefined && !reason) throw new FileProblem(fault);
      const draft = reason || reader.read(cells, parts);
      if (typeof draft === 'string') return draft;
      const name = reader.name(cells);
      return amend?.(draft, view(row, name)) || { name, draft };
    } catch (error) {
      if (error instanceof LeftOut) return error.message;
      if (!(error instanceof FileProblem)) throw error;
      // It does no harm if it belongs to another job.
      const [reader] = readers.get(header) ?? [];
      const name = typeof reader === 'object' ? attempt(() => reader.name(cells)) : undefined;
      return { name, draft: fault === undefined ? error : new FileProblem(fault) };
    }
  };
}
