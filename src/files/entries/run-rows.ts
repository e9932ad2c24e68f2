import type { NewRun } from '../../store/types.js';
import { type TableColumn, NAMES } from '../columns.js';
import { ambiguous, quoted } from '../problems.js';
import type { Cell } from '../tables/table.js';
import { readDuration } from '../values/number.js';
import { outcomeGetters } from './outcomes.js';
import { labelsOf, type Picker, type RowReader } from './picker.js';
import { addDetails, detailsOf } from './run-details.js';

/** A run as a row gives it, before it has its job and its id. */
export interface RunDraft {
  run: NewRun;
  /** What its source calls it, which need not be unique. */
  sourceId?: string;
  /**
   * What its id is made from, where that differs from the run. These are the row's plain values, before a signal, a
   * step or a source's conventions are considered, so that a better reading of a row does not make it another run.
   */
  plain: Pick<NewRun, 'seconds' | 'outcome' | 'host'>;
}

export const UNFINISHED = 'not run, or not finished';
const DAY_SECONDS = 86_400;
const LONGEST_DAYS = 365;
/** A bare run time this many times the span from start to end is in a smaller unit than seconds. */
const WRONG_UNIT_RATIO = 100;
/** A run that is stopped at its limit ends about this near to it: a limit may count from earlier, and a kill takes time. */
const AT_LIMIT = { from: 0.99, to: 1.05, graceSeconds: 60 };

export function holdsRuns(picker: Picker): boolean {
  if (picker.all('seconds').length > 0) return true;
  return picker.pick('time') !== undefined && picker.pick('end') !== undefined;
}

function durationColumn(picker: Picker): TableColumn | undefined {
  const isOpen = !picker.mapped('seconds') && picker.context.source?.columns?.seconds === undefined;
  const found = isOpen ? picker.named(NAMES.seconds) : [];
  if (found.length > 1 && !['seconds', 'tapp'].includes(found[0]!.key))
    throw ambiguous(`${labelsOf(found)} could each be the run time; choose with --column seconds=NAME`);
  return picker.pick('seconds');
}

