import { ambiguous, FileProblem, LeftOut, quoted } from '../problems.js';
import type { Convention } from './convention.js';
import { type DateStyle, parseDate } from './date.js';
import { type NumberStyle, parseNumber } from './number.js';

export interface InstantStyle extends NumberStyle, DateStyle {
  /** Whether the file has real dates, among which a time of zero is one that was never set. */
  origin: Convention<'calendar' | 'recording'>;
  /** For each reading of the zone's clock that occurs twice, the later instant by the earlier. */
  repeated: Map<number, number>;
  /** The instant from which relative times count. */
  start: number;
  note: (text: string) => void;
}

/** Epoch seconds passed this in 1973, and nobody counts that many seconds from the start of a recording. */
const FIRST_EPOCH_SECOND = 1e8;
/** The year 5138. An epoch number is in the first of these units that puts it before then. */
const LAST_EPOCH_SECOND = 1e11;
const EPOCH_UNITS = [1, 1e-3, 1e-6, 1e-9];
/** A relative time may grow somewhat past the first epoch second, but not to this. */
const LAST_RELATIVE_SECOND = 5e8;
/** The range of `Date`. */
const LATEST_TIME = 8.64e15;
const DAY_SECONDS = 86_400;
/** Spreadsheets count days from 30 December 1899. */
const SPREADSHEET_EPOCH_DAYS = 25_569;
/** Day numbers from 1999 to 2050. */
const SPREADSHEET_DAYS = { from: 36_500, to: 55_000 };
/** What Go, .NET, Windows, databases and spreadsheets write for a date that was never set. */
const UNSET_YEAR = /^(000[01]|1601|1753|1899|1900|9999)[-/]|^\d\d?[-/.]\d\d?[-/.](0001|1899|1900|9999)\b/;
const COMPACT_DATE = /^(19[7-9]\d|20\d\d)(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?$/;

/**
 * A reader for one column of instants: dates, epoch numbers, whose size tells their unit, or times counted from
 * the start of a recording. `given` is the user's unit in seconds, and `labelled` the header's. With
 * `mayBeUnset`, a placeholder such as 1970 or the year 1 leaves its row out.
 */
export function instantReader(
  style: InstantStyle,
  given?: number,
  labelled?: number,
  mayBeUnset = false,
): (cell: string | number) => number {
  let relative: boolean | undefined;

  function refuseUnset(isEarly: boolean, cell: string | number, fallback: 'calendar' | 'recording'): void {
    if (!mayBeUnset) return;
    if (isEarly && style.origin.choose(['recording'], String(cell), fallback) === 'calendar')
      throw unsetDate();
    if (!isEarly && !style.origin.settled) style.origin.observe(fallback, String(cell));
  }

  function fromNumber(value: number, cell: string | number): number {
    if (given === DAY_SECONDS)
      return style.zone(Math.round((value - SPREADSHEET_EPOCH_DAYS) * DAY_SECONDS * 1000));
    if (typeof cell === 'string' && /^\d[.,]\d{1,7}E\+\d\d$/.test(cell) && value >= FIRST_EPOCH_SECOND)
      throw new FileProblem(`${quoted(cell)} has lost digits in a spreadsheet; export the file again`);
    const unit = given ?? labelled;
    if (
      relative === undefined &&
      unit === undefined &&
      value > SPREADSHEET_DAYS.from &&
      value < SPREADSHEET_DAYS.to
    )
      throw ambiguous(
        `${quoted(cell)} may be a spreadsheet's date (--unit time=d) or seconds (--unit time=s)`,
      );
    const small = value * (given ?? 1) < FIRST_EPOCH_SECOND;
    refuseUnset(value <= 0, cell, small ? 'recording' : 'calendar');
    if (style.origin.searching && value <= 0) return 0;
    relative ??= small;
    if (relative ? value * (unit ?? 1) >= LAST_RELATIVE_SECOND : small)
      throw new FileProblem(`${quoted(cell)} does not count from the same start as the times before it`);
    if (relative) {
      style.note(`Times count from the start of the recording, taken as ${dayOf(style.start)} (--start).`);
      return style.start + Math.round(value * (unit ?? 1) * 1000);
    }
    const bySize = EPOCH_UNITS.find((each) => value * each < LAST_EPOCH_SECOND) ?? EPOCH_UNITS.at(-1)!;
    if (given === undefined && labelled !== undefined && labelled !== bySize)
      style.note(
        'The epoch times do not fit the unit in their header, and were read by their size (--unit).',
      );
    return Math.round(value * ((given ?? bySize) * 1000));
  }

  return (cell) => {
    if (mayBeUnset && typeof cell === 'string' && UNSET_YEAR.test(cell)) throw unsetDate();
    const isDate = given === undefined && relative !== true && COMPACT_DATE.test(String(cell));
    const value = isDate ? undefined : typeof cell === 'number' ? cell : parseNumber(cell, style);
    const time = value === undefined ? parseDate(String(cell), style) : fromNumber(value, cell);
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

function unsetDate(): LeftOut {
  return new LeftOut('a date that was never set');
}

function dayOf(time: number): string {
  return new Date(time).toISOString().replace(/(T00:00:00)?\.000Z$/, (_, midnight) => (midnight ? '' : 'Z'));
}
