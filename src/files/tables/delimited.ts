import { type CsvError, parse } from 'csv-parse';
import { FileProblem } from '../problems.js';
import type { TextFile } from '../text-file.js';
import { type TextLayout, startsAlike } from './layout.js';
import { LINE_END, lineBatches, splitLine } from './lines.js';
import { LONGEST_LINE, type TableRow, type Table } from './table.js';

type Records = AsyncIterable<{ line: number; cells: string[] }[]>;

/** A line drawn under a header or round a table. */
const RULE = /^[-=:+\s]*$/;
const UNIT_CELL = /^[[(]?(|%|[mnuµ]?s|sec|min|h|[kmg]?i?b(\/s)?)[\])]?$/i;

/** CSV and its relatives, under a header that has been found. */
export function delimitedTable(file: TextFile, layout: TextLayout): Table {
  const { header, headerLine, delimiter } = layout;
  return {
    format: 'csv',
    header,
    headerPlace: headerLine > 0 ? `line ${headerLine}` : undefined,
    place: 'line',
    delimiter,
    async *rows() {
      const toRow = rowMaker(header);
      for await (const records of delimiter === ' ' ? aligned(file, layout) : separated(file, layout))
        yield records.map(({ line, cells }) => toRow(line, cells)).filter((row) => row !== undefined);
    },
  };
}

function rowMaker(first: string[]): (line: number, cells: string[]) => TableRow | undefined {
  let header = first;
  const widthOf = (cells: string[]): number => 1 + cells.findLastIndex((cell) => cell.trim() !== '');
  const same = (cell: string, index: number): boolean =>
    cell.trim().toLowerCase() === (header[index] ?? '').trim().toLowerCase();
  let width = widthOf(header);
  return (line, cells) => {
    const filled = widthOf(cells);
    if (filled === 0 || (filled === 1 && cells[0]!.startsWith('```'))) return undefined;
    const start = cells[0]!.trim();
    if (RULE.test(start) && cells.every((cell) => RULE.test(cell))) return undefined;
    if (filled === width && cells.every(same)) return undefined;
    if (same(start, 0) && startsAlike(cells, header)) {
      [header, width] = [cells, filled];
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

async function* aligned(file: TextFile, layout: TextLayout): Records {
  for await (const { first, lines } of lineBatches(file))
    yield lines
      .map((text, index) => ({ line: first + index, cells: splitLine(text, layout) }))
      .filter(({ line }) => line > layout.headerLine);
}

async function* separated(file: TextFile, { delimiter, headerLine }: TextLayout): Records {
  let line = headerLine + 1;
  let quoted = false;
  let failure: CsvError | undefined;
  const parser = parse({
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    ltrim: delimiter !== '\t',
    max_record_size: LONGEST_LINE,
  });
  const records: string[][] = [];
  parser
    .on('data', (cells: string[]) => records.push(cells))
    .on('error', (error: CsvError) => (failure = error));

  function take(): { line: number; cells: string[] }[] {
    const numbered = records.splice(0).map((cells) => {
      const record = { line: line++, cells };
      for (const cell of cells) if (/[\r\n]/.test(cell)) line += cell.split(LINE_END).length - 1;
      return record;
    });
    if (!failure) return numbered;
    const code = failure.code === 'CSV_MAX_RECORD_SIZE' ? 'LIMIT_EXCEEDED' : 'INVALID_FILE';
    throw new FileProblem(
      'a quote opens here and is not closed; close it, and double any quote inside',
      code,
    ).at(file.name, `line ${line}`);
  }

  for await (const { first, lines, text } of lineBatches(file)) {
    const titles = Math.max(0, headerLine + 1 - first);
    const body =
      titles === 0
        ? text
        : text
            .split(/(?<=\n|\r(?!\n))/)
            .slice(titles)
            .join('');
    // Until the first quote a line is a record, and splitting it is several times quicker than the parser.
    quoted ||= body.includes('"');
    if (quoted) {
      await new Promise((resolve) => parser.write(body, () => setImmediate(resolve)));
      yield take();
    } else yield lines.slice(titles).map((each) => ({ line: line++, cells: each.split(delimiter) }));
  }
  await new Promise((resolve) => parser.once('close', resolve).end());
  yield take();
}
