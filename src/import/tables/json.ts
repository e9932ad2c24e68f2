import { messageOf } from '../../core/errors.js';
import { FileProblem } from '../problems.js';
import type { TextFile } from '../text-file.js';
import { lineBatches } from './lines.js';
import { type Cell, MOST_COLUMNS, type Row, type Table } from './table.js';

export type JsonObject = Record<string, unknown>;

/** How many records are looked at to tell what a file holds. */
const SAMPLE_RECORDS = 200;
const DEEPEST = 3;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isComment(line: string): boolean {
  return /^\s*(#|\/\/|```|$)/.test(line);
}

/** Python writes NaN for what is unknown, which JSON does not allow. */
export function parseJson(text: string): unknown {
  if (!text.includes('NaN')) return JSON.parse(text);
  let inString = false;
  const mended = text.replace(/\\.|"|\bNaN\b/g, (token) => {
    if (token === '"') inString = !inString;
    return token === 'NaN' && !inString ? 'null' : token;
  });
  return JSON.parse(mended);
}

export function notJson(error: unknown): string {
  return `it is not valid JSON (${messageOf(error).replace(/\s+/g, ' ')})`;
}

/** A property, whatever the letter case of its name. */
export function property(object: unknown, name: string): unknown {
  if (!isObject(object)) return undefined;
  const key = Object.keys(object).find((each) => each.replaceAll('_', '').toLowerCase() === name);
  return key === undefined ? undefined : object[key];
}

export function cellOf(value: unknown): Cell {
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (value === null || value === undefined) return undefined;
  const flat = Array.isArray(value) && value.every((item) => typeof item !== 'object');
  return flat ? value.join(' ') : typeof value === 'boolean' ? String(value) : '(nested)';
}

/** Turns records into rows, in which `{ probe: { cpu } }` is the column `probe.cpu`. */
function rowMaker(): (record: unknown, line: number) => Row {
  const headers = new Map<string, string[]>();
  return (record, line) => {
    const names: string[] = [];
    const cells: Cell[] = [];
    const add = (object: JsonObject, prefix: string, depth: number): void => {
      for (const [name, value] of Object.entries(object)) {
        if (isObject(value) && depth < DEEPEST) add(value, `${prefix}${name}.`, depth + 1);
        else cells[names.push(prefix + name) - 1] = cellOf(value);
      }
    };
    if (!isObject(record)) return { line, header: [], cells, fault: 'it is not a JSON object' };
    add(record, '', 1);
    if (names.length > MOST_COLUMNS)
      return { line, header: [], cells, fault: `it has more than ${MOST_COLUMNS} fields` };
    const key = JSON.stringify(names);
    if (headers.size > 1000) headers.clear();
    if (!headers.has(key)) headers.set(key, names);
    return { line, header: headers.get(key)!, cells };
  };
}

function columnsOf(rows: Row[]): string[] {
  return [...new Set(rows.slice(0, SAMPLE_RECORDS).flatMap((row) => row.header))];
}

export function recordTable(records: unknown[], format: Table['format'] = 'json'): Table {
  function* rows(): Iterable<Row[]> {
    const toRow = rowMaker();
    for (let from = 0; from < records.length; from += SAMPLE_RECORDS)
      yield records
        .slice(from, from + SAMPLE_RECORDS)
        .map((record, index) => toRow(record, from + index + 1));
  }
  const [first = []] = rows();
  return { format, header: columnsOf(first), place: 'record', rows };
}

export async function jsonLinesTable(file: TextFile): Promise<Table> {
  async function* rows(): AsyncIterable<Row[]> {
    const toRow = rowMaker();
    const read = (text: string, line: number): Row => {
      try {
        return toRow(parseJson(text.trim().replace(/,$/, '')), line);
      } catch (error) {
        return { line, header: [], cells: [], fault: notJson(error) };
      }
    };
    for await (const { first, lines } of lineBatches(file))
      yield lines.flatMap((text, index) => (isComment(text) ? [] : read(text, first + index)));
  }
  const sample: Row[] = [];
  for await (const batch of rows()) if (sample.push(...batch) >= SAMPLE_RECORDS) break;
  return { format: 'jsonl', header: columnsOf(sample), place: 'line', rows };
}

/** `hyperfine --export-json`: a job for each command. */
export function hyperfineTable(results: unknown[]): Table {
  const records = results.flatMap((result, index) => {
    const [times, codes] = [property(result, 'times'), property(result, 'exitcodes')];
    if (!Array.isArray(times)) throw new FileProblem(`result ${index + 1} has no "times"`);
    return times.map((seconds: unknown, run) => ({
      job: property(result, 'command'),
      seconds,
      // A run that a signal ended has null for its code.
      outcome: !Array.isArray(codes) || run >= codes.length ? 'ok' : ((codes[run] as unknown) ?? 'killed'),
    }));
  });
  return recordTable(records, 'hyperfine');
}
