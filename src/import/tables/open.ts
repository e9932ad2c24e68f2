import { messageOf } from '../../core/errors.js';
import type { ReadOptions } from '../options.js';
import { FileProblem, quoted } from '../problems.js';
import type { TextFile } from '../text-file.js';
import type { InstantStyle } from '../values/instant.js';
import { cloudWatchTable, isCloudWatch } from './cloudwatch.js';
import { delimitedTable } from './delimited.js';
import {
  cellOf,
  hyperfineTable,
  isComment,
  isObject,
  jsonLinesTable,
  notJson,
  parseJson,
  property,
  recordTable,
} from './json.js';
import { findLayout } from './layout.js';
import { LINE_END, lineTooLong } from './lines.js';
import { prometheusTable } from './prometheus.js';
import { LARGEST_DOCUMENT, LONGEST_LINE, MOST_COLUMNS, type Table } from './table.js';
import { vmstatHeader, vmstatTable } from './vmstat.js';

/** Tells the format from the content; the file's name plays no part. */
export async function openTable(file: TextFile, options: ReadOptions, style: InstantStyle): Promise<Table> {
  const lines = (await file.head(LONGEST_LINE + 2)).split(LINE_END, 1000);
  const content = lines.filter((line) => !isComment(line));
  if (/^\s*(\{|\[\s*([{\]]|$))/.test(content[0] ?? '')) {
    const isRecord = (line = ''): boolean => /^\s*\{.*\},?\s*$/s.test(line);
    if (isRecord(content[0]) && content.length > 1) return jsonLinesTable(file);
    const document = await readDocument(file);
    return documentTable(document, options, style);
  }
  if (/^\s*<[?!a-z]/i.test(content[0] ?? ''))
    throw new FileProblem('this is HTML or XML, which cannot be imported');
  const long = lines.findIndex((line) => line.length > LONGEST_LINE);
  if (long >= 0) throw lineTooLong().at(file.name, `line ${long + 1}`);
  const vmstat = vmstatHeader(lines);
  if (vmstat !== undefined) return vmstatTable(file, vmstat, options);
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
      `a JSON document may have ${LARGEST_DOCUMENT / 2 ** 20} MiB at most; JSON Lines and CSV have no limit`,
      'LIMIT_EXCEEDED',
    );
  // Comments above the document become blanks, so that positions still count from the top.
  const start = /^\s*[{[]/m.exec(text.slice(0, LONGEST_LINE))?.index ?? 0;
  try {
    return parseJson(
      text.slice(0, start).replace(/[^\r\n]/g, ' ') + text.slice(start).trimEnd().replace(/```$/, ''),
    );
  } catch (error) {
    const position = Number(/position (\d+)/.exec(messageOf(error))?.[1] ?? NaN);
    const place = Number.isNaN(position)
      ? undefined
      : `line ${text.slice(0, position).split(LINE_END).length}`;
    throw new FileProblem(notJson(error)).at(file.name, place);
  }
}

function documentTable(document: unknown, options: ReadOptions, style: InstantStyle): Table {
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
