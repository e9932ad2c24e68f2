import { messageOf } from '../../core/errors.js';
import { keyOf } from '../columns.js';
import { sourceWith } from '../known-sources.js';
import { FileProblem } from '../problems.js';
import type { TextFile } from '../text-file.js';
import { lineBatches } from './lines.js';
import { type Cell, MOST_COLUMNS, type TableRow, type Table } from './table.js';

export type JsonObject = Record<string, unknown>;

/** How many records are looked at to tell what a file holds. */
const SAMPLE_RECORDS = 200;
const DEEPEST = 3;
const DEEPEST_WRAPPING = 8;
const MOST_HEADERS = 1000;
/** The lists in which known programs wrap their records, and the fields that a record takes from its wrapper. */
const LISTS: Record<string, Record<string, string[]>> = {
  allBuilds: { job: ['fullName', 'name'] },
  builds: { job: ['fullName', 'name'] },
  lastBuild: { job: ['fullName', 'name'] },
  jobs: { workflowName: ['workflowName'], execution: ['databaseId'], headBranch: ['headBranch'] },
  workflow_runs: {},
  check_runs: {},
  task_instances: {},
  dag_runs: {},
};
const WRAPS = new RegExp(`^\\s*\\[|"(${Object.keys(LISTS).join('|')})"`);

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isComment(line: string): boolean {
  return /^\s*(#|\/\/|```|$)/.test(line);
}

/** Python writes NaN for what is unknown, which JSON does not allow. */
function withoutNaN(text: string): string {
  if (!text.includes('NaN')) return text;
  let inString = false;
  return text.replace(/\\.|"|\bNaN\b/g, (token) => {
    if (token === '"') inString = !inString;
    return token === 'NaN' && !inString ? 'null' : token;
  });
}

/** One value, or several in a row, as `gh api --paginate` and `jq` write them. */
export function parseJsonValues(text: string): unknown[] {
  const values: unknown[] = [];
  for (let rest = withoutNaN(text); ;) {
    try {
      values.push(JSON.parse(rest));
      return values;
    } catch (error) {
      const end = Number(/after JSON at position (\d+)/.exec(messageOf(error))?.[1]);
      if (!/[{[]/.test(rest[end] ?? '')) throw error;
      values.push(JSON.parse(rest.slice(0, end)));
      rest = rest.slice(end);
    }
  }
}

/** The records of a known program, out of the pages and folders around them. Undefined if there are none. */
export function knownRecords(value: unknown, depth = 0): unknown[] | undefined {
  if (depth > DEEPEST_WRAPPING) return undefined;
  if (Array.isArray(value)) {
    const found = value.map((item) => knownRecords(item, depth + 1));
    return found.some(Boolean)
      ? found.flatMap((records, index) => records ?? [value[index] as unknown])
      : undefined;
  }
  if (!isObject(value)) return undefined;
  for (const [list, inherited] of Object.entries(LISTS)) {
    const records = knownRecords(value[list], depth + 1);
    const own = Object.entries(inherited).map(([name, from]) => [
      name,
      from.map((each) => value[each]).find(Boolean),
    ]);
    const shared = Object.fromEntries(own.filter(([, field]) => field !== undefined)) as JsonObject;
    if (records) return records.map((record) => ({ ...shared, ...(record as object) }));
  }
  return sourceWith(Object.keys(value).map(keyOf), true) && [value];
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
  if (Array.isArray(value) && Array.isArray(value[0])) return JSON.stringify(value);
  return flat ? value.join(' ') : typeof value === 'boolean' ? String(value) : '(nested)';
}

/** Turns records into rows, in which `{ probe: { cpu } }` is the column `probe.cpu`. */
function rowMaker(): (record: unknown, line: number) => TableRow {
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
    if (headers.size > MOST_HEADERS) headers.clear();
    if (!headers.has(key)) headers.set(key, names);
    return { line, header: headers.get(key)!, cells };
  };
}

function columnsOf(rows: TableRow[]): string[] {
  return [...new Set(rows.slice(0, SAMPLE_RECORDS).flatMap((row) => row.header))];
}

export function recordTable(records: unknown[], format: Table['format'] = 'json'): Table {
  function* rows(): Iterable<TableRow[]> {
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
  async function* rows(): AsyncIterable<TableRow[]> {
    const toRow = rowMaker();
    const read = (text: string, line: number): TableRow[] => {
      try {
        const rows: TableRow[] = [];
        for (const value of parseJsonValues(text.trim().replace(/,$/, '')))
          for (const record of (WRAPS.test(text) && knownRecords(value)) || [value])
            rows.push(toRow(record, line));
        return rows;
      } catch (error) {
        return [{ line, header: [], cells: [], fault: notJson(error) }];
      }
    };
    for await (const { first, lines } of lineBatches(file))
      yield lines.flatMap((text, index) => (isComment(text) ? [] : read(text, first + index)));
  }
  const sample: TableRow[] = [];
  for await (const batch of rows())
    if (sample.push(...batch.slice(0, SAMPLE_RECORDS)) >= SAMPLE_RECORDS) break;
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
