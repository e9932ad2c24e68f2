import type { ColumnField } from '../options.js';
import { FileProblem, quoted } from '../problems.js';
import type { DecimalMark, NumberMark } from './decimal-mark.js';
import { scaled, unitFactor } from './units.js';

/** How a file writes numbers. */
export interface NumberStyle {
  decimal: DecimalMark;
}

const PLAIN = /^[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?$/i;
const EITHER = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const GROUPED = /^([+-]?[1-9]\d{0,2}([.,'’\s])(?:\d{2,3}\2)*\d{3})(?:(?!\2)([.,])(\d*))?$/;

/** A number with either decimal mark and any grouping of thousands. Undefined for other text. */
export function parseNumber(text: string, { decimal }: NumberStyle): number | undefined {
  if (PLAIN.test(text)) {
    const mark = text.includes('.') ? '.' : text.includes(',') ? ',' : undefined;
    if (mark === undefined || !EITHER.test(text)) decimal.observe(mark, text);
    else if (decimal.choose(mark, text) !== mark) return Number(text.replace(mark, ''));
    return Number(mark === ',' ? text.replace(',', '.') : text);
  }
  if (text.startsWith('−')) return parseNumber(`-${text.slice(1)}`, { decimal });
  const [, whole, group, mark, fraction = ''] = GROUPED.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const shown = mark ?? (group === '.' ? ',' : group === ',' ? '.' : undefined);
  if (shown !== undefined) decimal.observe(shown as NumberMark, text);
  return Number(`${whole.replaceAll(group!, '')}.${fraction}`);
}

/** A number in the field's own unit, from `3.1 MB`, `24 %` or a bare number that counts in `factor`. */
export function parseQuantity(
  cell: string | number,
  field: ColumnField,
  factor: number,
  style: NumberStyle,
): { value: number; factor: number } {
  let amount = typeof cell === 'number' ? cell : parseNumber(cell, style);
  if (amount === undefined) {
    // Docker writes the limit after the amount: 20MiB / 2GiB.
    const [, digits = '', unit = ''] =
      /^([^/]{0,40}\d)\s*([a-z%]+(?:\/[a-z]+)?)(?:\s*\/\s*\d.*)?$/i.exec(String(cell)) ?? [];
    factor = unitFactor(field, unit) ?? NaN;
    amount = parseNumber(digits, style) ?? NaN;
  }
  const value = scaled(amount, factor);
  if (!Number.isFinite(value)) throw new FileProblem(`${quoted(cell)} is not a number`);
  if (value < 0) throw new FileProblem(`${quoted(cell)} is negative`);
  return { value: value + 0, factor };
}
