import { parse } from 'csv-parse/sync';
import { columnOf, isKnownName, keyOf, LONGEST_LABEL } from '../columns.js';
import type { ReadOptions } from '../options.js';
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
const SLURM_HEADINGS =
  'JobID JobName State Start Elapsed ElapsedRaw ExitCode NodeList Timelimit TimelimitRaw Partition Account MaxRSS TotalCPU ReqMem'.split(
    ' ',
  );

export function splitLine(
  line: string,
  { delimiter, starts }: Pick<TextLayout, 'delimiter' | 'starts'>,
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
    const starts = /^-+( +-+)+ *$/.test(next ?? '')
      ? [...next!.matchAll(/-+/g)].map((dashes) => dashes.index)
      : undefined;
    for (const delimiter of starts ? [' '] : delimiters) {
      const header = splitLine(text, { delimiter, starts }).map(starts ? uncut : String);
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
  return best;
}

/** sacct cuts a heading to the width of its column. */
function uncut(label: string): string {
  const isCut = label.length >= 4 && !SLURM_HEADINGS.includes(label) && label !== 'Time';
  return (isCut && SLURM_HEADINGS.find((heading) => heading.startsWith(label))) || label;
}

function knownNames(header: string[], wanted: Set<string>): number {
  const labels = header.slice(0, MOST_COLUMNS).map((label) => label.slice(0, LONGEST_LABEL));
  const named = labels.filter((label) => wanted.has(keyOf(label)) || isKnownName(label));
  return new Set(named.map((label) => columnOf(label).stem)).size;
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
