// Tells a file's format and source from its content.
import { messageOf } from '../../core/errors.js';
import { keyOf } from '../columns.js';
import { FileProblem } from '../problems.js';
import * as exported from '../sources/index.js';
import type { Source } from '../sources/source.js';
import { LINE_END, LONGEST_LINE, type TextFile } from '../text-file.js';
import type { Style } from '../values/style.js';
import { delimitedTable } from './delimited.js';
import { isObject, type JsonObject, notJson, parseJsonValues, rowMaker } from './json.js';
import { seriesTable } from './series.js';
import { firstRows, type LineParser, lineRows, type Table, type TableRow } from './table.js';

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
/** How many records are looked at to tell what a file holds. */
const SAMPLE_RECORDS = 200;
const DEEPEST_WRAPPING = 8;
const LARGEST_DOCUMENT = 32 * 2 ** 20;

const SOURCES: Source[] = Object.entries(exported)
  .sort(([a], [b]) => (a < b ? -1 : 1))
  .map(([, source]) => source);
const LISTS = SOURCES.flatMap(({ lists = {} }) => Object.entries(lists));
/** The columns that identify some source, and so help to find a header among title lines. */
const SIGN_KEYS = SOURCES.flatMap(({ signs = [] }) => signs.join(' ').match(/\w{2,}/g) ?? []);

export const KNOWN_FORMATS = `Besides tables in CSV or JSON, forerun reads the exports of ${[...new Set(SOURCES.map(({ format }) => format))].join(', ')}`;

export async function openTable(file: TextFile, style: Style): Promise<Opened> {
  const head = await file.head(LONGEST_LINE);
  if (head.slice(0, BINARY_CHECK_CHARACTERS).includes('\0'))
    throw new FileProblem('this is not text in UTF-8; if it is UTF-16, say so with --encoding utf-16le');
  const lines = head.split(LINE_END, HEAD_LINES);
  const [first = '', second] = lines.filter((line) => !COMMENT.test(line));
  if (/^\s*<[?!a-z]/i.test(first)) throw new FileProblem(`this is HTML or XML. ${KNOWN_FORMATS}`);
  const titles = lines.slice(0, TITLE_LINES).map((line) => line.slice(0, TELLING_CHARACTERS));
  const other = SOURCES.find(({ otherOutput }) => titles.some((line) => otherOutput?.test(line)));
  if (other && !style.options.columns)
    throw new FileProblem(`this output of ${other.format} is not read; ${other.hint}. ${KNOWN_FORMATS}`);
  let opened: Opened;
  if (!/^\s*(\{|\[\s*([{\]]|$))/.test(first)) opened = textTable(file, lines, style);
  else if (second !== undefined && isWholeObject(first)) opened = await jsonLinesTable(file);
  else opened = await documentTable(await readDocument(file), style);
  const { table, source = sourceWith(table.header, table.format !== 'csv') } = opened;
  return { table: source?.regroup?.(table) ?? table, source };
}

function sourceWith(header: readonly string[], isJson: boolean): Source | undefined {
  const present = new Set(header.flatMap((label) => [keyOf(label), `=${label.trim().toLowerCase()}`]));
  if (isJson) present.add('{}');
  const shows = (sign: string): boolean =>
    sign.split(' ').every((choices) => choices.split('|').some((key) => present.has(key)));
  return SOURCES.find(({ signs }) => signs?.some(shows));
}

/** The records of a known program, out of the pages and folders around them. `found` hears whose they are. */
function knownRecords(value: unknown, found: (source: Source) => void, depth = 0): unknown[] | undefined {
  const within = (inner: unknown): unknown[] | undefined => knownRecords(inner, found, depth + 1);
  if (depth > DEEPEST_WRAPPING) return undefined;
  if (Array.isArray(value))
    return value.slice(0, SAMPLE_RECORDS).some(within)
      ? value.flatMap((item: unknown) => within(item) ?? [item])
      : undefined;
  if (!isObject(value)) return undefined;
  for (const source of SOURCES) {
    const records = source.records?.(value);
    if (!records) continue;
    found(source);
    return records;
  }
  for (const [list, inherited] of LISTS) {
    const own = Object.entries(inherited).map(([name, from]) => [
      name,
      from.map((each) => value[each]).find(Boolean),
    ]);
    const shared = Object.fromEntries(own.filter(([, field]) => field !== undefined)) as JsonObject;
    const records = within(value[list]);
    if (records) return records.map((record) => ({ ...shared, ...(record as object) }));
  }
  return sourceWith(Object.keys(value), true) && [value];
}

function textTable(file: TextFile, lines: string[], { options }: Style): Opened {
  const head = { name: file.name, lines: lines.map((line) => line.slice(0, TELLING_CHARACTERS)), options };
  for (const source of options.header ? [] : SOURCES) {
    const { header } = source.fromText?.(head) ?? {};
    const rows: Table['rows'] = () => lineRows(file, source.fromText!(head)!.parse, header);
    if (header) return { table: { format: 'csv', header, rows }, source };
  }
  return { table: delimitedTable(file, lines, options, SIGN_KEYS) };
}

/** The first line of a document may end in a brace too, but leaves others open. */
function isWholeObject(line: string): boolean {
  const brackets = line.replace(/\\./g, '').replace(/"[^"]*"/g, '');
  return /^\s*\{.*\},?\s*$/s.test(line) && brackets.split(/[{[]/).length <= brackets.split(/[}\]]/).length;
}

async function jsonTable(rows: Table['rows'], format: 'json' | 'jsonl'): Promise<Table> {
  const header = [...new Set((await firstRows(rows(), SAMPLE_RECORDS)).flatMap((row) => row.header))];
  return { format, header, rows };
}

async function jsonLinesTable(file: TextFile): Promise<Opened> {
  let source: Source | undefined;
  // Asking every source about a line is slow, so that ends with the first lines if none of them is known.
  let isSampling = true;
  let isKnown = false;
  function recordsIn(value: unknown): unknown[] {
    const records = isSampling || isKnown ? knownRecords(value, (found) => (source ??= found)) : undefined;
    isKnown ||= records !== undefined && records[0] !== value;
    return records ?? [value];
  }
  const toRow = rowMaker();
  const parse: LineParser = (text) => {
    if (COMMENT.test(text)) return undefined;
    try {
      return parseJsonValues(text.trim().replace(/,$/, '')).flatMap(recordsIn).map(toRow);
    } catch (error) {
      return { fault: notJson(error) };
    }
  };
  const table = await jsonTable(() => lineRows(file, parse), 'jsonl');
  isSampling = false;
  return { table, source };
}

async function readDocument(file: TextFile): Promise<unknown> {
  const text = await file.head(LARGEST_DOCUMENT + 2);
  if (text.length > LARGEST_DOCUMENT + 1)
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

async function documentTable(document: unknown, style: Style): Promise<Opened> {
  for (const source of SOURCES) {
    const series = source.series?.(document, style);
    if (series) return { table: seriesTable(series), source };
  }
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
        .map((record, index) => ({ line: from + index + 1, ...toRow(record) }));
  }
  return { table: { ...(await jsonTable(rows, 'json')), isWrapped: lists.length > 0 }, source };
}
