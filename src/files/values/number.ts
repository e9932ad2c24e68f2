// Cells that hold a number, with or without a unit.
import { inUnit, parseDuration } from '../../core/units.js';
import { unitFactor } from '../columns.js';
import { ambiguous, FileProblem, quoted } from '../problems.js';
import type { DecimalMark, Style } from './style.js';

const PLAIN = /^[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?$/i;
const EITHER = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const GROUPED = /^([+-]?[1-9]\d{0,2}([.,'’\s])(?:\d{2,3}\2)*\d{3})(?:(?!\2)([.,])(\d*))?$/;

/** A number with either decimal mark and any grouping of thousands. Undefined for other text. */
export function parseNumber(text: string | number, style: Style): number | undefined {
  if (typeof text === 'number') return text;
  if (PLAIN.test(text)) {
    const mark = text.includes('.') ? '.' : text.includes(',') ? ',' : undefined;
    if (mark === undefined || !EITHER.test(text)) style.observeMark(mark, text);
    else if (style.chooseMark(mark, text) !== mark) return Number(text.replace(mark, ''));
    return Number(mark === ',' ? text.replace(',', '.') : text);
  }
  if (text.startsWith('−')) return parseNumber(`-${text.slice(1)}`, style);
  const [, whole, group, mark, fraction = ''] = GROUPED.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const shown = mark ?? (group === '.' ? ',' : group === ',' ? '.' : undefined);
  if (shown !== undefined) style.observeMark(shown as DecimalMark, text);
  return Number(`${whole.replaceAll(group!, '')}.${fraction}`);
}

/** Seconds. A bare number counts in `factor` seconds, which also tells the unit of the last part of `12:34`. */
export function readDuration(cell: string | number, factor: number | undefined, style: Style): number {
  if (typeof cell === 'number') return checked(cell, inUnit(cell, factor ?? 1), 'a duration');
  if (factor !== 1 && factor !== 60 && /^\d+:\d\d$/.test(cell))
    throw ambiguous(
      `${quoted(cell)} may be minutes and seconds (--unit seconds=s) or hours and minutes (--unit seconds=min)`,
    );
  const readNumber = (digits: string): number | undefined => parseNumber(digits, style);
  // Slurm accepts `1-12` and `1:75:00` but no program writes them, so in a file they are something else.
  const isOdd = /^\d+-\d+$|:(?![0-5]\d(?!\d))/.test(cell);
  const seconds = isOdd ? undefined : parseDuration(cell, { bare: factor, readNumber });
  return checked(cell, seconds, 'a duration such as 12.5, 4m 19s or 1-02:03:04');
}

/** A number in the field's own unit, from `3.1 MB`, `24 %` or a bare number that counts in `factor`. */
export function readAmount(
  cell: string | number,
  field: string,
  factor: number,
  style: Style,
): { value: number; factor: number } {
  let amount = parseNumber(cell, style);
  if (amount === undefined) {
    // A limit may follow the amount: 20MiB / 2GiB.
    const [, digits = '', unit = ''] =
      /^([^/]{0,40}\d)\s*([a-z%]+(?:\/[a-z]+)?)(?:\s*\/\s*\d.*)?$/i.exec(String(cell)) ?? [];
    factor = unitFactor(field, unit) ?? NaN;
    amount = parseNumber(digits, style) ?? NaN;
  }
  return { value: checked(cell, inUnit(amount, factor), 'a number'), factor };
}

/** A number of either sign, or a percentage as a share. */
export function readNumber(cell: string | number, style: Style): number {
  const value = typeof cell === 'number' ? cell : parseNumber(cell.replace(/\s?%$/, ''), style);
  if (!Number.isFinite(value)) throw new FileProblem(`${quoted(cell)} is not a number`);
  return String(cell).endsWith('%') ? value! / 100 : value!;
}

function checked(cell: string | number, value: number | undefined, expected: string): number {
  if (!Number.isFinite(value)) throw new FileProblem(`${quoted(cell)} is not ${expected}`);
  if (value! < 0) throw new FileProblem(`${quoted(cell)} is negative`);
  return value! + 0;
}
