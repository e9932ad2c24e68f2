import { stripVTControlCharacters } from 'node:util';
import { messageOf } from '../../core/errors.js';
import type { ReadOptions } from '../options.js';
import { FileProblem, quoted } from '../problems.js';
import type { TextFile } from '../text-file.js';
import type { InstantStyle } from '../values/instant.js';
import { cloudWatchTable, isCloudWatch } from './cloudwatch.js';
import { delimitedTable } from './delimited.js';
import { dockerStatsTable } from './docker-stats.js';
import { dstatTable } from './dstat.js';
import {
  cellOf,
  hyperfineTable,
  isComment,
  isObject,
  jsonLinesTable,
  knownRecords,
  notJson,
  parseJsonValues,
  property,
  recordTable,
} from './json.js';
import { findLayout } from './layout.js';
import { LINE_END, lineTooLong } from './lines.js';
import { prometheusTable } from './prometheus.js';
import { sarTable } from './sar.js';
import { swfTable } from './swf.js';
import { LARGEST_DOCUMENT, LONGEST_LINE, MOST_COLUMNS, type Table } from './table.js';
import { vmstatTable } from './vmstat.js';

/** How many lines, and how much of each, are looked at to tell the format. */
const HEAD_LINES = 1000;
const TELLING_CHARACTERS = 4096;
const BINARY_CHECK_CHARACTERS = 512;
const UNREADABLE: [firstLine: RegExp, hint: string][] = [
  [
    /^\{"sysstat":|^\S+\t-?\d+\t[\d :-]+(UTC)?\t(\S+\t\S*[%/]\S*\t|LINUX-RESTART)/,
    'this layout of sadf is not read; export with sadf -d',
  ],
  [/^\s*<[?!a-z]/i, 'this is HTML or XML; export CSV or JSON, or from sysstat with sadf -d'],
];
/** Each gives a table if the lines are the text output of its program. */
const TEXT_READERS = [vmstatTable, sarTable, dstatTable, dockerStatsTable, swfTable];

/** Tells the format from the content; the file's name plays no part. */
export async function openTable(file: TextFile, options: ReadOptions, style: InstantStyle): Promise<Table> {
  const head = await file.head(LONGEST_LINE + 2);
  if (head.slice(0, BINARY_CHECK_CHARACTERS).includes('\0'))
    throw new FileProblem('this is not text; save it as CSV in UTF-8');
  const lines = (head.startsWith('\x1b[') ? stripVTControlCharacters(head) : head).split(
    LINE_END,
    HEAD_LINES,
  );
  const content = lines.filter((line) => !isComment(line));
  const [, hint] = UNREADABLE.find(([start]) => start.test(content[0] ?? '')) ?? [];
  if (hint) throw new FileProblem(hint);
  if (/^\s*(\{|\[\s*([{\]]|$))/.test(content[0] ?? '')) {
    const isRecord = (line = ''): boolean => /^\s*\{.*\},?\s*$/s.test(line);
    if (isRecord(content[0]) && content.length > 1) return jsonLinesTable(file);
    const document = await readDocument(file);
    return documentTable(document, options, style);
  }
  const long = lines.findIndex((line) => line.length > LONGEST_LINE);
  if (long >= 0) throw lineTooLong().at(file.name, `line ${long + 1}`);
  const starts = lines.map((line) => line.slice(0, TELLING_CHARACTERS));
  for (const read of options.header ? [] : TEXT_READERS) {
    const table = read(file, starts, options);
    if (table) return table;
  }
  const layout = findLayout(lines, options);
  if (!layout) throw new FileProblem('the file is empty');
  if (layout.header.length > MOST_COLUMNS)
    throw new FileProblem(`it has more than the limit of ${MOST_COLUMNS} columns`, 'LIMIT_EXCEEDED');
  return delimitedTable(file, layout);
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

function documentTable(document: unknown, options: ReadOptions, style: InstantStyle): Table {
  const known = knownRecords(document);
  if (known) return recordTable(known);
  if (Array.isArray(document)) {
    const isSeries =
      isObject(property(document[0], 'metric')) && property(document[0], 'values') !== undefined;
    return isSeries ? prometheusTable(document, options) : recordTable(document);
  }
  if (isCloudWatch(document)) return cloudWatchTable(document, options, style);
  if (property(document, 'errortype') !== undefined)
    throw new FileProblem(
      `this is an error from Prometheus: ${quoted(cellOf(property(document, 'error')) ?? '')}`,
    );
  const data = property(document, 'data') ?? document;
  const [series, results] = [property(data, 'result'), property(document, 'results')];
  if (property(data, 'resulttype') !== undefined && Array.isArray(series))
    return prometheusTable(series, options);
  if (Array.isArray(results) && property(results[0], 'times') !== undefined) return hyperfineTable(results);
  const lists = Object.values(document as object).filter(
    (value) => Array.isArray(value) && isObject(value[0]),
  );
  return recordTable(lists.length === 1 ? (lists[0] as unknown[]) : [document]);
}
