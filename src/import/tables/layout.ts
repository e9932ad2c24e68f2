import { parse } from 'csv-parse/sync';
import { columnOf, isKnownName, keyOf } from '../columns.js';
import type { ReadOptions } from '../options.js';
import { MOST_COLUMNS } from './table.js';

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
  const filled = wholeRecords(lines)
    .filter(({ text }) => /[^\s,;|"]/.test(text))
    .slice(0, MOST_TITLE_LINES);
  if (options.header) {
    const header = [...options.header];
    const fits = (delimiter: string): boolean =>
      filled.some(({ text }) => splitLine(text, { delimiter }).length === header.length);
    const delimiter = header.length === 1 ? NONE : (delimiters.find(fits) ?? options.delimiter ?? ',');
    return { headerLine: 0, header, delimiter };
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
      const single = header.length === 1;
      const even = next === undefined || splitLine(next, { delimiter, starts }).length === header.length;
      // Any sentence splits at spaces, so that counts only where the row below agrees and nothing else separates.
      const isGuess = delimiter === ' ' && !starts && options.delimiter === undefined;
      if (isGuess && (!even || /[\t;,|]/.test(text))) continue;
      const score = nameScore(header, wanted) + (even && !single ? 0.5 : 0) - (isGuess ? 0.1 : 0);
      if (!best || score > best.score)
        best = { headerLine: number, header, delimiter: single ? NONE : delimiter, starts, score };
    }
  });
  return best;
}

/** A point for each known name. A cell of figures counts against a line, as in the title `Date,2024-04-01`. */
function nameScore(header: string[], wanted: Set<string>): number {
  const labels = header.slice(0, MOST_COLUMNS).map((label) => label.slice(0, 200));
  const named = labels.filter((label) => wanted.has(keyOf(label)) || isKnownName(label));
  const hasFigures = labels.some((label) => /^[\s\d.,:/+TZ-]*\d[\sZ]*$/.test(label));
  return new Set(named.map((label) => columnOf(label).stem)).size - (hasFigures ? 0.75 : 0);
}

/** Joins the lines of a record whose quoted cells are wrapped, and gives it the number of the last. */
function wholeRecords(lines: string[]): { text: string; number: number }[] {
  const isOdd = (text: string): boolean => text.split('"').length % 2 === 0;
  const records = [];
  for (let index = 0; index < lines.length; index++) {
    const opens = isOdd(lines[index]!) && /(^|[\t;,|])"[^"]*$/.test(lines[index]!);
    const more = opens ? 1 + lines.slice(index + 1, index + 20).findIndex(isOdd) : 0;
    records.push({ text: lines.slice(index, index + more + 1).join(' '), number: (index += more) + 1 });
  }
  return records;
}
