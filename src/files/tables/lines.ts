import { stripVTControlCharacters } from 'node:util';
import { parse } from 'csv-parse/sync';
import { FileProblem } from '../problems.js';
import type { TextFile } from '../text-file.js';
import { LONGEST_LINE, type TableRow, type Table } from './table.js';

export const LINE_END = /\r\n|\n|\r/;
const LEADING_TIME = /^\s*\[?(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.:+Z-]*)\]?[\s,;]+/;

/** A space stands for any run of white space, and `starts` gives columns of fixed width. */
export function splitLine(
  line: string,
  { delimiter, starts }: { delimiter: string; starts?: number[] },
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

export function lineTooLong(): FileProblem {
  return new FileProblem(`it is longer than the limit of ${LONGEST_LINE} characters`, 'LIMIT_EXCEEDED');
}

/** Batches of whole lines, each with the number of its first, and with the text that they were split from. */
export async function* lineBatches(
  file: TextFile,
): AsyncIterable<{ first: number; lines: string[]; text: string }> {
  let first = 1;
  let rest = '';
  // A program that redraws the terminal, as `docker stats` does, starts with a control sequence.
  let redraws: boolean | undefined;
  const plain = (text: string): string => (redraws ? stripVTControlCharacters(text) : text);
  for await (const chunk of file.chunks()) {
    redraws ??= chunk.startsWith('\x1b[');
    // A carriage return at the very end may be half of a line end.
    const end = 1 + Math.max(chunk.lastIndexOf('\n'), chunk.slice(0, -1).lastIndexOf('\r'));
    const lengthOfFirst = rest.length + (end === 0 ? chunk.length : chunk.search(LINE_END));
    if (lengthOfFirst > LONGEST_LINE) throw lineTooLong().at(file.name, `line ${first}`);
    if (end === 0) {
      rest += chunk;
      continue;
    }
    const text = plain(rest + chunk.slice(0, end));
    const lines = text.split(LINE_END).slice(0, -1);
    rest = chunk.slice(end);
    yield { first, lines, text };
    first += lines.length;
  }
  if (rest !== '') yield { first, lines: plain(rest).split(LINE_END), text: rest };
}

/** Gives a line's row, or nothing for a line that holds no data. It may remember the lines before. */
export type LineParser = (text: string) => Partial<TableRow> | undefined;

/** A table of a program's own text output. `newParser` is called for each pass. */
export function lineTable(
  file: TextFile,
  table: Omit<Table, 'rows' | 'place'>,
  newParser: () => LineParser,
): Table {
  async function* rows(): AsyncIterable<TableRow[]> {
    const parseLine = newParser();
    for await (const { first, lines } of lineBatches(file))
      yield lines.flatMap((text, index) => {
        try {
          const row = /[^\s,;]/.test(text) ? parseLine(text) : undefined;
          return row ? [{ line: first + index, header: table.header, cells: [], ...row }] : [];
        } catch (error) {
          throw error instanceof FileProblem ? error.at(file.name, `line ${first + index}`) : error;
        }
      });
  }
  return { ...table, place: 'line', rows };
}

/** Takes off the time that a logging script has put before a line. */
export function withoutLeadingTime(line: string): { time?: string; text: string } {
  const [prefix = '', time] = LEADING_TIME.exec(line) ?? [];
  return { time, text: line.slice(prefix.length).trim() };
}
