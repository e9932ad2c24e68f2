import { stripVTControlCharacters } from 'node:util';
import { messageOf } from '../../core/errors.js';
import type { ReadOptions } from '../options.js';
import { FileProblem } from '../problems.js';
import type { Source } from '../sources/source.js';
import type { TextFile } from '../text-file.js';
import type { InstantStyle } from '../values/instant.js';
import { delimitedTable } from './delimited.js';
import { isObject, notJson, parseJsonValues, rowMaker } from './json.js';
import { KNOWN_FORMATS, knownRecords, SAMPLE_RECORDS, SOURCES, sourceWith } from './known.js';
import { findLayout } from './layout.js';
import { LINE_END, lineBatches, lineTooLong } from './lines.js';
import {
  firstRows,
  LARGEST_DOCUMENT,
  LONGEST_LINE,
  MOST_COLUMNS,
  type Table,
  type TableRow,
} from './table.js';

interface Opened {
  table: Table;
  source?: Source;
}

/** How many lines, and how much of each, are looked at to tell the format. */
const HEAD_LINES = 1000;
const TITLE_LINES = 5;
const TELLING_CHARACTERS = 4096;
const BINARY_CHECK_CHARACTERS = 512;
const COMMENT = /^\s*(#|\/\/|```|$)/;

/** Tells the format from the content; the file's name plays no part. */
export async function openTable(file: TextFile, options: ReadOptions, style: InstantStyle): Promise<Opened> {
  const head = await file.head(LONGEST_LINE + 2);
  if (head.slice(0, BINARY_CHECK_CHARACTERS).includes('\0'))
    throw new FileProblem('this is not text in UTF-8; if it is UTF-16, say so with --encoding utf-16le');
  const lines = (head.startsWith('\x1b[') ? stripVTControlCharacters(head) : head).split(
    LINE_END,
    HEAD_LINES,
  );
  const [first = '', second] = lines.filter((line) => !COMMENT.test(line));
  if (/^\s*<[?!a-z]/i.test(first)) throw new FileProblem(`this is HTML or XML. ${KNOWN_FORMATS}`);
  const starts = lines.map((line) => line.slice(0, TELLING_CHARACTERS));
  const other = SOURCES.find(({ otherOutput }) =>
    starts.slice(0, TITLE_LINES).some((line) => otherOutput?.test(line)),
  );
  if (other && !options.columns)
    throw new FileProblem(`this output of ${other.format} is not read; ${other.hint}. ${KNOWN_FORMATS}`);
  const { table, source = sourceWith(table.header, table.delimiter === undefined) } =
    !/^\s*(\{|\[\s*([{\]]|$))/.test(first)
      ? textTable(file, lines, starts, options)
      : second !== undefined && isWholeObject(first)
        ? await jsonLinesTable(file)
        : await documentTable(await readDocument(file), options, style);
  return { table: source?.regroup?.(table) ?? table, source };
}

/** The first source that can make a table. */
function claim(tableOf: (source: Source) => Table | undefined): Opened | undefined {
  for (const source of SOURCES) {
    const table = tableOf(source);
    if (table) return { table, source };
  }
  return undefined;
}

function textTable(file: TextFile, lines: string[], starts: string[], options: ReadOptions): Opened {
  const long = lines.findIndex((line) => line.length > LONGEST_LINE);
  if (long >= 0) throw lineTooLong().at(file.name, `line ${long + 1}`);
  const known = !options.header && claim((source) => source.fromText?.(file, starts, options));
  if (known) return known;
  const layout = findLayout(lines, options);
  if (!layout) throw new FileProblem('the file is empty');
  if (layout.header.length > MOST_COLUMNS)
    throw new FileProblem(`it has more than the limit of ${MOST_COLUMNS} columns`, 'LIMIT_EXCEEDED');
  return { table: delimitedTable(file, layout) };
}

/** The first line of a document may end in a brace too, but leaves others open. */
function isWholeObject(line: string): boolean {
  const brackets = line.replace(/\\./g, '').replace(/"[^"]*"/g, '');
  return /^\s*\{.*\},?\s*$/s.test(line) && brackets.split(/[{[]/).length <= brackets.split(/[}\]]/).length;
}

async function jsonTable(rows: Table['rows'], format: 'json' | 'jsonl'): Promise<Table> {
  const header = [...new Set((await firstRows(rows(), SAMPLE_RECORDS)).flatMap((row) => row.header))];
  return { format, header, place: format === 'json' ? 'record' : 'line', rows };
}

async function jsonLinesTable(file: TextFile): Promise<Opened> {
  let source: Source | undefined;
  // Asking every source about a line is slow, so that ends with the first lines if none of them is known.
  let [isSampling, isKnown] = [true, false];
  function recordsIn(value: unknown): unknown[] {
    const records = isSampling || isKnown ? knownRecords(value, (found) => (source ??= found)) : undefined;
    isKnown ||= records !== undefined && records[0] !== value;
    return records ?? [value];
  }
  async function* rows(): AsyncIterable<TableRow[]> {
    const toRow = rowMaker();
    const read = (text: string, line: number): TableRow[] => {
      try {
        return parseJsonValues(text.trim().replace(/,$/, ''))
          .flatMap(recordsIn)
          .map((record) => toRow(record, line));
      } catch (error) {
        return [{ line, header: [], cells: [], fault: notJson(error) }];
      }
    };
    for await (const { first, lines } of lineBatches(file))
      yield lines.flatMap((text, index) => (COMMENT.test(text) ? [] : read(text, first + index)));
  }
  const table = await jsonTable(rows, 'jsonl');
  isSampling = false;
  return { table, source };
}

async function readDocument(file: TextFile): Promise<unknown> {
  const text = await file.head(LARGEST_DOCUMENT + 1);
  if (text.length > LARGEST_DOCUMENT)
    throw new FileProblem(
      `a JSON document may have ${LARGEST_DOCUMENT / 2 ** 20} MiB at most; JSON Lines and CSV have no limit, so convert it, as with jq -c '.[]'`,
      'LIMIT_EXCEEDED',
    );
  // Comments above the document become blanks, so that positions still count from the top.
  const start = /^\s*[{[]/m.exec(text.slice(0, LONGEST_LINE))?.index ?? 0;
  try {
    const values = parseJsonValues(
      text.slice(0, start).replace(/[^\r\n]/g, ' ') + text.slice(start).trimEnd().replace(/```$/, ''),
    );
    return values.length === 1 ? values[0] : values;
  } catch (error) {
    const position = Number(/position (\d+)/.exec(messageOf(error))?.[1] ?? NaN);
    const place = Number.isNaN(position)
      ? undefined
      : `line ${text.slice(0, position).split(LINE_END).length}`;
    throw new FileProblem(notJson(error)).at(file.name, place);
  }
}

async function documentTable(document: unknown, options: ReadOptions, style: InstantStyle): Promise<Opened> {
  const whole = claim((each) => each.fromDocument?.(document, options, style));
  if (whole) return whole;
  let source: Source | undefined;
  const lists = isObject(document)
    ? Object.values(document).filter((value) => Array.isArray(value) && isObject(value[0]))
    : [];
  const records =
    knownRecords(document, (found) => (source ??= found)) ??
    [lists.length === 1 ? lists[0] : document].flat();
  function* rows(): Iterable<TableRow[]> {
    const toRow = rowMaker();
    for (let from = 0; from < records.length; from += SAMPLE_RECORDS)
      yield records
        .slice(from, from + SAMPLE_RECORDS)
        .map((record, index) => toRow(record, from + index + 1));
  }
  return { table: { ...(await jsonTable(rows, 'json')), isWrapped: lists.length > 0 }, source };
}
