import { checkName } from '../../core/checks.js';
import { attempt } from '../../core/errors.js';
import type { Outcome } from '../../core/run.js';
import { type ColumnField, columnOf, keyOf, NAMES, type TableColumn, unitFactor } from '../columns.js';
import type { FileFormat, ReadOptions } from '../options.js';
import { ambiguous, listed, FileProblem, quoted } from '../problems.js';
import type { Cell, Table, TableRow } from '../tables/table.js';
import { instantReader } from '../values/instant.js';
import { offsetOf, type Style } from '../values/style.js';

/** Reads one value from a row's cells. Undefined means not measured. */
export type Getter<T> = (cells: Cell[]) => T | undefined;

/** Reads the rows under one header. */
export interface RowReader<Draft> {
  /** The row's job or workload. */
  name: Getter<string>;
  /** Gives a reason to leave out a row, which need not be readable. */
  skip(cells: Cell[]): string | false;
  /** Gives the row's draft, or a reason to leave it out. */
  read(cells: Cell[], parts?: TableRow[]): Draft | string;
}

/** How a known program names and fills its columns. Those are written as keys: in lower case, letters and digits only. */
export interface Dialect {
  format: FileFormat;
  /** The columns of each field, the best first. `a+b` combines those that are there, and `*` is the usual names. */
  columns?: Partial<Record<ColumnField, string>>;
  /** What stands between the parts of a combined name. */
  joiner?: string;
  /** The unit of each column's bare numbers. */
  units?: Record<string, string>;
  /** What to remove from each column's cells. */
  remove?: Record<string, RegExp>;
  /** The column of each label. */
  labels?: Record<string, string>;
  /** Its own words for how a run ended, as patterns of keys. The empty one is for a row that says nothing. */
  outcomes?: Record<string, Outcome | 'unfinished'>;
  /** It lets no run last longer. */
  longestDays?: number;
  /** The cores that its 100 % of CPU stands for. */
  cores?: number;
  /** Its table has the standard names and times in milliseconds, so the user's choice of columns is not for it. */
  mapped?: true;
}

export interface Context {
  table: Table;
  source?: Dialect;
  options: ReadOptions;
  style: Style;
}

