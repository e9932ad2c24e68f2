import type { NewRun } from '../../store/types.js';
import { type TableColumn, NAMES } from '../columns.js';
import { ambiguous, FileProblem, listed, quoted } from '../problems.js';
import type { Cell } from '../tables/table.js';
import { readDuration } from '../values/amount.js';
import type { RowReader } from './drafts.js';
import { outcomeGetters } from './outcomes.js';
import type { Getter, Picker } from './picker.js';
import {
  labelsGetter,
  limitGetter,
  overMemoryReader,
  probeGetter,
  signalsGetter,
  sizeGetter,
  usageReader,
} from './run-details.js';

/** A run as a row gives it, before it has its job and its id. */
export interface RunDraft {
  run: NewRun;
  /** What its source calls it, which need not be unique. */
  sourceId?: string;
  /**
   * What its id is made from, where that differs from the run. These are the row's plain values, before a signal, a
   * step or a source's conventions are considered, so that a better reading of a row does not make it another run.
   */
  plain?: Pick<NewRun, 'seconds' | 'outcome' | 'host'>;
}

const SUMMARY = /^\s*((grand |sub)?totals?|sum|average|mean|avg|median|count)\b/i;
const DAY_SECONDS = 86_400;
const LONGEST_DAYS = 365;
/** A bare run time this many times the span from start to end is in a smaller unit than seconds. */
const WRONG_UNIT_RATIO = 100;
const UNFINISHED = 'not run, or not finished';

export function holdsRuns(picker: Picker): boolean {
  if (picker.all('seconds').length > 0) return true;
  return picker.pick('time') !== undefined && picker.pick('end') !== undefined;
}

function durationColumn(picker: Picker): TableColumn | undefined {
  const isOpen = !picker.mapped('seconds') && !picker.context.source?.columns?.seconds;
  const found = isOpen ? picker.named(NAMES.seconds) : [];
  if (found.length > 1 && !['seconds', 'tapp'].includes(found[0]!.key))
    throw ambiguous(
      `${listed(found.map(({ label }) => label))} could each be the run time; choose with --column seconds=NAME`,
    );
  return picker.pick('seconds');
}

/** Stops a file whose bare run times are far longer than its runs lasted, as milliseconds are. One row tells. */
function unitCheck(
  picker: Picker,
  column: TableColumn,
  start: Getter<number>,
): (cells: Cell[], seconds: number) => void {
  const endColumn = picker.pick('end');
  const end = picker.instant('end', endColumn);
  let settled = endColumn === undefined;
  return (cells, seconds) => {
    if (settled) return;
    let span = NaN;
    try {
      span = ((end(cells) ?? NaN) - (start(cells) ?? NaN)) / 1000;
    } catch (error) {
      if (!(error instanceof FileProblem)) throw error;
      // The import does not need the end, so one that cannot be read is no fault.
      settled = true;
    }
    if (!(span >= 1)) return;
    settled = true;
    if (seconds <= WRONG_UNIT_RATIO * span) return;
    const problem = ambiguous(
      `${seconds} cannot be seconds, since the run ended after ${span} s; give the unit, as in --unit seconds=ms`,
    );
    throw Object.assign(problem, { column: column.label.trim() });
  };
}

