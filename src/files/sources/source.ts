import type { Amender } from '../entries/drafts.js';
import type { Dialect } from '../entries/picker.js';
import type { RunDraft } from '../entries/run-rows.js';
import type { UsageDraft } from '../entries/usage-rows.js';
import type { ReadOptions } from '../options.js';
import type { JsonObject } from '../tables/json.js';
import type { Table } from '../tables/table.js';
import type { TextFile } from '../text-file.js';
import type { InstantStyle } from '../values/instant.js';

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
  /** Gives a table if these first lines are the program's own text. */
  fromText?: (file: TextFile, lines: string[], options: ReadOptions) => Table | undefined;
  /** Gives a table if this whole JSON document is the program's. */
  fromDocument?: (document: unknown, options: ReadOptions, style: InstantStyle) => Table | undefined;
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
