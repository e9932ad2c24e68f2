import { PROBE_KINDS, type ProbeTimes } from '../../core/run.js';
import type { NewRun } from '../../store/types.js';
import { type Column, NAMES } from '../columns.js';
import { signalOf } from '../export.js';
import { ambiguous, listed, Problem, quoted } from '../problems.js';
import type { Cell } from '../tables/table.js';
import { parseDuration } from '../values/duration.js';
import { parseNumber, parseQuantity } from '../values/number.js';
import { unitFactor } from '../values/units.js';
import { outcomeGetter } from './outcomes.js';
import type { Getter, Picker } from './picker.js';

/** A run as a row gives it, before it has its job and its id. */
export interface RunDraft {
  name?: string;
  run: NewRun;
  /** What its source calls it, which need not be unique. */
  sourceId?: string;
}

/** Reads a row, or says why it is left out. */
export type RowReader<Draft> = (cells: Cell[]) => Draft | string;

const OWN_SIGNAL = /^(psi_\w+|runnable|steal|throttled)$/;
const SUMMARY = /^\s*((grand |sub)?totals?|sum|average|mean|avg|median|count)\b/i;

export function holdsRuns(picker: Picker): boolean {
  if (picker.mapped('seconds')?.length ?? picker.named([...NAMES.seconds, 'elapsedraw']).length) return true;
  return picker.pick('time') !== undefined && picker.pick('end') !== undefined;
}

function durationColumn(picker: Picker): Column | undefined {
  const { format } = picker.context.table;
  const elapsed = format === 'sacct' ? picker.pick('seconds', ['elapsed', 'elapsedraw']) : undefined;
  if (elapsed) return elapsed;
  const found = picker.mapped('seconds') ? [] : picker.named(NAMES.seconds);
  if (format === 'nextflow') {
    const column = picker.pick('seconds', ['realtime']);
    if (column) return column;
    throw ambiguous(
      '"realtime" is missing and "duration" includes queueing; take it with --column seconds=duration',
    );
  }
  if (found.length > 1 && !['seconds', 'tapp'].includes(found[0]!.key))
    throw ambiguous(
      `${listed(found.map(({ label }) => label))} could each be the run time; choose with --column seconds=NAME`,
    );
  return picker.pick('seconds');
}

/** Stops a file whose bare run times are far longer than its runs lasted, as milliseconds are. One row tells. */
function unitCheck(
  picker: Picker,
  column: Column,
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
      if (!(error instanceof Problem)) throw error;
      // The import does not need the end, so one that cannot be read is no fault.
      settled = true;
    }
    if (!(span >= 1)) return;
    settled = true;
    if (seconds <= 100 * span) return;
    const problem = ambiguous(
      `${seconds} cannot be seconds, since the run ended after ${span} s; give the unit, as in --unit seconds=ms`,
    );
    throw Object.assign(problem, { column: column.label.trim() });
  };
}

/** `named` is false where the caller reads the job's name itself. */
export function runRowReader(picker: Picker, { named = true } = {}): RowReader<RunDraft> {
  const { table, style, options } = picker.context;
  const [slurm, nextflow] = [table.format === 'sacct', table.format === 'nextflow'];
  const column = durationColumn(picker);
  const factor =
    picker.factor('seconds', column) ??
    (nextflow ? 1e-3 : slurm || column?.key === 'seconds' ? 1 : undefined);
  const duration = picker.getter(column, (cell) => {
    if (factor === undefined && column!.key !== 'tapp' && /^[\d.,]+$/.test(String(cell)))
      style.note(`${quoted(column!.label.trim())} was read as seconds (--unit seconds=ms).`);
    if (nextflow && factor === 1e-3 && /^[1-9]\d*$/.test(String(cell)))
      style.note('Bare run times were read as milliseconds, as in a raw trace (--unit seconds=s).');
    return parseDuration(cell, factor, style);
  });
  const timeColumn = picker.pick('time', slurm || nextflow ? [...NAMES.time, 'submit'] : undefined);
  const endColumn = timeColumn && column ? undefined : picker.pick('end');
  const [start, end] = [picker.instant('time', timeColumn), picker.instant('end', endColumn)];
  const checkUnit =
    column && timeColumn && factor === undefined ? unitCheck(picker, column, start) : undefined;
  const jobColumn = picker.pick('job', nextflow ? ['process', 'name'] : undefined);
  const idColumn = picker.pick(
    'id',
    slurm ? ['jobid', 'jobidraw'] : nextflow ? ['hash', 'taskid'] : undefined,
  );
  const [job, id, host] = [picker.text(jobColumn), picker.text(idColumn), picker.text(picker.pick('host'))];
  const keepsId = idColumn?.key === 'id' || picker.mapped('id') !== undefined;
  const outcome = outcomeGetter(picker);
  const [size, probe, signals] = [sizeGetter(picker), probeGetter(picker), signalsGetter(picker)];

  return (cells) => {
    if (isSummary(cells, timeColumn ?? endColumn, jobColumn)) return 'a row of totals';
    const sourceId = id(cells);
    if (slurm && /^\d[\d_+]*\./.test(sourceId ?? '')) return 'a step of a job';
    const ending = outcome(cells)!;
    if (ending === 'unfinished') return 'not run, or not finished';
    const [started, ended] = [start(cells), end(cells)];
    if (slurm && timeColumn && started === undefined) return 'not run, or not finished';
    const span = started === undefined || ended === undefined ? undefined : (ended - started) / 1000;
    const seconds = duration(cells) ?? span;
    if (seconds === undefined) return 'no run time';
    checkUnit?.(cells, seconds);
    if (seconds < 0) throw new Problem('the run ends before it starts');
    if (seconds === 0 && ending === 'ok') return 'a run time of zero';
    const time = started ?? (ended === undefined ? undefined : ended - Math.round(1000 * seconds));
    const run: NewRun = {
      // A number is mostly a row's number, which the next export gives to another run.
      id: keepsId && sourceId !== undefined && !/^[\d.,]+$/.test(sourceId) ? sourceId : undefined,
      time,
      host: host(cells) ?? options.host,
      seconds,
      outcome: ending,
      size: size(cells),
      probe: probe(cells),
      signals: signals(cells),
    };
    const name = nextflow ? job(cells)?.replace(/(?<=.) \(.*\)$/s, '') : job(cells);
    if (named && jobColumn && name === undefined)
      style.note('Runs without a job are named after the file, or by --job.');
    if (slurm && name?.endsWith('+'))
      style.note('sacct cut some job names short; export with --parsable2 to keep them whole.');
    return { name, run, sourceId: slurm || nextflow || idColumn?.key !== 'id' ? sourceId : undefined };
  };
}

