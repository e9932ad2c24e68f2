// Each query is written once, for SQLite and PostgreSQL alike. Where the two differ, a fragment gives both forms.

export type Value = string | number | boolean | null | undefined;
type Part = Value | Sql | { sqlite: Part; postgres: Part };

/** A statement, or a part of one, with its values kept apart from its text. */
export interface Sql {
  strings: readonly string[];
  parts: Part[];
  /** Its rows make up the count that a write resolves to. */
  counted?: boolean;
}

export interface Result<Row = unknown> {
  rows: Row[];
  /** The rows that a statement changed, or else gave. */
  count: number;
}

export interface Settings {
  timeoutSeconds: number;
  readOnly: boolean;
}

/**
 * What a database has to do. A call is one transaction and, on a server, one message, so a process that stalls
 * holds no lock. `STORE_BUSY` means that the call may be tried again.
 */
export interface Database {
  found: 'none' | 'older' | 'current';
  read(statements: Sql[]): Promise<Result[]>;
  write(statements: Sql[]): Promise<Result[]>;
  stage(): Promise<Staging>;
  close(): Promise<void>;
}

const refuse = (): Promise<never> => Promise.reject(new Error('There is no database to write to'));

/** Stands for a store that does not exist, which is only ever opened for reading. */
export const NO_DATABASE: Database = {
  found: 'none',
  read: async (statements) => statements.map(() => ({ rows: [], count: 0 })),
  write: refuse,
  stage: refuse,
  close: async () => undefined,
};

/** How a database takes an import of any size without making other writers wait. */
export interface Staging {
  /** For statements on temporary tables, which lock nothing. */
  scratch(statements: Sql[]): Promise<void>;
  /** Moves a temporary table's new runs in, in order of time, where no reader sees them. Called until it counts them. */
  hide(table: string, rows: number): Promise<number | undefined>;
  /** Carries out the statements and shows the hidden runs, all or none. */
  commit(statements: Sql[], rows: number): Promise<Result[]>;
  /** Always called last. */
  discard(tables: string[]): Promise<void>;
}

export function sql(strings: readonly string[], ...parts: Part[]): Sql {
  return { strings, parts };
}

/** Text of our own, never a user's. */
export function raw(text: string): Sql {
  return sql([text]);
}

export const NOTHING = sql``;

/** The fragment, unless `value` is undefined. */
export function given(value: unknown, fragment: Sql): Sql {
  return value === undefined ? NOTHING : fragment;
}

export function onlyOn(dialect: 'sqlite' | 'postgres', fragment: Sql): Sql {
  return sql`${{ sqlite: NOTHING, postgres: NOTHING, [dialect]: fragment }}`;
}

export function list(parts: Part[]): Sql {
  return sql([...parts.map((_, index) => (index === 0 ? '' : ', ')), ''], ...parts);
}

export function values(rows: Part[][]): Sql {
  return sql`VALUES ${list(rows.map((row) => sql`(${list(row)})`))}`;
}

/** SQLite limits the values of a statement, and keeps a prepared one for each number of rows. */
export const ROWS_PER_STATEMENT = 100;

export function chunksOf<T>(items: readonly T[]): T[][] {
  return Array.from({ length: Math.ceil(items.length / ROWS_PER_STATEMENT) }, (_, index) =>
    items.slice(index * ROWS_PER_STATEMENT, (index + 1) * ROWS_PER_STATEMENT),
  );
}

export function counted(statement: Sql): Sql {
  return { ...statement, counted: true };
}

export function countOf(statements: Sql[], results: Result[]): number {
  return results.reduce((sum, { count }, index) => sum + (statements[index]!.counted ? count : 0), 0);
}

/** A statement's text, with `place(value)` for each value. Empty if the dialect has no need of the statement. */
export function render(part: Part, dialect: 'sqlite' | 'postgres', place: (value: Value) => string): string {
  if (typeof part !== 'object' || part === null) return place(part);
  if (!('strings' in part)) return render(part[dialect], dialect, place);
  let text = part.strings[0]!;
  for (const [index, inner] of part.parts.entries())
    text += render(inner, dialect, place) + part.strings[index + 1]!;
  return text;
}
