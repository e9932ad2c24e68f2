import { Problem } from '../problems.js';
import type { Row } from '../tables/table.js';
import { type Convention, Unsettled } from '../values/convention.js';
import { type Context, Picker } from './picker.js';
import type { RowReader } from './run-rows.js';

/** Makes the reader for the rows under one header. */
export type Compiler<Draft> = (picker: Picker) => RowReader<Draft>;

/**
 * Goes over a table and hands each row's draft to `accept`, which gives the entry or a reason to leave it out.
 * A value that can be read in two ways makes it look through the file for one that cannot.
 */
export async function* readRows<Draft, Entry extends object>(
  path: string,
  context: Context,
  compile: Compiler<Draft>,
  accept: (draft: Draft) => Entry | string,
): AsyncIterable<Entry[]> {
  const { table, options } = context;
  const draftOf = rowReader(context, compile);
  for await (const rows of table.rows()) {
    options.signal?.throwIfAborted();
    const entries: Entry[] = [];
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index]!;
      const place = (): string => (row.line === 0 ? '' : `${table.place} ${row.line}`);
      try {
        const draft = draftOf(row);
        const entry = typeof draft === 'string' ? draft : accept(draft);
        if (typeof entry === 'string') options.onSkip?.(entry, place());
        else entries.push(entry);
      } catch (error) {
        if (error instanceof Unsettled) {
          await search(context, compile, error.convention);
          index--;
        } else if (!(error instanceof Problem)) throw error;
        else if (error.code !== 'INVALID_FILE' || !options.skipInvalid) throw error.at(path, place());
        else options.onSkip?.(error.column ? `a bad value in "${error.column}"` : 'a bad row', place());
      }
    }
    yield entries;
  }
}

function rowReader<Draft>(context: Context, compile: Compiler<Draft>): (row: Row) => Draft | string {
  const readers = new WeakMap<readonly string[], RowReader<Draft>>();
  return ({ header, cells, skip, fault }) => {
    if (fault !== undefined) throw new Problem(fault);
    if (skip !== undefined) return skip;
    if (!readers.has(header)) readers.set(header, compile(new Picker(header, context)));
    return readers.get(header)!(cells);
  };
}

async function search<Draft>(
  context: Context,
  compile: Compiler<Draft>,
  wanted: Convention<string>,
): Promise<void> {
  const conventions = [context.style.decimal, context.style.order];
  const draftOf = rowReader({ ...context, style: { ...context.style, note: () => undefined } }, compile);
  for (const convention of conventions) convention.searching = true;
  for await (const rows of context.table.rows()) {
    for (const row of rows) {
      try {
        draftOf(row);
      } catch (error) {
        // The reading proper will come to this row and report it.
        if (!(error instanceof Problem)) throw error;
      }
    }
    if (wanted.settled) break;
  }
  for (const convention of conventions) convention.searching = false;
  wanted.searched = true;
}