const NO_WIDTH = /[\u00ad\u200b\u200e\u200f\u2060\ufeff]/g;
const OTHER_SPACE = /[\u00a0\u2000-\u200a\u202f]/g;
const TOTAL = /^\s*((grand |sub)?totals?|sum|average|mean|avg|median|count)(:|\s|$)/i;
export const MISSING =
  /^(|[-–—?]|--|#?n\/?a|nan|nat|null|nil|none|undefined|unknown|none assigned|no data|\\N|<na>)$/i;

/** Finds the columns of one header, and keeps track of those that nothing reads. */
export class Picker {
  readonly columns: TableColumn[];
  /** The columns that the user asked to keep. */
  readonly features: Record<'signals' | 'labels', TableColumn[]>;
  readonly #used: Set<TableColumn>;
  readonly #fields = new Map<TableColumn | undefined, ColumnField>();
  readonly #mapped = new Map<string, TableColumn[]>();
  /** The columns that the user named and that are not there. */
  readonly missing: string[] = [];

  constructor(
    header: readonly string[],
    readonly context: Context,
  ) {
    this.columns = header.map((label, index) => {
      const column = columnOf(label, index);
      const unit = ownEntry(context.source?.units, column.key);
      return unit ? { ...column, unit, stem: column.key } : column;
    });
    const { columns = {}, signals = [], labels = [] } = context.options;
    for (const [field, name] of Object.entries(context.source?.mapped ? {} : columns)) {
      if (name === undefined) continue;
      const names = name === '' ? [] : this.labelled(name) ? [name] : name.split('+');
      this.#mapped.set(field, this.#asked(names));
    }
    this.#used = new Set([...this.#mapped.values()].flat());
    this.features = { signals: this.#asked(signals), labels: this.#asked(labels) };
  }

  #asked(names: readonly string[]): TableColumn[] {
    this.missing.push(...names.filter((name) => !this.labelled(name)));
    return names.flatMap((name) => this.labelled(name) ?? []);
  }

  /** The columns that the user named for a field. Undefined if they left it to us. */
  mapped(field: ColumnField): TableColumn[] | undefined {
    return this.#mapped.get(field);
  }

  labelled(name: string): TableColumn | undefined {
    const key = keyOf(name);
    return (
      this.columns.find(({ label }) => label.trim() === name.trim()) ??
      this.columns.find((column) => key !== '' && column.key === key)
    );
  }

  /** The free columns with one of these names, in the order of the names. */
  named(names: readonly string[]): TableColumn[] {
    return names.flatMap((name) =>
      this.columns.filter((column) => column.stem === name && !this.#used.has(column)),
    );
  }

  /** The user's columns for a field, or else those with the best name. `a+b` stands for several columns together. */
  all(field: ColumnField, usual = NAMES[field]): TableColumn[] {
    const own = this.context.source?.columns?.[field]?.split(' ').filter(Boolean);
    const names = own?.flatMap((name) => (name === '*' ? usual : name)) ?? usual;
    const taken = [...this.#mapped.values()].flat();
    const free = this.columns.filter((column) => !taken.includes(column));
    const found = names.map((name) =>
      name.split('+').flatMap((part) => free.filter(({ stem }) => stem === part)),
    );
    return this.mapped(field) ?? found.find((columns) => columns.length > 0) ?? [];
  }

  /** The one column of a field. */
  pick(field: ColumnField, names?: string[]): TableColumn | undefined {
    const [first, second] = this.all(field, names);
    if (second && this.mapped(field)) throw new FileProblem(`${field} cannot be a sum of columns`);
    if (first && first.key === second?.key)
      throw ambiguous(`two columns are named ${quoted(first.label)}; rename them with --header`);
    this.#fields.set(first, field);
    return first;
  }

  /** A name, which a known source may spread over several columns. Names that print alike are one. */
  name(field: 'job' | 'workload' | 'execution'): Getter<string> {
    const { joiner } = this.context.source ?? {};
    const columns = joiner === undefined || this.mapped(field) ? [this.pick(field)] : this.all(field);
    const parts = columns.map((column) => this.text(column));
    return (cells) => {
      let name = parts.flatMap((get) => get(cells) ?? []).join(joiner);
      if (/[^ -~]/.test(name)) name = name.replace(NO_WIDTH, '').replace(OTHER_SPACE, ' ').normalize();
      return name === '' ? undefined : nameOf(name);
    };
  }

  /** Tells a row of totals. A job or a label may be called "mean", but then its row has a time, or the file has none. */
  totalsTest(time?: TableColumn, job?: TableColumn): (cells: Cell[]) => string | false {
    const texts = [job, ...this.features.labels];
    const isEmpty = (cell: Cell): boolean => String(cell ?? '').trim() === '';
    return (cells) => {
      const index = cells.findIndex((cell) => cell !== undefined && cell !== '');
      if (!TOTAL.test(String(cells[index]))) return false;
      const other = time ?? job;
      if (other && other.index !== index && !isEmpty(cells[other.index])) return false;
      const isName =
        !time &&
        texts.includes(this.columns[index]) &&
        !/^\s*(grand )?total:?\s*$/i.test(String(cells[index]));
      return !isName && 'a row of totals';
    };
  }

  /** For a column that the user did not ask for: a value that cannot be read is unknown, and a note says so. */
  lenient<T>(get: Getter<T>): Getter<T> {
    let note: string | undefined;
    return (cells) => {
      try {
        return get(cells);
      } catch (error) {
        if (!(error instanceof FileProblem)) throw error;
        note ??= `Values of ${quoted(error.column ?? '')} were left out: ${error.message}.`;
        return void this.context.style.note(note);
      }
    };
  }

  /** A getter that names the column in whatever goes wrong. Only `exact` text keeps its spaces and its `N/A`, and may be empty. */
  getter<T>(
    column: TableColumn | undefined,
    parse: (cell: string | number, style: Style) => T | undefined,
    exact = false,
  ): Getter<T> {
    if (!column) return () => undefined;
    this.#used.add(column);
    const { index, label, key } = column;
    const { source, style } = this.context;
    const remove = ownEntry(source?.remove, key);
    return (cells) => {
      let cell = cells[index];
      if (typeof cell === 'string' && !exact) cell = withoutGuard(cell.trim());
      if (typeof cell === 'string' && remove) cell = cell.replace(remove, '');
      if (cell === undefined || (!exact && typeof cell === 'string' && MISSING.test(cell))) return undefined;
      try {
        style.column = label;
        return parse(cell, style);
      } catch (error) {
        if (!(error instanceof FileProblem)) throw error;
        error.column ??= label.trim();
        error.field ??= this.#fields.get(column);
        throw error;
      }
    };
  }

  text(column: TableColumn | undefined): Getter<string> {
    return this.getter(column, nameOf);
  }

  /** What a bare number in this column counts, in the field's own unit. Undefined if nothing says. */
  factor(field: ColumnField, column: TableColumn | undefined): number | undefined {
    const unit = this.context.options.units?.[field] ?? column?.unit;
    if (unit === undefined || /^[hms]+(:[hms]+)+$/i.test(unit))
      return unit && /^h+:m+$/i.test(unit) ? 60 : unit ? 1 : undefined;
    const factor = unitFactor(field, unit);
    if (factor !== undefined) return factor;
    throw ambiguous(
      `the unit of ${quoted(column!.label.trim())} is unknown; give one with --unit ${field}=UNIT`,
    );
  }

  instant(
    field: 'time' | 'end' | 'submitted',
    column: TableColumn | undefined,
    mayBeUnset = true,
  ): Getter<number> {
    const { options, source, style } = this.context;
    const { unit = '' } = column ?? {};
    const offset = offsetOf(unit);
    if (/^[A-Z]{2,3}T$/.test(unit) && offset === undefined && options.timeZone === undefined)
      throw ambiguous(
        `the zone of ${quoted(column!.label)} may mean several places; name it with --time-zone`,
      );
    const chosen = source?.mapped ? 'ms' : (options.units?.[field] ?? options.units?.time);
    const read = instantReader(style, {
      given: unitFactor(field, chosen ?? ''),
      labelled: unitFactor(field, unit),
      zone: offset === undefined ? undefined : (clockMs) => clockMs - offset,
      mayBeUnset,
    });
    const day = field === 'time' ? this.named(NAMES.date).find((other) => other !== column) : undefined;
    const whole = this.getter(column, read);
    if (!day || !column) return whole;
    // A date and a time of day may stand in columns of their own.
    const date = this.getter(day, String);
    return (cells) => {
      const clock = String(cells[column.index] ?? '').trim();
      if (!/^\d\d?:\d\d/.test(clock)) return whole(cells);
      return whole(cells.with(column.index, `${date(cells) ?? ''} ${clock}`));
    };
  }

  unused(): TableColumn[] {
    return this.columns.filter((column) => !this.#used.has(column) && column.key !== '');
  }
}

function ownEntry<T>(table: Record<string, T> | undefined, key: string): T | undefined {
  return table && Object.hasOwn(table, key) ? table[key] : undefined;
}

/** Takes off what keeps a spreadsheet from converting a cell. Few have it, and looking costs less than matching. */
function withoutGuard(text: string): string {
  return text[0] === '=' || text[0] === "'" ? text.replace(/^="(.*)"$|^'(?=[\d+-])/, '$1') : text;
}

export function labelsOf(columns: TableColumn[]): string {
  return listed(columns.map(({ label }) => label.trim()));
}

export function nameOf(cell: string | number): string {
  const name = attempt(() => checkName('a name', String(cell)));
  if (name !== undefined) return name;
  throw new FileProblem(`${quoted(cell)} cannot be a name, which has 1 to 400 characters and no NUL`);
}
