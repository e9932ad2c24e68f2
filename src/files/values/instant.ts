import { ambiguous, FileProblem, LeftOut, quoted } from '../problems.js';
import { parseDate } from './date.js';
import { parseNumber } from './number.js';
import { DAY_MS, type Style, type Zone } from './style.js';

/** What is known of a column of instants. */
interface Instants {
  /** The unit that the user gave, in seconds. */
  given?: number;
  /** The one that the header names. */
  labelled?: number;
  zone?: Zone;
  /** A placeholder such as 1970 or the year 1 leaves its row out. */
  mayBeUnset?: boolean;
}

const UNSET = 'a date that was never set';
/** Epoch seconds passed this in 1973, and nobody counts that many seconds from the start of a recording. */
const FIRST_EPOCH_SECOND = 1e8;
/** The year 5138. An epoch number is in the first of these units that puts it before then. */
const LAST_EPOCH_SECOND = 1e11;
const EPOCH_UNITS = [1, 1e-3, 1e-6, 1e-9];
/** A relative time may grow somewhat past the first epoch second, but not to this. */
const LAST_RELATIVE_SECOND = 5e8;
/** The range of `Date`. */
const LATEST_TIME = 8.64e15;
/** Spreadsheets count days from 30 December 1899. */
const SPREADSHEET_EPOCH_DAYS = 25_569;
/** Day numbers from 1999 to 2050. */
const SPREADSHEET_DAYS = { from: 36_500, to: 55_000 };
/** What Go, .NET, Windows, databases and spreadsheets write for a date that was never set. */
const UNSET_YEAR = /^(000[01]|1601|1753|1899|1900|9999)[-/]|^\d\d?[-/.]\d\d?[-/.](0001|1899|1900|9999)\b/;
const COMPACT_DATE = /^(19[7-9]\d|20\d\d)(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?$/;

/** Reads a column of dates, of epoch numbers, whose size tells their unit, or of times since a recording began. */
export function instantReader(style: Style, column: Instants = {}): (cell: string | number) => number {
  const { given, labelled, zone = style.zone, mayBeUnset } = column;
  const { start = 0 } = style.options;
  const startDay = new Date(start).toISOString().replace('.000Z', 'Z').replace('T00:00:00Z', '');
  let relative: boolean | undefined;

  function refuseUnset(isEarly: boolean, cell: string | number, fallback: 'calendar' | 'recording'): void {
    if (!mayBeUnset) return;
    if (isEarly && style.origin.choose(['recording'], String(cell), fallback) === 'calendar')
      throw new LeftOut(UNSET);
    if (!isEarly && style.origin.seen.size === 0) style.origin.observe(fallback, String(cell));
  }

  function fromNumber(value: number, cell: string | number): number {
    if (given === DAY_MS / 1000) return zone(Math.round((value - SPREADSHEET_EPOCH_DAYS) * DAY_MS));
    if (typeof cell === 'string' && /^\d[.,]\d{1,7}E\+\d\d$/.test(cell) && value >= FIRST_EPOCH_SECOND)
      throw new FileProblem(`${quoted(cell)} has lost digits in a spreadsheet; export the file again`);
    const unit = given ?? labelled;
    const mayBeDay = value > SPREADSHEET_DAYS.from && value < SPREADSHEET_DAYS.to;
    if (mayBeDay && relative === undefined && unit === undefined)
      throw ambiguous(
        `${quoted(cell)} may be a spreadsheet's date (--unit time=d) or seconds (--unit time=s)`,
      );
    const small = value * (given ?? 1) < FIRST_EPOCH_SECOND;
    refuseUnset(value <= 0, cell, small ? 'recording' : 'calendar');
    if (style.survey === 'under way' && value <= 0) return 0;
    relative ??= small;
    if (relative ? value * (unit ?? 1) >= LAST_RELATIVE_SECOND : small)
      throw new FileProblem(`${quoted(cell)} does not count from the same start as the times before it`);
    if (relative) {
      style.note(`Times count from the start of the recording, taken as ${startDay} (--start).`);
      return start + Math.round(value * (unit ?? 1) * 1000);
    }
    const bySize = EPOCH_UNITS.find((each) => value * each < LAST_EPOCH_SECOND) ?? EPOCH_UNITS.at(-1)!;
    if (given === undefined && labelled !== undefined && labelled !== bySize)
      style.note(
        'The epoch times do not fit the unit in their header, and were read by their size (--unit).',
      );
    return Math.round(value * ((given ?? bySize) * 1000));
  }

  return (cell) => {
    if (mayBeUnset && typeof cell === 'string' && UNSET_YEAR.test(cell)) throw new LeftOut(UNSET);
    const isDate = given === undefined && relative !== true && COMPACT_DATE.test(String(cell));
    const value = isDate ? undefined : parseNumber(cell, style);
    const time = value === undefined ? parseDate(String(cell), style, zone) : fromNumber(value, cell);
    if (value === undefined) {
      relative ??= false;
      const isEarly = time < 1000 * FIRST_EPOCH_SECOND;
      refuseUnset(isEarly, cell, isEarly && time !== 0 ? 'recording' : 'calendar');
    }
    if (!(Math.abs(time) <= LATEST_TIME))
      throw new FileProblem(`${quoted(cell)} is too far off to be a time`);
    return time;
  };
}
