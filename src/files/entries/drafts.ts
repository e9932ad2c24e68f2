import { FileProblem, LeftOut } from '../problems.js';
import type { Cell, TableRow } from '../tables/table.js';
import { Unsettled } from '../values/convention.js';
import { type Context, type Getter, Picker } from './picker.js';

/** Reads the rows under one header. */
export interface RowReader<Draft> {
  /** The row's job or workload. */
  name: Getter<string>;
  /** Gives the row's draft, or a reason to leave it out. */
  read(cells: Cell[], parts?: Cell[][]): Draft | string;
  /** Asked about a row that cannot be read: each may give a reason why it would have been left out anyway. */
  skipTests: ((cells: Cell[]) => string | false)[];
}

/** Makes the reader for a header, or gives the reason why none of its rows is read. */
export type Compiler<Draft> = (picker: Picker) => RowReader<Draft> | string;

/** What one pass over a table does with its rows. */
export interface Pass<Draft, Entry> {
  compile: Compiler<Draft>;
  /** Gives the entry, or a reason to leave the row out. */
  accept(draft: Draft, name: string | undefined): Entry | string;
  /** Gives a reason to leave out every row of this job or workload. */
  exclude?(name: string | undefined): string | false;
}

/** Goes over a table. A value that can be read in two ways makes it look through the file for one that cannot. */
export async function* readRows<Draft, Entry extends object>(
  path: string,
  context: Context,
  pass: Pass<Draft, Entry>,
): AsyncIterable<Entry[]> {
  const { table, options } = context;
  const entryOf = rowReader(context, pass);
  for await (const rows of table.rows()) {
    options.signal?.throwIfAborted();
    const entries: Entry[] = [];
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index]!;
      const place = (): string => (row.line === 0 ? '' : `${table.place} ${row.line}`);
      try {
        const entry = entryOf(row);
        if (typeof entry === 'string') options.onSkip?.(entry, place());
        else entries.push(entry);
      } catch (error) {
        if (error instanceof Unsettled) {
          await search(context, pass.compile, error);
          index--;
        } else if (!(error instanceof FileProblem)) throw error;
        else if (error.code !== 'INVALID_FILE') throw error.at(path, place());
        else if (!options.skipInvalid) throw error.at(path, place(), waysOut(error));
        else options.onSkip?.(error.column ? `a bad value in "${error.column}"` : 'a bad row', place());
      }
    }
    yield entries;
  }
}

function waysOut({ field }: FileProblem): string {
  const other = field ? `, --column ${field}=NAME reads another column, and --column ${field}= none` : '';
  return `--skip-invalid leaves such rows out${other}`;
}

function rowReader<Draft, Entry>(
  context: Context,
  pass: Pass<Draft, Entry>,
): (row: TableRow) => Entry | string {
  const readers = new WeakMap<readonly string[], RowReader<Draft> | string>();
  return ({ header, cells, parts, skip, fault }) => {
    if (skip !== undefined) return skip;
    if (header.length === 0 && fault !== undefined) throw new FileProblem(fault);
    if (!readers.has(header)) readers.set(header, pass.compile(new Picker(header, context)));
    const reader = readers.get(header)!;
    if (typeof reader === 'string') return reader;
    try {
      if (fault !== undefined) throw new FileProblem(fault);
      const draft = reader.read(cells, parts);
      if (typeof draft === 'string') return draft;
      const name = reader.name(cells);
      return pass.exclude?.(name) || pass.accept(draft, name);
    } catch (error) {
      if (error instanceof LeftOut) return error.message;
      if (!(error instanceof FileProblem)) throw error;
      for (const skipTest of [...reader.skipTests, () => pass.exclude?.(reader.name(cells))]) {
        const reason = unlessUnreadable(() => skipTest(cells));
        if (reason) return reason;
      }
      throw error;
    }
  };
}

function unlessUnreadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof FileProblem) return undefined;
    throw error;
  }
}

/** Reads rows only for what they show of the file's conventions. The reading proper will report their faults. */
async function search<Draft>(context: Context, compile: Compiler<Draft>, wanted: Unsettled): Promise<void> {
  const { decimal, order, origin } = context.style;
  const quiet = { ...context, style: { ...context.style, note: () => undefined } };
  const read = rowReader(quiet, { compile, accept: (draft) => draft });
  for (const convention of [decimal, order, origin]) convention.searching = true;
  try {
    for await (const rows of context.table.rows()) {
      for (const row of rows) {
        unlessUnreadable(() => read(row));
        decimal.glance(row.cells);
      }
      if (wanted.isSettled()) return;
    }
    for (const convention of [decimal, order, origin]) convention.searched = true;
  } finally {
    for (const convention of [decimal, order, origin]) convention.searching = false;
  }
}
