import { checkName } from '../../core/checks.js';
import { type Column, columnOf, keyOf, NAMES } from '../columns.js';
import type { ColumnField, ReadOptions } from '../options.js';
import { ambiguous, listed, Problem, quoted } from '../problems.js';
import type { Cell, Table } from '../tables/table.js';
import { instantReader, type InstantStyle } from '../values/instant.js';
import { unitFactor } from '../values/units.js';
import { offsetOf } from '../values/zone.js';

/** Reads one value from a row's cells. Undefined means not measured. */
export type Getter<T> = (cells: Cell[]) => T | undefined;

export interface Context {
  table: Table;
  options: ReadOptions;
  style: InstantStyle;
}

const MISSING =
  /^(|[-–—?]|--|#?n\/?a|nan|nat|null|nil|none|undefined|unknown|none assigned|no data|\\N|<na>)$/i;

/** Finds the columns of one header, and keeps track of those that nothing reads. */
export class Picker {
  readonly columns: Column[];
  readonly #used = new Set<Column>();
  readonly #mapping: NonNullable<ReadOptions['columns']>;

  constructor(
    header: readonly string[],
    readonly context: Context,
  ) {
    this.columns = header.map((label, index) => columnOf(label, index));
    this.#mapping = context.table.mapped ? {} : (context.options.columns ?? {});
    for (const field of Object.keys(this.#mapping))
      this.mapped(field as ColumnField)?.forEach((column) => this.#used.add(column));
  }

  /** The columns that the user named for a field. Undefined if they left it to us. */
  mapped(field: ColumnField): Column[] | undefined {
    const name = this.#mapping[field];
    if (name === undefined || name === '') return name === '' ? [] : undefined;
    const whole = this.labelled(name);
    return (whole ? [whole] : name.split('+').map((part) => this.labelled(part))).filter(
      (column) => column !== undefined,
    );
  }

  labelled(name: string): Column | undefined {
    const key = keyOf(name);
    return (
      this.columns.find(({ label }) => label.trim() === name.trim()) ??
      this.columns.find((column) => key !== '' && column.key === key)
    );
  }

  /** The free columns with one of these names, in the order of the names. */
  named(names: readonly string[]): Column[] {
    return names.flatMap((name) =>
      this.columns.filter((column) => column.stem === name && !this.#used.has(column)),
    );
  }

  /** The user's column for a field, or else the best of those with a usual name. */
  pick(field: ColumnField, names: readonly string[] = NAMES[field]): Column | undefined {
    const mapped = this.mapped(field);
    if (mapped && mapped.length > 1) throw new Problem(`${field} cannot be a sum of columns`);
    if (mapped) return mapped[0];
    const [first, second] = this.named(names);
    if (first && first.key === second?.key)
      throw ambiguous(`two columns are named ${quoted(first.label)}; rename them with --header`);
    return first;
  }

  /** A getter that names the column in whatever goes wrong. Only `exact` text keeps its spaces and its `N/A`. */
  getter<T>(column: Column | undefined, parse: (cell: string | number) => T, exact = false): Getter<T> {
    if (!column) return () => undefined;
    this.#used.add(column);
    const { index, label } = column;
    return (cells) => {
      let cell = cells[index];
      if (typeof cell === 'string' && !exact) cell = cell.trim().replace(/^="(.*)"$|^'(?=[\d+-])/, '$1');
      if (cell === undefined || cell === '' || (!exact && typeof cell === 'string' && MISSING.test(cell)))
        return undefined;
      try {
        return parse(cell);
      } catch (error) {
        if (error instanceof Problem) error.column ??= label.trim();
        throw error;
      }
    };
  }

  text(column: Column | undefined): Getter<string> {
    return this.getter(column, nameOf);
  }

  /** What a bare number in this column counts, in the field's own unit. Undefined if nothing says. */
  factor(field: ColumnField, column: Column | undefined): number | undefined {
    const unit = this.context.options.units?.[field] ?? column?.unit;
    if (unit === undefined || /^[hms]+(:[hms]+)+$/i.test(unit))
      return unit && /^h+:m+$/i.test(unit) ? 60 : unit ? 1 : undefined;
    const factor = unitFactor(field, unit);
    if (factor !== undefined) return factor;
    throw ambiguous(
      `the unit of ${quoted(column!.label.trim())} is unknown; give one with --unit ${field}=UNIT`,
    );
  }

  instant(field: 'time' | 'end', column: Column | undefined, given?: number): Getter<number> {
    const { options, style } = this.context;
    const { unit = '' } = column ?? {};
    const offset = offsetOf(unit);
    if (/^[A-Z]{2,3}T$/.test(unit) && offset === undefined && !style.zoneGiven)
      throw ambiguous(
        `the zone of ${quoted(column!.label)} may mean several places; name it with --time-zone`,
      );
    const zoned = offset === undefined ? style : { ...style, zone: (clockMs: number) => clockMs - offset };
    const chosen = options.units?.[field] ?? options.units?.time;
    const read = instantReader(zoned, given ?? unitFactor(field, chosen ?? ''), unitFactor(field, unit));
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

  /** Checks that every column that the user named is there. */
  checkMapping(): void {
    const wanted = Object.values(this.#mapping).flatMap((name = '') =>
      name === '' || this.labelled(name) ? [] : name.split('+'),
    );
    const missing = [...wanted, ...(this.context.options.signals ?? [])].find((name) => !this.labelled(name));
    if (missing !== undefined)
      throw new Problem(`there is no column ${quoted(missing)} among ${this.labels()}`);
  }

  labels(): string {
    return listed(this.columns.map(({ label }) => label.trim()));
  }

  unused(): string[] {
    return this.columns
      .filter((column) => !this.#used.has(column) && column.key !== '')
      .map(({ label }) => label.trim());
  }
}

export function nameOf(cell: string | number): string {
  try {
    return checkName('a name', String(cell));
  } catch {
    throw new Problem(`${quoted(cell)} cannot be a name, which has 1 to 400 characters and no NUL`);
  }
}