export function runRowReader(picker: Picker): RowReader<RunDraft> {
  const { source, style, options } = picker.context;
  const column = durationColumn(picker);
  const factor = picker.factor('seconds', column) ?? (column?.key === 'seconds' ? 1 : undefined);
  const isSourcesMs = !options.units?.seconds && source?.units?.[column?.key ?? ''] === 'ms';
  const duration = picker.getter(column, (cell) => {
    if (/^[-−]\d/.test(String(cell))) return -1;
    if (factor === undefined && column!.key !== 'tapp' && /^[\d.,]+$/.test(String(cell)))
      style.note(`${quoted(column!.label.trim())} was read as seconds (--unit seconds=ms).`);
    if (isSourcesMs && /^[1-9]\d*$/.test(String(cell)))
      style.note(
        `Bare run times were read as milliseconds, as ${source.format} writes them (--unit seconds=s).`,
      );
    return readDuration(cell, factor, style);
  });
  const [timeColumn, endColumn] = [picker.pick('time'), picker.pick('end')];
  const start = picker.instant('time', timeColumn);
  // Beside a start and a run time, the end serves only to check the run time's unit, which one row does.
  const needsEnd = !timeColumn || !column;
  let checksUnit = !needsEnd && factor === undefined;
  const anyEnd = picker.instant('end', needsEnd || checksUnit ? endColumn : undefined);
  const end = needsEnd ? anyEnd : picker.lenient(anyEnd);
  // A wait ends at a start, which a column such as `timestamp` need not be.
  const isStart = /start|begin/.test(timeColumn?.key ?? '') || picker.mapped('submitted');
  const submittedColumn = isStart ? picker.pick('submitted') : undefined;
  const submitted = picker.lenient(picker.instant('submitted', submittedColumn, false));
  const [jobColumn, idColumn] = [picker.pick('job'), picker.pick('id')];
  const job = picker.name('job');
  const id = picker.text(idColumn);
  const keepsId = idColumn?.key === 'id' || picker.mapped('id') !== undefined;
  const { status, cause } = outcomeGetters(picker);
  const details = detailsOf(picker);
  const isTotal = picker.totalsTest(timeColumn ?? endColumn, jobColumn);
  const longest = DAY_SECONDS * (source?.longestDays ?? LONGEST_DAYS);

  function timesOf(cells: Cell[], stated = NaN): { time?: number; seconds: number } {
    const started = start(cells) ?? NaN;
    let ended = (needsEnd || checksUnit ? end(cells) : undefined) ?? NaN;
    // A run that seems to end before it began, in the hour that repeats, ended when the clock showed that time again.
    if (ended < started) ended = style.repeated.get(ended) ?? ended;
    const span = (ended - started) / 1000;
    if (checksUnit && span >= 1 && stated > WRONG_UNIT_RATIO * span) {
      const problem = `${stated} cannot be seconds, since the run ended after ${span} s; give the unit, as in --unit seconds=ms`;
      throw Object.assign(ambiguous(problem), { column: column!.label.trim() });
    }
    if (span >= 1) checksUnit = false;
    const time = timeColumn ? started : ended - Math.round(1000 * stated);
    return { time: Number.isNaN(time) ? undefined : time, seconds: column ? stated : span };
  }

  function read(cells: Cell[]): RunDraft | string {
    const ending = status(cells) as NewRun['outcome'];
    const stated = duration(cells);
    // A row that has no run time of its own is left out, whatever its other cells hold.
    const isEmpty = column && (stated === undefined || (stated === 0 && ending === 'ok'));
    const { time, seconds } = isEmpty ? { seconds: stated ?? NaN } : timesOf(cells, stated);
    if (Number.isNaN(seconds)) return 'no run time';
    if (seconds < 0) return 'a negative run time';
    if (seconds > longest)
      return `a run time of more than ${longest / DAY_SECONDS} days${factor === undefined && column ? ', if it is in seconds (--unit)' : ''}`;
    if (seconds === 0 && ending === 'ok') return 'a run time of zero';
    const sourceId = id(cells);
    const run: NewRun = {
      // A number is mostly a row's number, which the next export gives to another run.
      id: keepsId && sourceId !== undefined && !/^[\d.,]+$/.test(sourceId) ? sourceId : undefined,
      time,
      host: options.host,
      seconds,
      outcome: ending,
    };
    addDetails(run, details, cells);
    const queued = run.queuedSeconds ?? ((time ?? NaN) - (submitted(cells) ?? NaN)) / 1000;
    run.queuedSeconds = queued >= 0 && queued <= longest ? queued : undefined;
    const died = ending === 'timeout' ? undefined : cause(cells);
    if (died === 'outOfMemory') endForMemory(run);
    else run.outcome = (died ?? ending) !== 'ok' && isAtLimit(run) ? 'timeout' : (died ?? ending);
    if (jobColumn && job(cells) === undefined)
      style.note('Runs without a job are named after the file, or by --job.');
    const plain = { seconds, outcome: ending, host: run.host };
    return { run, plain, sourceId: idColumn?.key === 'id' ? undefined : sourceId };
  }

  const skip = (cells: Cell[]): string | false =>
    isTotal(cells) || (status(cells) === 'unfinished' && UNFINISHED);
  return { name: job, skip, read };
}

function isAtLimit({ seconds, limitSeconds = NaN }: NewRun): boolean {
  return (
    seconds >= AT_LIMIT.from * limitSeconds && seconds <= AT_LIMIT.to * limitSeconds + AT_LIMIT.graceSeconds
  );
}

/** Marks a run as killed for lack of memory. Samples can miss a peak, and it needed at least what it was allowed. */
export function endForMemory(run: NewRun, limitBytes = 0): void {
  const peakMemory = Math.max(run.usage?.peakMemory ?? 0, limitBytes);
  run.outcome = 'killed';
  run.usage = { ...run.usage, ...(peakMemory > 0 && { peakMemory }), outOfMemory: true };
}
