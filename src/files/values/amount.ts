// Cells that hold an amount with a unit.
import { bytesPer, inUnit, parseDuration, secondsPer } from '../../core/units.js';
import { ambiguous, FileProblem, quoted } from '../problems.js';
import { type NumberStyle, parseNumber } from './number.js';

export const PERCENT = 0.01;
const SECTOR_BYTES = 512;

/** What turns a number in `unit` into the field's own unit. Undefined when the unit does not fit the field. */
export function unitFactor(field: string, unit: string): number | undefined {
  const name = unit.trim().toLowerCase();
  const share = /^(%|percent|percentage|perc|pct)$/.test(name) ? PERCENT : undefined;
  const bytes = (text: string): number | undefined =>
    text === 'sectors' ? SECTOR_BYTES : /^[pe]i?$/.test(text) ? undefined : bytesPer(text);
  switch (field) {
    case 'cpu':
    case 'waiting':
      return share ?? (/^cores?$/.test(name) ? 1 : /^(m|millicores)$/.test(name) ? 1e-3 : undefined);
    case 'io':
      return share ?? bytes(name.replace(/(\/s(ec|econd)?|ps)$/, ''));
    case 'memory':
      return share ?? bytes(name);
    case 'size':
      // Beside a size, M may as well be millions or metres.
      return name === 'm' ? undefined : bytes(name);
    default:
      if (/^usage\.(peak)?memory/i.test(field)) return bytes(name);
      return /^(time|end|submitted|probe\.(?!method))|seconds$/i.test(field) ? secondsPer(name) : undefined;
  }
}

export function isUnit(name: string): boolean {
  return ['seconds', 'io', 'cpu'].some((field) => unitFactor(field, name) !== undefined);
}

/** Seconds. A bare number counts in `factor` seconds, which also tells the unit of the last part of `12:34`. */
export function readDuration(cell: string | number, factor: number | undefined, style: NumberStyle): number {
  const text = String(cell);
  if (factor !== 1 && factor !== 60 && /^\d+:\d\d$/.test(text))
    throw ambiguous(
      `${quoted(text)} may be minutes and seconds (--unit seconds=s) or hours and minutes (--unit seconds=min)`,
    );
  const read = (digits: string): number | undefined =>
    typeof cell === 'number' ? cell : parseNumber(digits, style);
  // Slurm accepts `1-12` and `1:75:00` but no program writes them, so in a file they are something else.
  const isOdd = /^\d+-\d+$|:(?![0-5]\d(?!\d))/.test(text);
  const seconds = isOdd ? undefined : parseDuration(text, { bare: factor, readNumber: read });
  return checked(cell, seconds, 'a duration such as 12.5, 4m 19s or 1-02:03:04');
}

/** A number in the field's own unit, from `3.1 MB`, `24 %` or a bare number that counts in `factor`. */
export function readAmount(
  cell: string | number,
  field: string,
  factor: number,
  style: NumberStyle,
): { value: number; factor: number } {
  let amount = typeof cell === 'number' ? cell : parseNumber(cell, style);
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
export function readNumber(cell: string | number, style: NumberStyle): number {
  const value = typeof cell === 'number' ? cell : parseNumber(cell.replace(/\s?%$/, ''), style);
  if (!Number.isFinite(value)) throw new FileProblem(`${quoted(cell)} is not a number`);
  return String(cell).endsWith('%') ? value! / 100 : value!;
}

function checked(cell: string | number, value: number | undefined, expected: string): number {
  if (!Number.isFinite(value)) throw new FileProblem(`${quoted(cell)} is not ${expected}`);
  if (value! < 0) throw new FileProblem(`${quoted(cell)} is negative`);
  return value! + 0;
}
