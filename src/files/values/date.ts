import { ambiguous, FileProblem, quoted } from '../problems.js';
import { type DateOrder, offsetOf, type Style } from './style.js';

type Day = [year: number, month: number, day: number];

const LONGEST_DATE = 80;
const CLOCK =
  /(?:T|,?\s+(?:at\s+)?|_)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?(?![a-z]))?\s*(.*)$/i;
const COMPACT = /^(\d{4})(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)?(Z|[+-]\d{2,4})?)?$/;
const NUMERIC = /^(\d{1,4})([-./])\s?(\d\d?)\2\s?(\d{1,4})$/;
const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+/i;

/** Epoch milliseconds from a written date, with or without a time of day and a zone. */
export function parseDate(cell: string, style: Style, usualZone = style.zone): number {
  const unreadable = (): FileProblem =>
    new FileProblem(`${quoted(cell)} is not a date such as 2024-03-01 14:30:00`);
  if (cell.length > LONGEST_DATE) throw unreadable();
  const text = cell.replace(
    COMPACT,
    (_, year, month, day, hour = '00', minute = '00', second = '00', zone = '') =>
      `${year}-${month}-${day}T${hour}:${minute}:${second}${zone}`,
  );
  const clock = CLOCK.exec(text);
  const [, hour = '0', minute = '0', second = '0', fraction = '0', half, rest = ''] = clock ?? [];
  // `date` puts the year last: Fri Mar 1 14:30:00 UTC 2024.
  const lateYear = /(?:^|\s)\d{4}$/.exec(rest);
  const zone = lateYear ? rest.slice(0, lateYear.index) : rest;
  const day = parseDay(text.slice(0, clock?.index) + (lateYear ? ` ${lateYear[0]}` : ''), style);
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hour);
  if (!day || !exists(day) || Number(hour) > (half ? 12 : 23) || Number(minute) > 59 || Number(second) > 60)
    throw unreadable();
  const clockMs =
    Date.UTC(day[0], day[1] - 1, day[2], hours, Number(minute), Number(second)) +
    Math.round(1000 * Number(`0.${fraction}`));
  if (zone === '') return usualZone(clockMs);
  const offset = offsetOf(zone.replace(/(?<=\d)\s*(?:\(.*\)|\[.*\]|[A-Z]{3,5})$/, ''));
  if (offset !== undefined) return clockMs - offset;
  if (!/^[a-z]{2,5}$/i.test(zone)) throw unreadable();
  if (style.options.timeZone !== undefined) return usualZone(clockMs);
  throw ambiguous(`the zone of ${quoted(cell)} may mean several places; name it with --time-zone`);
}

function exists([year, month, day]: Day): boolean {
  if (year < 1900 || month < 1 || month > 12 || day < 1) return false;
  return day <= 28 || day <= new Date(Date.UTC(year, month, 0)).getUTCDate();
}

/** Two digits are a year from 1969 to 2068, as POSIX has it. */
function fullYear(digits: string): number {
  return Number(digits) + (digits.length > 2 ? 0 : Number(digits) < 69 ? 2000 : 1900);
}

function parseDay(text: string, { order }: Style): Day | undefined {
  const [, first, separator, second = '', third = ''] = NUMERIC.exec(text) ?? [];
  if (first === undefined) return parseNamedMonth(text);
  if (first.length === 4) return [Number(first), Number(second), Number(third)];
  const readings: Record<DateOrder, Day> = {
    dmy: [fullYear(third), Number(second), Number(first)],
    mdy: [fullYear(third), Number(first), Number(second)],
    ymd: [fullYear(first), Number(second), Number(third)],
  };
  const yearMayLead = third.length === 2 && first.length === 2 && separator === '-';
  const fitting = (['dmy', 'mdy'] as const).filter((each) => exists(readings[each]));
  if (yearMayLead && exists(readings.ymd)) return readings[order.choose([...fitting, 'ymd'], text)];
  if (fitting.length === 0) return undefined;
  if (fitting.length === 1) order.observe(fitting[0]!, text);
  if (fitting.length === 1 || Number(first) === Number(second)) return readings[fitting[0]!];
  // No country that writes dates with points puts the month first.
  return readings[order.choose(fitting, text, separator === '.' ? 'dmy' : undefined)];
}

function parseNamedMonth(text: string): Day | undefined {
  const parts = text
    .replace(WEEKDAY, '')
    .toLowerCase()
    .replace(/(?<=\d)(st|nd|rd|th)\b/, '')
    .split(/[-\s,./]+/);
  const name = parts.find((part) => /^[a-z]{3,}$/.test(part));
  const month = name === undefined ? 0 : 1 + MONTHS.findIndex((each) => each.startsWith(name));
  const [first, second] = parts.filter((part) => /^\d+$/.test(part));
  if (month === 0 || parts.length !== 3 || first === undefined || second === undefined) return undefined;
  return first.length === 4
    ? [Number(first), month, Number(second)]
    : [fullYear(second), month, Number(first)];
}
