// How one file writes numbers and dates. Most values show it; those that fit either way follow the others.
import { attempt } from '../../core/errors.js';
import type { ReadOptions } from '../options.js';
import { ambiguous, FileProblem } from '../problems.js';

export type DecimalMark = '.' | ',';
export type DateOrder = 'dmy' | 'mdy' | 'ymd';
/** Turns a clock's reading, given as if it were UTC, into epoch milliseconds. */
export type Zone = (clockMs: number) => number;

export const DAY_MS = 86_400_000;
const QUARTER_HOUR_MS = 900_000;
const MOST_CACHED_OFFSETS = 10_000;
const DECIMAL_COMMA = /^\s*\d+,(\d\d?|\d{4,})\s*%?$/;

/** Raised for a value that can be read in two ways. The file has to be surveyed until `seen` holds a choice. */
export class Unsettled extends Error {
  constructor(readonly seen: Set<unknown>) {
    super('unsettled');
  }
}

/** A choice that holds for a whole file or column, such as the order of day and month. */
class Convention<Choice extends string> {
  readonly seen = new Set<Choice>();
  #relied = false;

  constructor(
    private readonly style: Style,
    private readonly flag: string,
    private readonly given?: Choice,
  ) {}

  /** `text` can be read in this one way only. */
  observe(choice: Choice, text: string): void {
    if (this.given !== undefined && this.given !== choice)
      throw new FileProblem(`"${text}" does not fit ${this.flag} ${this.given}`);
    if (this.seen.add(choice).size > 1 && this.#relied)
      throw ambiguous(`"${text}" is written differently from other values; ${this.#remedy([...this.seen])}`);
  }

  /** The reading of a value that fits all `choices`. `fallback` holds where no other value tells. */
  choose(choices: Choice[], text: string, fallback?: Choice): Choice {
    if (this.given !== undefined || this.style.survey === 'under way') return this.given ?? choices[0]!;
    if (this.seen.size === 0 && this.style.survey === 'due') throw new Unsettled(this.seen);
    const [choice = fallback, other] = this.seen;
    if (choice === undefined || other !== undefined)
      throw ambiguous(`"${text}" can be read in more than one way; ${this.#remedy(choices)}`);
    this.#relied = true;
    return choice;
  }

  #remedy(choices: Choice[]): string {
    return `settle it with ${choices.map((each) => `${this.flag} ${each}`).join(' or ')}`;
  }
}

/** What the user has said of a file, what its values have shown so far, and what had to be assumed. */
export class Style {
  readonly notes = new Set<string>();
  readonly order: Convention<DateOrder>;
  /** Whether the file has real dates, among which a time of zero is one that was never set. */
  readonly origin = new Convention<'calendar' | 'recording'>(this, '--start');
  /** For times that name no zone. */
  readonly zone: Zone;
  /** For each reading of that zone's clock that occurs twice, the later instant by the earlier. */
  readonly repeated = new Map<number, number>();
  /** The column that is being read. */
  column = '';
  /** What `1.234` means when nothing tells. Files with semicolons have no such default, being mostly European. */
  usualMark: '.' | undefined = '.';
  readonly #columns = new Map<string, { marks: Convention<DecimalMark>; hasWhole?: boolean }>();
  readonly #marks = new Set<DecimalMark>();
  #commaElsewhere = false;

  /** @param survey - While the file is surveyed for evidence, values that fit either way get any reading. */
  constructor(
    readonly options: ReadOptions,
    public survey: 'due' | 'under way' | 'done' = 'due',
  ) {
    this.order = new Convention(this, '--date-order', options.dateOrder);
    const utc: Zone = (clockMs) => {
      this.note('Times without a zone were read as UTC (--time-zone).');
      return clockMs;
    };
    this.zone = options.timeZone === undefined ? utc : zoneNamed(options.timeZone, this.repeated)!;
  }

