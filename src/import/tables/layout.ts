import { parse } from 'csv-parse/sync';
import { columnOf, isKnownName, keyOf } from '../columns.js';
import type { ReadOptions } from '../options.js';

/** Where a text table's header stands and what separates its columns. */
export interface Layout {
  /** 0 when the header is the user's. */
  headerLine: number;
  header: string[];
  /** A space stands for any run of white space. */
  delimiter: string;
  /** Where each column starts, when a row of dashes under the header shows it. */
  starts?: number[];
}

const DELIMITERS = ['\t', ';', ',', '|', ' '];
/** How far down a header is looked for. */
const MOST_TITLE_LINES = 100;
/** The delimiter of a single column, so that a decimal comma is not split. */
const NONE = '\x1f';

export function splitLine(
  line: string,
  { delimiter, starts }: Pick<Layout, 'delimiter' | 'starts'>,
): string[] {
  if (starts) return starts.map((start, index) => line.slice(start, starts[index + 1]).trim());
  if (delimiter === ' ')
    return line.match(/"[^"]*"|\S+/g)?.map((cell) => cell.replace(/^"(.*)"$/, '$1')) ?? [];
  try {
    const options = { delimiter, relax_quotes: true, ltrim: delimiter !== '\t' };
    return parse(line, options)[0] ?? [];
  } catch {
    return line.split(delimiter);
  }
}

/**
 * The header is the line, split in the way, that shows the most known names, and that is as wide as the line
 * after it. So titles, comments and `sep=` lines above it need no rules of their own.
 */
export function findLayout(lines: string[], options: ReadOptions): Layout | undefined {
  const delimiters = options.delimiter === undefined ? DELIMITERS : [options.delimiter];
  const filled = lines
    .map((text, index) => ({ text, number: index + 1 }))
    .filter(({ text }) => /[^\s,;|"]/.test(text))
    .slice(0, MOST_TITLE_LINES);
  if (options.header) {
    const fits = (delimiter: string): boolean =>
      filled.some(({ text }) => splitLine(text, { delimiter }).length === options.header!.length);
    const delimiter =
      options.header.length === 1 ? NONE : (delimiters.find(fits) ?? delimiters.at(-3) ?? delimiters[0]!);
    return { headerLine: 0, header: [...options.header], delimiter };
  }
  const asked = Object.values(options.columns ?? {}).flatMap((name = '') => [name, ...name.split('+')]);
  const wanted = new Set(asked.map(keyOf).filter(Boolean));
  let best: (Layout & { score: number }) | undefined;
  filled.forEach(({ text, number }, index) => {
    const next = filled[index + 1]?.text;
    const starts = /^-+( +-+)+ *$/.test(next ?? '')
      ? [...next!.matchAll(/-+/g)].map((dashes) => dashes.index)
      : undefined;
    for (const delimiter of starts ? [' '] : delimiters) {
      const header = splitLine(text, { delimiter, starts });
      const named = header.filter((label) => wanted.has(keyOf(label)) || isKnownName(label));
      const known = new Set(named.map((label) => columnOf(label).stem)).size;
      const even =
        starts !== undefined || next === undefined || splitLine(next, { delimiter }).length === header.length;
      // Any sentence splits at spaces, so that counts only where the rows below agree.
      if (delimiter === ' ' && !starts && options.delimiter === undefined && (!even || /[\t;,|]/.test(text)))
        continue;
      const figures = header.filter((label) => /^[\s\d.,:/+TZ-]*\d[\sZ]*$/.test(label)).length;
      const single = header.length === 1;
      const score =
        known +
        (even && !single ? 0.5 : 0) -
        (figures > 0 ? 0.75 : 0) -
        (delimiter === ' ' && !starts ? 0.1 : 0);
      if (!best || score > best.score)
        best = { headerLine: number, header, delimiter: single ? NONE : delimiter, starts, score };
    }
  });
  return best;
}
