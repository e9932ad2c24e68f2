import { keyOf } from '../columns.js';
import { FileProblem } from '../problems.js';
import { type TextFile, withoutEnd } from '../text-file.js';

export type Batches<Item> = AsyncIterable<Item[]> | Iterable<Item[]>;
export type Cell = string | number | undefined;

export interface TableRow {
  /** The line on which it starts, or in a JSON document its number. */
  line: number;
  /** Rows with the same columns share one array. */
  header: readonly string[];
  cells: Cell[];
  /** Further rows that belong to it: a job's steps, or the other disks of a host. */
  parts?: TableRow[];
  /** Why the row is left out, when the reader can already tell. */
  skip?: string;
  /** What is wrong with it. */
  fault?: string;
}

/** A file of any format, as rows under a header. */
export interface Table {
  format: 'csv' | 'json' | 'jsonl';
  /** The columns that tell what the file holds. */
  header: readonly string[];
  headerLine?: number;
  delimiter?: string;
  /** Its records stood in a list inside an object. */
  isWrapped?: boolean;
  /** From the top, in batches, each time it is called. */
  rows(): Batches<TableRow>;
}

/** Gives what a line holds, if anything. It may remember the lines before. */
export type LineParser = (text: string) => Partial<TableRow> | Partial<TableRow>[] | undefined;

/** The cell of a JSON value that is too deep to be one. */
export const NESTED = '(nested)';
export const SINCE_BOOT = 'the averages since boot';
export const MOST_COLUMNS = 2000;
const LEADING_TIME = /^\s*\[?(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.:+Z-]*)\]?[\s,;]+/;
const KEYS = new WeakMap<readonly string[], string[]>();

/** A row's text in the first of these columns that it has, by their keys. */
export function textOf(row: TableRow | undefined, ...keys: string[]): string | undefined {
  if (!row) return undefined;
  const own = KEYS.get(row.header) ?? KEYS.set(row.header, row.header.map(keyOf)).get(row.header)!;
  const key = keys.find((each) => own.includes(each));
  return key && String(row.cells[own.indexOf(key)] ?? '').trim();
}

/** Puts what `step` gives in place of each item. It may hold items back, which `end` then gives. */
export async function* flatMapped<In, Out>(
  batches: Batches<In>,
  step: (item: In) => Out | Out[],
  end = (): Out[] => [],
): AsyncIterable<Out[]> {
  for await (const batch of batches) yield batch.flatMap(step);
  yield end();
}

/** At least `count` rows, or all if there are fewer. */
export async function firstRows(batches: Batches<TableRow>, count: number): Promise<TableRow[]> {
  const rows: TableRow[] = [];
  for await (const batch of batches) if (rows.push(...batch.slice(0, count)) >= count) break;
  return rows;
}

/** The rows that `parse` finds in a file's lines, under the `usual` header unless they have their own. */
export async function* lineRows(
  file: TextFile,
  parse: LineParser,
  usual: string[] = [],
): AsyncIterable<TableRow[]> {
  for await (const { first, lines } of file.blocks()) {
    const rows: TableRow[] = [];
    for (const [index, text] of lines.entries())
      try {
        const found = (/[^\s,;]/.test(text) && parse(withoutEnd(text))) || [];
        for (const { header = usual, cells = [], skip, fault } of Array.isArray(found) ? found : [found])
          rows.push({ line: first + index, header, cells, skip, fault });
      } catch (error) {
        throw error instanceof FileProblem ? error.at(file.name, `line ${first + index}`) : error;
      }
    yield rows;
  }
}

/** Takes off the time that a logging script has put before a line. */
export function withoutLeadingTime(line: string): { time?: string; text: string } {
  const [prefix = '', time] = LEADING_TIME.exec(line) ?? [];
  return { time, text: line.slice(prefix.length).trim() };
}