/** A job may be called "sum", but then its row has a time, or the file has none. */
export function isSummary(cells: Cell[], time?: Column, name?: Column): boolean {
  const index = cells.findIndex((cell) => cell !== undefined && cell !== '');
  if (typeof cells[index] !== 'string' || !SUMMARY.test(cells[index])) return false;
  if (time) return index === time.index || String(cells[time.index] ?? '').trim() === '';
  return index !== name?.index || /^(grand )?total:?$/i.test(cells[index].trim());
}

function sizeGetter(picker: Picker): Getter<number> {
  const { options, style } = picker.context;
  const column = picker.pick('size');
  // Any unit will do for a size, so one that is not of bytes is left as it is.
  const factor = unitFactor('size', options.units?.size ?? column?.unit ?? '') ?? 1;
  return picker.getter(column, (cell) => parseQuantity(cell, 'size', factor, style).value);
}

function probeGetter(picker: Picker): Getter<ProbeTimes> {
  const method = picker.text(picker.pick('probe.method'));
  const times = PROBE_KINDS.map((kind) => {
    const column = picker.pick(`probe.${kind}`);
    const factor = picker.factor(`probe.${kind}`, column);
    const get = picker.getter(column, (cell) => parseDuration(cell, factor, picker.context.style));
    return { kind, get };
  });
  return (cells) => {
    let probe: ProbeTimes | undefined;
    for (const { kind, get } of times) {
      const seconds = get(cells);
      if (seconds === 0) picker.context.style.note('A probe time of zero was taken as not measured.');
      else if (seconds !== undefined) (probe ??= {})[kind] = seconds;
    }
    const name = method(cells);
    if (name !== undefined) (probe ??= {}).method = name;
    return probe;
  };
}

function signalsGetter(picker: Picker): Getter<Record<string, number>> {
  const { options, style } = picker.context;
  const asked = new Set(options.signals?.map((name) => picker.labelled(name)));
  const getters = picker.columns.flatMap((column) => {
    const plain = column.label
      .trim()
      .replace(/(?<=[a-z])(?=[A-Z])|[\s-]+/g, '_')
      .toLowerCase();
    const name =
      signalOf(column.label) ??
      (OWN_SIGNAL.test(plain) ? plain : asked.has(column) ? column.label.trim() : undefined);
    if (name === undefined) return [];
    const get = picker.getter(column, (cell) => {
      const percent = typeof cell === 'string' && cell.endsWith('%');
      const value =
        typeof cell === 'number' ? cell : parseNumber(percent ? cell.slice(0, -1).trim() : cell, style);
      if (value !== undefined && Number.isFinite(value)) return percent ? value / 100 : value;
      throw new Problem(`${quoted(cell)} is not a number`);
    });
    return [{ name, get }];
  });
  getters.sort((a, b) => (a.name < b.name ? -1 : 1));
  return (cells) => {
    const found: [string, number][] = [];
    for (const { name, get } of getters) {
      const value = get(cells);
      if (value !== undefined) found.push([name, value]);
    }
    return found.length === 0 ? undefined : Object.fromEntries(found);
  };
}
