// CSV and its relatives.
import { parse } from 'csv-parse/sync';
import { columnOf, keyOf, KNOWN_NAMES, LONGEST_LABEL } from '../columns.js';
import type { ReadOptions } from '../options.js';
import { FileProblem } from '../problems.js';
import { LINE_END, LONGEST_LINE, type TextFile, withoutEnd } from '../text-file.js';
import { MOST_COLUMNS, type Table, type TableRow } from './table.js';

/** What separates a table's columns. */
interface Splitting {
  /** A space stands for any run of white space. */
  delimiter: string;
  /** Where each column starts, when a row of dashes under the header shows it. */
  starts?: number[];
}

/** A line, or several if a quoted cell has line ends. */
interface TextRecord {
  line: number;
  lastLine: number;
  cells: string[];
}

/** A table's header, whose lines are 0 when it is the user's. */
type Layout = Splitting & TextRecord;

const DELIMITERS = ['\t', ';', ',', '|', ' '];
/** How far down a header is looked for. */
const MOST_TITLE_LINES = 100;
const MOST_WRAPPED_LINES = 20;
/** The delimiter of a single column, so that a decimal comma is not split. */
const NONE = '\x1f';
/** What a line gains or loses as a header, besides a point for each known name. Figures mark a title or data. */
const SCORES = { even: 0.5, perColumn: 1e-5, figures: -0.75, spaces: -0.1 };
const FIGURES = /^"?[\s\d.:/+TZ-]*\d[\sZ]*"?$/;
/** A line drawn under a header or round a table. */
const RULE = /^[-=:+\s]*$/;
const UNCLOSED = 'a quote opens here and is not closed; close it, and double any quote inside';
const UNIT_CELL = /^[[(]?(|%|[mnuµ]?s|sec|min|h|[kmg]?i?b(\/s)?)[\])]?$/i;

/** The table that begins with `lines`. `signs` are further names by which to know its header. */
export function delimitedTable(
  file: TextFile,
  lines: string[],
  options: ReadOptions,
  signs: string[],
): Table {
  const layout = options.header ? givenLayout(lines, options) : findLayout(lines, options, signs);
  if (!layout) throw new FileProblem('the file is empty');
  const { cells: header, lastLine, delimiter } = layout;
  if (header.length > MOST_COLUMNS)
    throw new FileProblem(`it has more than the limit of ${MOST_COLUMNS} columns`, 'LIMIT_EXCEEDED');
  return { format: 'csv', header, headerLine: lastLine, delimiter, rows: () => rowsUnder(layout, file) };
}

/** The records in lines that have their ends. One whose quote is still open at the end is left out. */
export function recordsIn(lines: string[], { delimiter, starts }: Splitting, line = 1): TextRecord[] {
  const split = (each: string): string[] => {
    if (starts) return starts.map((start, index) => each.slice(start, starts[index + 1]).trim());
    if (delimiter !== ' ') return each.split(delimiter);
    return each.match(/"[^"]*"|\S+/g)?.map((cell) => cell.replace(/^"(.*)"$/, '$1')) ?? [];
  };
  // Without quotes a line is a record, and splitting it is several times quicker than the parser.
  if (delimiter === ' ' || !lines.some((each) => each.includes('"')))
    return lines.map((each, at) => ({
      line: line + at,
      lastLine: line + at,
      cells: split(withoutEnd(each)),
    }));
  const records = parse(lines.join(''), {
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    ltrim: delimiter !== '\t',
    skip_records_with_error: true,
  });
  return records.map((cells) => {
    const first = line;
    for (const cell of cells) if (/[\r\n]/.test(cell)) line += cell.split(LINE_END).length - 1;
    return { line: first, lastLine: line++, cells };
  });
}