/** The runs of an `exported` file were in a store, so none of them is implausible. */
export function runRowReader(picker: Picker, { exported = false } = {}): RowReader<RunDraft> {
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
  const timeColumn = picker.pick('time');
  const endColumn = timeColumn && column ? undefined : picker.pick('end');
  if (endColumn?.key === 'updatedat' && !picker.mapped('end'))
    style.note("A run's last update was taken as its end.");
  const start = picker.instant('time', timeColumn, { mayBeUnset: !exported });
  const end = picker.instant('end', endColumn);
  const checkUnit =
    column && timeColumn && factor === undefined ? unitCheck(picker, column, start) : undefined;
  const [jobColumn, idColumn, hostColumn] = [picker.pick('job'), picker.pick('id'), picker.pick('host')];
  const plainHost =
    NAMES.host.includes(hostColumn?.stem ?? '') || picker.mapped('host') ? hostColumn : undefined;
  const [job, id, host] = [picker.name('job'), picker.text(idColumn), picker.text(hostColumn)];
  const writtenHost = picker.text(plainHost && { ...plainHost, remove: undefined });
  const keepsId = idColumn?.key === 'id' || picker.mapped('id') !== undefined;
  const { status, cause } = outcomeGetters(picker);
  const [size, probe, signals] = [sizeGetter(picker), probeGetter(picker), signalsGetter(picker)];
  const [labels, limit, usage] = [labelsGetter(picker), limitGetter(picker), usageReader(picker)];
  const execution = picker.lenient(picker.name('execution'));
  const longest = exported ? Infinity : DAY_SECONDS * (source?.longestDays ?? LONGEST_DAYS);
  const overMemory = overMemoryReader(picker);
  const slurm = source?.format === 'sacct';

  function read(cells: Cell[], steps: Cell[][] = []): RunDraft | string {
    const ending = status(cells)!;
    if (ending === 'unfinished') return UNFINISHED;
    const [started, ended] = [start(cells), end(cells)];
    if (slurm && timeColumn && started === undefined) return UNFINISHED;
    const span = started === undefined || ended === undefined ? undefined : (ended - started) / 1000;
    const seconds = duration(cells) ?? span;
    if (seconds === undefined) return 'no run time';
    checkUnit?.(cells, seconds);
    if (seconds < 0) return 'a negative run time';
    if (seconds > longest)
      return `a run time of more than ${longest / DAY_SECONDS} days${factor === undefined && column ? ', if it is in seconds (--unit)' : ''}`;
    if (seconds === 0 && ending === 'ok') return 'a run time of zero';
    const outOfMemory =
      ending !== 'timeout' &&
      ([cells, ...steps].some((row) => cause(row) === 'outOfMemory') || overMemory(cells, steps));
    const died = ending === 'timeout' ? undefined : cause(cells);
    const sourceId = id(cells);
    const run: NewRun = {
      // A number is mostly a row's number, which the next export gives to another run.
      id: keepsId && sourceId !== undefined && !/^[\d.,]+$/.test(sourceId) ? sourceId : undefined,
      time: started ?? (ended === undefined ? undefined : ended - Math.round(1000 * seconds)),
      host: host(cells) ?? options.host,
      seconds,
      outcome: outOfMemory || died === 'outOfMemory' ? 'killed' : (died ?? ending),
      size: size(cells),
      probe: probe(cells),
      signals: signals(cells),
      labels: labels(cells),
      limitSeconds: limit(cells),
      execution: execution(cells),
      usage: usage(cells, steps, seconds, outOfMemory),
    };
    if (!exported && jobColumn && job(cells) === undefined)
      style.note('Runs without a job are named after the file, or by --job.');
    if (slurm && job(cells)?.endsWith('+'))
      style.note('sacct cut some job names short; export with --parsable2 to keep them whole.');
    const plainSeconds = isSourcesMs && source.format === 'jenkins' ? Math.round(1000 * seconds) : seconds;
    const plain = { seconds: plainSeconds, outcome: ending, host: writtenHost(cells) ?? options.host };
    return { run, plain, sourceId: idColumn?.key === 'id' ? undefined : sourceId };
  }

  return {
    name: job,
    read: (cells, steps) =>
      isSummary(cells, timeColumn ?? endColumn, jobColumn) ? 'a row of totals' : read(cells, steps),
    skipTests: [
      (cells) => isSummary(cells, timeColumn ?? endColumn, jobColumn) && 'a row of totals',
      (cells) => status(cells) === 'unfinished' && UNFINISHED,
      (cells) =>
        cells.length === picker.columns.length &&
        !endColumn &&
        duration(cells) === undefined &&
        'no run time',
      (cells) =>
        cells.length === picker.columns.length &&
        duration(cells) === 0 &&
        status(cells) === 'ok' &&
        'a run time of zero',
    ],
  };
}

/** A job may be called "sum", but then its row has a time, or the file has none. */
export function isSummary(cells: Cell[], time?: TableColumn, name?: TableColumn): boolean {
  const index = cells.findIndex((cell) => cell !== undefined && cell !== '');
  if (typeof cells[index] !== 'string' || !SUMMARY.test(cells[index])) return false;
  if (time) return index === time.index || String(cells[time.index] ?? '').trim() === '';
  return index !== name?.index || /^(grand )?total:?$/i.test(cells[index].trim());
}