  note(text: string): void {
    if (this.survey === 'under way' || this.notes.has(text)) return;
    this.notes.add(text);
    this.options.onNote?.(text);
  }

  /** `text` has this decimal mark beyond doubt, or is a whole number. */
  observeMark(mark: DecimalMark | undefined, text: string): void {
    if (mark === undefined) this.#own().hasWhole = true;
    else {
      this.#marks.add(mark);
      this.#own().marks.observe(mark, text);
    }
  }

  /** Cells of any column, read or not. They can raise doubt about the decimal mark, and settle nothing. */
  glance(cells: readonly unknown[]): void {
    this.#commaElsewhere ||= cells.some((cell) => typeof cell === 'string' && DECIMAL_COMMA.test(cell));
  }

  /**
   * The decimal mark of a number such as `117,021`, whose only mark is `mark`. It follows the others of its column. It
   * follows other columns only if nothing speaks against that, since they may come from different programs.
   */
  chooseMark(mark: DecimalMark, text: string): DecimalMark {
    if (this.options.decimal !== undefined) return this.options.decimal;
    const { marks, hasWhole } = this.#own();
    const [shown, other] = this.#marks;
    // Decimal points throughout are too usual to be worth a survey.
    if (this.survey === 'due' && mark === this.usualMark && shown === mark && !other)
      marks.observe(mark, text);
    const doubtsComma = shown === ',' ? hasWhole : !shown || this.#commaElsewhere || !this.usualMark;
    const isDoubtful = other !== undefined || (mark === ',' && doubtsComma);
    return marks.choose(['.', ','], text, isDoubtful ? undefined : (shown ?? this.usualMark));
  }

  #own(): { marks: Convention<DecimalMark>; hasWhole?: boolean } {
    if (!this.#columns.has(this.column))
      this.#columns.set(this.column, { marks: new Convention(this, '--decimal') });
    return this.#columns.get(this.column)!;
  }
}

/** Milliseconds ahead of UTC for `Z`, `UTC`, `+01:00`, `GMT-5` and the like. */
export function offsetOf(text: string): number | undefined {
  const match = /^(?:z|utc|gmt|(?:utc|gmt)?\s*([+-])([01]?\d)(?::?([0-5]\d))?(?: utc)?)$/i.exec(text);
  if (!match) return undefined;
  return (match[1] === '-' ? -60_000 : 60_000) * (60 * Number(match[2] ?? 0) + Number(match[3] ?? 0));
}

/** A reading that occurs twice when the clocks go back is taken as the first, and `repeated` learns the second. */
export function zoneNamed(name: string, repeated?: Map<number, number>): Zone | undefined {
  const fixed = offsetOf(name);
  if (fixed !== undefined) return (clockMs) => clockMs - fixed;
  const timeZone = name === 'local' ? undefined : name;
  const format = attempt(() => new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' }));
  if (!format) return undefined;
  // Asking Intl takes microseconds, and offsets change only on quarter hours.
  const offsets = new Map<number, number>();
  const offsetAt = (time: number): number => {
    const quarter = Math.floor(time / QUARTER_HOUR_MS);
    if (offsets.size > MOST_CACHED_OFFSETS) offsets.clear();
    if (!offsets.has(quarter))
      offsets.set(quarter, offsetOf(/GMT(?:[+-]\d\d:\d\d)?/.exec(format.format(time))![0]) ?? 0);
    return offsets.get(quarter)!;
  };
  return (clockMs) => {
    const [before, after] = [offsetAt(clockMs - DAY_MS), offsetAt(clockMs + DAY_MS)];
    const [fitsBefore, fitsAfter] = [before, after].map((offset) => offsetAt(clockMs - offset) === offset);
    if (fitsBefore && fitsAfter && before !== after) repeated?.set(clockMs - before, clockMs - after);
    return clockMs - (fitsAfter && !fitsBefore ? after : before);
  };
}
