export type Cell = string | number | undefined;

export interface TableRow {
  /** The line on which it starts, or in a JSON document its number. */
  line: number;
  /** Rows with the same columns share one array. */
  header: readonly string[];
  cells: Cell[];
  /** Further rows that belong to it: a job's steps, or the other disks of a host. */
  parts?: Cell[][];
  /** Why the row is left out, when the reader can already tell. */
  skip?: string;
  /** What is wrong with it. */
  fault?: string;
}

/** A file of any format, as rows under a header. */
export interface Table {
  /** For a file of no known source. */
  format?: 'csv' | 'json' | 'jsonl';
  /** The columns that tell what the file holds. */
  header: readonly string[];
  /** Where the header stands. */
  headerPlace?: string;
  place: 'line' | 'record';
  /** Absent for JSON. */
  delimiter?: string;
  /** Its records stood in a list inside an object. */
  isWrapped?: boolean;
  /** The reader has already applied the user's choice of columns, and gave them their standard names and times in milliseconds. */
  mapped?: boolean;
  /** From the top, in batches, each time it is called. */
  rows(): AsyncIterable<TableRow[]> | Iterable<TableRow[]>;
}

/** At least `count` rows, or all if there are fewer. */
export async function firstRows(batches: ReturnType<Table['rows']>, count: number): Promise<TableRow[]> {
  const rows: TableRow[] = [];
  for await (const batch of batches) if (rows.push(...batch.slice(0, count)) >= count) break;
  return rows;
}

/** The cell of a JSON value that is too deep to be one. */
export const NESTED = '(nested)';
export const SINCE_BOOT = 'the averages since boot';

/** Longer lines and documents are refused before they are held in memory. */
export const LONGEST_LINE = 2 ** 20;
export const LARGEST_DOCUMENT = 32 * 2 ** 20;
export const MOST_COLUMNS = 2000;
