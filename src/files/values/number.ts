import type { DecimalMark, NumberMark } from './decimal-mark.js';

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
