import { messageOf } from '../../core/errors.js';
import { type Cell, MOST_COLUMNS, NESTED, type TableRow } from './table.js';

export type JsonObject = Record<string, unknown> & { [SKIP]?: string };

/** A source sets this on a record that is no run, to the reason why. */
export const SKIP = Symbol('skip');

const DEEPEST = 3;
const MOST_HEADERS = 1000;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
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

export function notJson(error: unknown): string {
  return `it is not valid JSON (${messageOf(error).replace(/\s+/g, ' ')})`;
}

/** The value at a path such as `status.startTime`, whatever the letter case and underscores of its names. */
export function property(object: unknown, path: string): unknown {
  if (!isObject(object)) return undefined;
  const plain = (name: string): string => name.replaceAll('_', '').toLowerCase();
  const wanted = `${plain(path)}.`;
  const key = Object.keys(object).find((each) => wanted.startsWith(`${plain(each)}.`));
  if (key === undefined) return undefined;
  const rest = wanted.slice(plain(key).length + 1, -1);
  return rest === '' ? object[key] : property(object[key], rest);
}

export function textAt(object: unknown, path: string): string | undefined {
  return cellOf(property(object, path))?.toString() || undefined;
}

export function listAt(object: unknown, path: string): unknown[] {
  const value = property(object, path);
  return Array.isArray(value) ? value : [];
}

export function cellOf(value: unknown): Cell {
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (value === null || value === undefined) return undefined;
  if (!Array.isArray(value)) return typeof value === 'boolean' ? String(value) : NESTED;
  if (value.every((item) => typeof item !== 'object')) return value.join(' ');
  return value.every(Array.isArray) ? JSON.stringify(value) : NESTED;
}

/** Turns records into rows, in which `{ probe: { cpu } }` is the column `probe.cpu`. */
export function rowMaker(): (record: unknown) => Omit<TableRow, 'line'> {
  const headers = new Map<string, string[]>();
  return (record) => {
    const names: string[] = [];
    const cells: Cell[] = [];
    const add = (object: JsonObject, prefix: string, depth: number): void => {
      for (const name of Object.keys(object)) {
        const value = object[name];
        if (isObject(value) && depth < DEEPEST) add(value, `${prefix}${name}.`, depth + 1);
        else cells[names.push(prefix + name) - 1] = cellOf(value);
      }
    };
    if (!isObject(record)) return { header: [], cells, fault: 'it is not a JSON object' };
    add(record, '', 1);
    if (names.length > MOST_COLUMNS)
      return { header: [], cells, fault: `it has more than ${MOST_COLUMNS} fields` };
    const key = JSON.stringify(names);
    if (headers.size > MOST_HEADERS) headers.clear();
    if (!headers.has(key)) headers.set(key, names);
    return { header: headers.get(key)!, cells, skip: record[SKIP] };
  };
}
