import { FileProblem, LeftOut } from '../problems.js';
import type { Cell, TableRow } from '../tables/table.js';
import { Unsettled } from '../values/convention.js';
import { type Context, type Getter, MISSING, Picker } from './picker.js';
import { type AmountField, amountGetter } from './run-details.js';

/** Reads the rows under one header. */
export interface RowReader<Draft> {
  /** The row's job or workload. */
  name: Getter<string>;
  /** Gives a reason to leave out a row, which need not be readable. */
  skip(cells: Cell[]): string | false;
  /** Gives the row's draft, or a reason to leave it out. */
  read(cells: Cell[], parts?: Cell[][]): Draft | string;
}

/** Makes the reader for a header, or gives the reason why none of its rows is read. */
export type Compiler<Draft> = (picker: Picker) => RowReader<Draft> | string;

/** A row as its source sees it. Columns are named by their keys, and what is missing or unreadable is undefined. */
export interface Row {
  /** Its job or workload. */
  name?: string;
  text(key: string): string | undefined;
  number(key: string): number | undefined;
  /** In seconds or bytes, from the field's own column unless `key` names another. */
  amount(field: AmountField, key?: string): number | undefined;
  parts: Row[];
}

/** Called for each pass over a file. What it gives corrects a row's draft, or gives a reason to leave the row out. */
export type Amender<Draft> = (context: Context) => (draft: Draft, row: Row) => string | false | void;

/** What one pass over a table does with its rows. */
export interface Pass<Draft, Entry> {
  compile: Compiler<Draft>;
  amend?: Amender<Draft>;
  /** Gives a reason to leave out every row of this job or workload. */
  exclude?(name: string | undefined): string | false;
  rename?(name: string | undefined): string;
  /** Gives the entry, or a reason to leave the row out. */
  accept(name: string, draft: Draft): Entry | string;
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
  const readers = new WeakMap<readonly string[], [RowReader<Draft> | string, ReturnType<typeof rowViewer>]>();
  const amend = pass.amend?.(context);
  return ({ header, cells, parts, skip, fault }) => {
    if (skip !== undefined) return skip;
    if (header.length === 0 && fault !== undefined) throw new FileProblem(fault);
    if (!readers.has(header)) {
      const picker = new Picker(header, context);
      readers.set(header, [pass.compile(picker), rowViewer(picker)]);
    }
    const [reader, view] = readers.get(header)!;
    if (typeof reader === 'string') return reader;
    try {
      const reason = fault === undefined ? reader.skip(cells) : unlessUnreadable(() => reader.skip(cells));
      if (fault !== undefined && !reason) throw new FileProblem(fault);
      const draft = reason || reader.read(cells, parts);
      if (typeof draft === 'string') return draft;
      const name = reader.name(cells);
      return (
        amend?.(draft, view(cells, parts, name)) ||
        pass.exclude?.(name) ||
        pass.accept(pass.rename?.(name) ?? '', draft)
      );
    } catch (error) {
      if (error instanceof LeftOut) return error.message;
      const reason =
        error instanceof FileProblem && unlessUnreadable(() => pass.exclude?.(reader.name(cells)));
      if (reason) return reason;
      throw error;
    }
  };
}

function rowViewer(picker: Picker): (cells: Cell[], parts?: Cell[][], name?: string) => Row {
  const indexes = new Map(picker.columns.map(({ key, index }) => [key, index]));
  const amounts: Record<string, Record<string, Getter<number>>> = {};
  return function view(cells: Cell[], parts: Cell[][] = [], name?: string): Row {
    const text = (key: string): string | undefined => {
      const cell = indexes.has(key) ? String(cells[indexes.get(key)!] ?? '').trim() : '';
      return cell === '' || MISSING.test(cell) ? undefined : cell;
    };
    const number = (key: string): number | undefined => {
      const cell = text(key);
      const value = cell === undefined ? NaN : parseFloat(cell.replace(',', '.').replace('−', '-'));
      return Number.isFinite(value) ? value : undefined;
    };
    const amount: Row['amount'] = (field, key = '') =>
      ((amounts[field] ??= {})[key] ??= amountGetter(
        picker,
        field,
        key ? picker.labelled(key) : picker.all(field)[0],
      ))(cells);
    return { name, text, number, amount, parts: parts.map((part) => view(part)) };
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
  const read = rowReader(quiet, { compile, accept: () => '' });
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
