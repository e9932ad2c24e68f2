// Tells which source a file is from.
import { keyOf } from '../columns.js';
import * as exported from '../sources/index.js';
import type { Source } from '../sources/source.js';
import { isObject, type JsonObject } from './json.js';

const DEEPEST_WRAPPING = 8;
/** How many records are looked at to tell what a file holds. */
export const SAMPLE_RECORDS = 200;

export const SOURCES: Source[] = Object.entries(exported)
  .sort(([a], [b]) => (a < b ? -1 : 1))
  .map(([, source]) => source);
const LISTS = SOURCES.flatMap(({ lists = {} }) => Object.entries(lists));

export const KNOWN_FORMATS = `Besides tables in CSV or JSON, forerun reads the exports of ${[...new Set(SOURCES.map(({ format }) => format))].join(', ')}`;

/** The columns that identify some source, and so help to find a header among title lines. */
export const SIGN_KEYS = new Set(SOURCES.flatMap(({ signs = [] }) => signs.join(' ').split(/[ |]/)));

export function sourceWith(header: readonly string[], isJson: boolean): Source | undefined {
  const present = new Set(header.flatMap((label) => [keyOf(label), `=${label.trim().toLowerCase()}`]));
  if (isJson) present.add('{}');
  const shows = (sign: string): boolean =>
    sign.split(' ').every((choices) => choices.split('|').some((key) => present.has(key)));
  return SOURCES.find(({ signs }) => signs?.some(shows));
}

/** The records of a known program, out of the pages and folders around them. `found` hears whose they are. */
export function knownRecords(
  value: unknown,
  found: (source: Source) => void,
  depth = 0,
): unknown[] | undefined {
  const within = (inner: unknown): unknown[] | undefined => knownRecords(inner, found, depth + 1);
  if (depth > DEEPEST_WRAPPING) return undefined;
  if (Array.isArray(value))
    return value.slice(0, SAMPLE_RECORDS).some(within)
      ? value.flatMap((item: unknown) => within(item) ?? [item])
      : undefined;
  if (!isObject(value)) return undefined;
  for (const source of SOURCES) {
    const records = source.records?.(value);
    if (records) return (found(source), records);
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
