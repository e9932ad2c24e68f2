import { columnOf, keyOf, KNOWN_NAMES, LONGEST_LABEL } from '../columns.js';
import type { ReadOptions } from '../options.js';
import { SIGN_KEYS } from './known.js';
import { splitLine } from './lines.js';
import { MOST_COLUMNS } from './table.js';

/** Where a text table's header stands and what separates its columns. */
export interface TextLayout {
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
const MOST_WRAPPED_LINES = 20;
/** The delimiter of a single column, so that a decimal comma is not split. */
const NONE = '\x1f';

/** What a line gains or loses as a header, besides a point for each known name. Figures mark a title or data. */
const SCORES = { even: 0.5, perColumn: 1e-5, figures: -0.75, spaces: -0.1 };
const FIGURES = /^"?[\s\d.:/+TZ-]*\d[\sZ]*"?$/;

/**
 * Tries each delimiter on each of the first lines. The header is the line with the most known names, preferably as
 * wide as the line after it. So titles, comments and `sep=` lines above it need no rules of their own.
 */
export function findLayout(lines: string[], options: ReadOptions): TextLayout | undefined {
  const delimiters = options.delimiter === undefined ? DELIMITERS : [options.delimiter];
  const filled = wholeRecords(lines)
    .filter(({ text }) => /[^\s,;|"]/.test(text))
    .slice(0, MOST_TITLE_LINES);
  if (options.header) {
    const header = [...options.header];
    // sacct --parsable ends each line with the delimiter.
    const fits = (delimiter: string, text: string): boolean => {
      const cells = splitLine(text, { delimiter });
      return cells.length === header.length || (cells.length === header.length + 1 && cells.at(-1) === '');
    };
    const found = delimiters.find((each) => filled.some(({ text }) => fits(each, text)));
    const delimiter = header.length === 1 ? NONE : (found ?? options.delimiter ?? ',');
    // A first line without figures is the file's own header, which the user's replaces.
    const own = filled[0] && fits(delimiter, filled[0].text) && !/\d/.test(filled[0].text);
    return { headerLine: own ? filled[0]!.number : 0, header, delimiter };
  }
  const asked = Object.values(options.columns ?? {}).flatMap((name = '') => [name, ...name.split('+')]);
  const wanted = new Set(asked.map(keyOf).filter(Boolean));
  let best: (TextLayout & { score: number }) | undefined;
  filled.forEach(({ text, number }, index) => {
    const next = filled[index + 1]?.text;
    const figures = text
      .split(/[\t;,|]|\s\s/, MOST_COLUMNS)
      .some((cell) => FIGURES.test(cell.slice(0, LONGEST_LABEL)));
    const starts = /^ *-+( +-+)+ *$/.test(next ?? '')
      ? [...next!.matchAll(/-+/g)].map((dashes) => dashes.index)
      : undefined;
    for (const delimiter of starts ? [' '] : delimiters) {
      const header = splitLine(text, { delimiter, starts });
      const single = header.length === 1;
      const even = next === undefined || splitLine(next, { delimiter, starts }).length === header.length;
      // Any sentence splits at spaces, so that counts only where the row below agrees and nothing else separates.
      const isGuess = delimiter === ' ' && !starts && options.delimiter === undefined;
      if (isGuess && (!even || /[\t;,|]/.test(text))) continue;
      const score =
        knownNames(header, wanted) +
        (even && !single ? SCORES.even + SCORES.perColumn * header.length : 0) +
        (figures ? SCORES.figures : 0) +
        (isGuess ? SCORES.spaces : 0);
      if (!best || score > best.score)
        best = { headerLine: number, header, delimiter: single ? NONE : delimiter, starts, score };
    }
  });
  // In a file of sections, the best header need not be the first.
  const first = best && filled.find(({ text }) => startsAlike(splitLine(text, best!), best!.header));
  return first ? { ...best!, headerLine: first.number, header: splitLine(first.text, best!) } : best;
}

/** Whether a line is the header of another section: one that begins with the same two columns. */
export function startsAlike(cells: string[], header: string[]): boolean {
  const isSame = (index: number): boolean =>
    keyOf(header[index] ?? '') !== '' && keyOf(cells[index] ?? '') === keyOf(header[index]!);
  return isSame(0) && isSame(1);
}

function knownNames(header: string[], wanted: Set<string>): number {
  const labels = header.slice(0, MOST_COLUMNS).map((label) => label.slice(0, LONGEST_LABEL));
  const named = labels
    .map(columnOf)
    .filter(
      ({ key, stem }) => wanted.has(key) || KNOWN_NAMES.has(stem) || (key.length > 1 && SIGN_KEYS.has(key)),
    );
  return new Set(named.map(({ stem }) => stem)).size;
}

/** Joins the lines of a record whose quoted cells are wrapped, and gives it the number of the last. */
function wholeRecords(lines: string[]): { text: string; number: number }[] {
  const isOdd = (text: string): boolean => text.split('"').length % 2 === 0;
  const records = [];
  for (let index = 0; index < lines.length; index++) {
    const opens = isOdd(lines[index]!) && /(^|[\t;,|])"[^"]*$/.test(lines[index]!);
    const more = opens ? 1 + lines.slice(index + 1, index + MOST_WRAPPED_LINES).findIndex(isOdd) : 0;
    records.push({ text: lines.slice(index, index + more + 1).join(' '), number: (index += more) + 1 });
  }
  return records;
}