/** The first records that are not blank, with wrapped cells on one line. A stray quote costs only its own line. */
function firstRecords(lines: string[], splitting: Splitting): TextRecord[] {
  const isOdd = (line: string): boolean => line.split('"').length % 2 === 0;
  const records: TextRecord[] = [];
  for (let index = 0; index < lines.length && records.length < MOST_TITLE_LINES; index++) {
    // A wrapped cell opens on one line with an odd number of quotes, and closes on another.
    const near = lines.slice(index, index + MOST_WRAPPED_LINES);
    const length = isOdd(near[0]!) ? 1 + near.findLastIndex(isOdd) : 1;
    const own = near.slice(0, length).map((line) => `${line}\n`);
    const [record] = recordsIn(own, splitting, index + 1);
    if (!record?.cells.some((cell) => /[^\s,;|"]/.test(cell))) continue;
    records.push({ ...record, cells: record.cells.map((cell) => cell.replaceAll('\n', ' ')) });
    index = record.lastLine - 1;
  }
  return records;
}

function givenLayout(lines: string[], options: ReadOptions): Layout {
  const cells = [...options.header!];
  // sacct --parsable ends each line with the delimiter.
  const fits = (record: TextRecord): boolean =>
    record.cells.length === cells.length ||
    (record.cells.length === cells.length + 1 && !record.cells.at(-1)!.trim());
  const found =
    options.delimiter ?? DELIMITERS.find((delimiter) => firstRecords(lines, { delimiter }).some(fits));
  const delimiter = cells.length === 1 ? NONE : (found ?? ',');
  // A first line without figures is the file's own header, which the user's replaces.
  const [first] = firstRecords(lines, { delimiter });
  const isOwn = first && fits(first) && !/\d/.test(first.cells.join());
  return { ...(isOwn ? first : { line: 0, lastLine: 0 }), cells, delimiter };
}

/**
 * Tries each delimiter on each of the first lines. The header is the line with the most known names, preferably as
 * wide as the line after it. So titles, comments and `sep=` lines above it need no rules of their own.
 */
function findLayout(lines: string[], options: ReadOptions, signs: string[]): Layout | undefined {
  const asked = Object.values(options.columns ?? {}).flatMap((name = '') => [name, ...name.split('+')]);
  const wanted = new Set([...asked.map(keyOf).filter(Boolean), ...signs]);
  const delimiters = options.delimiter ? [options.delimiter] : DELIMITERS;
  let best: (Layout & { score: number }) | undefined;
  for (const delimiter of delimiters) {
    const records = firstRecords(lines, { delimiter });
    for (const [index, record] of records.entries()) {
      const text = lines[record.line - 1]!;
      const next = records[index + 1] ?? record;
      const ruled = ruledBy(lines[next.line - 1]!);
      const { cells } = ruled ? recordsIn([`${text}\n`], ruled)[0]! : record;
      const isEven = !!ruled || next.cells.length === cells.length;
      // Any sentence splits at spaces, so that counts only where the row below agrees and nothing else separates.
      const isGuess = delimiter === ' ' && !ruled && !options.delimiter;
      if (isGuess && (!isEven || /[\t;,|]/.test(text))) continue;
      const pieces = text.split(/[\t;,|]|\s\s/, MOST_COLUMNS);
      const score =
        knownNames(cells, wanted) +
        (isEven && cells.length > 1 ? SCORES.even + SCORES.perColumn * cells.length : 0) +
        (pieces.some((piece) => FIGURES.test(piece.slice(0, LONGEST_LABEL))) ? SCORES.figures : 0) +
        (isGuess ? SCORES.spaces : 0);
      if (!best || score > best.score || (score === best.score && record.line < best.line))
        best = { ...record, cells, score, ...(ruled ?? { delimiter: cells.length > 1 ? delimiter : NONE }) };
    }
  }
  // In a file of sections, the best header need not be the first.
  const first = best && firstRecords(lines, best).find(({ cells }) => startsAlike(cells, best.cells));
  return best && { ...best, ...first };
}

/** The columns that a row of dashes marks. */
function ruledBy(line: string): Splitting | undefined {
  if (!/^ *-+( +-+)+ *$/.test(line)) return undefined;
  return { delimiter: ' ', starts: [...line.matchAll(/-+/g)].map((dashes) => dashes.index) };
}

/** Whether a line is the header of another section: one that begins with the same two columns. */
function startsAlike(cells: string[], header: string[]): boolean {
  const isSame = (index: number): boolean =>
    keyOf(header[index] ?? '') !== '' && keyOf(cells[index] ?? '') === keyOf(header[index]!);
  return isSame(0) && isSame(1);
}

function knownNames(header: string[], wanted: Set<string>): number {
  const columns = header.slice(0, MOST_COLUMNS).map((label) => columnOf(label.slice(0, LONGEST_LABEL)));
  const named = columns.filter(({ key, stem }) => wanted.has(key) || KNOWN_NAMES.has(stem));
  return new Set(named.map(({ stem }) => stem)).size;
}

async function* rowsUnder(layout: Layout, file: TextFile): AsyncIterable<TableRow[]> {
  const toRow = rowMaker(layout.cells);
  /** The lines of a record whose quote is open. */
  let open: string[] = [];
  let line = layout.lastLine + 1;
  const unclosed = (code: FileProblem['code']): Error =>
    new FileProblem(UNCLOSED, code).at(file.name, `line ${line}`);
  for await (const block of file.blocks()) {
    const lines = [...open, ...block.lines.slice(Math.max(0, layout.lastLine + 1 - block.first))];
    const isStillOpen = open.length > 0 && !block.lines.some((each) => each.includes('"'));
    const records = isStillOpen ? [] : recordsIn(lines, layout, line);
    const next = 1 + (records.at(-1)?.lastLine ?? line - 1);
    open = lines.slice(next - line);
    line = next;
    yield records.map(toRow).filter((row) => row !== undefined);
    if (open.join('').length > LONGEST_LINE) throw unclosed('LIMIT_EXCEEDED');
  }
  if (open.length > 0) throw unclosed('INVALID_FILE');
}

function rowMaker(header: string[]): (record: TextRecord) => TableRow | undefined {
  const widthOf = (cells: string[]): number => 1 + cells.findLastIndex((cell) => cell.trim() !== '');
  const same = (cell: string, index: number): boolean =>
    cell.trim().toLowerCase() === (header[index] ?? '').trim().toLowerCase();
  let width = widthOf(header);
  return ({ line, cells }) => {
    const filled = widthOf(cells);
    if (filled === 0 || (filled === 1 && cells[0]!.startsWith('```'))) return undefined;
    const start = cells[0]!.trim();
    if (RULE.test(start) && cells.every((cell) => RULE.test(cell))) return undefined;
    if (filled === width && cells.every(same)) return undefined;
    if (same(start, 0) && startsAlike(cells, header)) {
      header = cells;
      width = filled;
      return undefined;
    }
    const row: TableRow = { line, header, cells };
    if (start.startsWith('#') && (filled === 1 || cells.length < width || filled > header.length))
      row.skip = 'a comment';
    else if (filled === 1 && width > 1 && /\p{L}.*\s|^\p{L}+$|^\(\d+ rows?\)$/u.test(start))
      row.skip = 'a line of text';
    else if (width > 1 && cells.every((cell) => UNIT_CELL.test(cell.trim())))
      row.fault = 'it holds units, which have to be given with --unit';
    else if (cells.length < width || filled > header.length)
      row.fault = `it has ${cells.length} column${cells.length === 1 ? '' : 's'} where the header has ${header.length}`;
    return row;
  };
}
