import { type Context, type Dialect, type Getter, MISSING, type Picker } from '../entries/picker.js';
import { type AmountField, amountGetter } from '../entries/run-details.js';
import type { RunDraft } from '../entries/run-rows.js';
import type { UsageDraft } from '../entries/usage-rows.js';
import type { ReadOptions } from '../options.js';
import type { JsonObject } from '../tables/json.js';
import type { Series } from '../tables/series.js';
import { type LineParser, type Table, type TableRow, textOf } from '../tables/table.js';
import type { Style } from '../values/style.js';

/**
 * The export of a known program: how to know it, by one of the first four fields, and how to read it. What a source
 * leaves unsaid is read as in any other file.
 */
export interface Source extends Dialect {
  /**
   * Any one of these identifies it: keys of columns that are all there, where `a|b` is either, `=a` is
   * a name without separators and `{}` asks for JSON.
   */
  signs?: string[];
  /** Gives a header and a fresh parser if a file with these first lines is the program's own text. */
  fromText?: (head: Head) => OwnText | undefined;
  /** Gives the series of use if this whole JSON document is the program's. */
  series?: (document: unknown, style: Style) => Series[] | undefined;
  /** Gives a record for each run if this JSON object is the program's. Their fields are read as columns. */
  records?: (object: JsonObject) => JsonObject[] | undefined;
  /** The lists in which it wraps its records, each with the fields that a record takes from its wrapper. */
  lists?: Record<string, Record<string, string[]>>;
  /** Joins the rows that belong together, and marks those to leave out. */
  regroup?: (table: Table) => Table;
  amendRuns?: Amender<RunDraft>;
  amendUsage?: Amender<UsageDraft>;
  /** It holds usage, in a section for each resource, so the rows of one instant stand far apart. */
  inSections?: true;
  /** Matches one of the first lines of another output of the program, which cannot be read. */
  otherOutput?: RegExp;
  /** What to do about such a file, or about an export that lacks what we need. */
  hint?: string;
}

export interface Head {
  name: string;
  lines: string[];
  options: ReadOptions;
}

export interface OwnText {
  header: string[];
  parse: LineParser;
}

/** Called for each pass over a file. What it gives corrects a row's draft, or gives a reason to leave the row out. */
export type Amender<Draft> = (context: Context) => (draft: Draft, row: Row) => string | false | void;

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

export function rowViewer(picker: Picker): (row: TableRow, name?: string) => Row {
  const amounts: Record<string, Getter<number>> = {};
  return function view(row: TableRow, name?: string): Row {
    const text: Row['text'] = (key) => textOf(row, key)?.replace(MISSING, '') || undefined;
    const number: Row['number'] = (key) => {
      const value = parseFloat(text(key)?.replace(',', '.').replace('−', '-') ?? '');
      return Number.isFinite(value) ? value : undefined;
    };
    const amount: Row['amount'] = (field, key) =>
      (amounts[`${field} ${key}`] ??= amountGetter(picker, field, key))(row.cells);
    return { name, text, number, amount, parts: row.parts?.map((part) => view(part)) ?? [] };
  };
}
