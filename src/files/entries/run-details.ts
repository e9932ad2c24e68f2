// What a row tells of a run besides its name, its times and its outcome.
import { PROBE_KINDS, type ProbeTimes, type RunUsage } from '../../core/run.js';
import type { TableColumn } from '../columns.js';
import { entryName } from '../export.js';
import { FileProblem, quoted } from '../problems.js';
import type { Cell } from '../tables/table.js';
import { PERCENT, readAmount, readDuration, unitFactor } from '../values/amount.js';
import { parseNumber } from '../values/number.js';
import { isFlag } from './outcomes.js';
import { type Getter, nameOf, type Picker } from './picker.js';

const OWN_SIGNAL = /^(psi_\w+|runnable|steal|throttled)$/;
/** Narrower than for other cells, since `none` and `NA` may be a codec and a region. */
const NO_LABEL = /^(|-|null|nan|n\/a|\\N)$/i;
const NO_LIMIT = /^(unlimited|inf(init[ey])?|invalid|partition.*|-1)$/i;
/** Memory is sampled now and then. A peak below this share of the limit that the run was killed at was missed. */
const PLAUSIBLE_PEAK_SHARE = 0.9;

export function sizeGetter(picker: Picker): Getter<number> {
  const { options, style } = picker.context;
  const column = picker.pick('size');
  // Any unit will do for a size, so one that is not of bytes is left as it is.
  const factor = unitFactor('size', options.units?.size ?? column?.unit ?? '') ?? 1;
  return picker.getter(column, (cell) => readAmount(cell, 'size', factor, style).value);
}

export function probeGetter(picker: Picker): Getter<ProbeTimes> {
  const { style } = picker.context;
  const times = PROBE_KINDS.map((kind): [string, Getter<unknown>] => {
    const column = picker.pick(`probe.${kind}`);
    const factor = picker.factor(`probe.${kind}`, column);
    const read = (cell: string | number): number | void =>
      readDuration(cell, factor, style) || style.note('A probe time of zero was taken as not measured.');
    return [kind, picker.getter(column, read)];
  });
  return recordGetter([...times, ['method', picker.text(picker.pick('probe.method'))]]);
}

export function signalsGetter(picker: Picker): Getter<Record<string, number>> {
  const { options, style } = picker.context;
  const asked = new Set(options.signals?.map((name) => picker.labelled(name)));
  const read = (cell: string | number): number => {
    const percent = typeof cell === 'string' && cell.endsWith('%');
    const value =
      typeof cell === 'number' ? cell : parseNumber(percent ? cell.slice(0, -1).trim() : cell, style);
    if (value !== undefined && Number.isFinite(value)) return percent ? value / 100 : value;
    throw new FileProblem(`${quoted(cell)} is not a number`);
  };
  const getters = picker.columns.flatMap((column): [string, Getter<number>][] => {
    const label = column.label.trim();
    const plain = label.replace(/(?<=[a-z])(?=[A-Z])|[\s-]+/g, '_').toLowerCase();
    const name =
      entryName('signals', column.label) ??
      (OWN_SIGNAL.test(plain) ? plain : asked.has(column) ? label : undefined);
    return name === undefined ? [] : [[name, picker.getter(column, read)]];
  });
  return recordGetter(getters.sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function labelsGetter(picker: Picker): Getter<Record<string, string>> {
  const { options, source } = picker.context;
  const names = new Map<TableColumn | undefined, string>();
  for (const column of options.labels?.map((name) => picker.labelled(name)) ?? [])
    if (column) names.set(column, column.label.trim());
  const asked = new Set(names.keys());
  for (const column of picker.columns) {
    const name = entryName('labels', column.label);
    if (name) names.set(column, name);
  }
  for (const [name, key] of Object.entries(source?.labels ?? {})) names.set(picker.labelled(key), name);
  const read = (cell: string | number): string | undefined =>
    NO_LABEL.test(String(cell).trim()) ? undefined : nameOf(String(cell).trim());
  return recordGetter(
    [...names].map(([column, name]) => {
      const get = picker.getter(column, read, true);
      return [name, asked.has(column) ? get : picker.lenient(get)];
    }),
  );
}

/** Gives the values that a row has, or nothing if it has none. */
function recordGetter<T>(getters: [name: string, get: Getter<T>][]): Getter<Record<string, T>> {
  return (cells) => {
    const found: [string, T][] = [];
    for (const [name, get] of getters) {
      const value = get(cells);
      if (value !== undefined) found.push([name, value]);
    }
    return found.length === 0 ? undefined : Object.fromEntries(found);
  };
}

/** A duration or an amount of memory. Zero counts as unknown, since programs write it for what they did not measure. */
function amountGetter(
  picker: Picker,
  field: 'limitSeconds' | 'usage.cpuSeconds' | 'usage.peakMemory',
  [column]: TableColumn[] = picker.all(field),
): Getter<number> {
  const { style } = picker.context;
  const [unit, example] = field === 'usage.peakMemory' ? ['bytes', 'KB'] : ['seconds', 'min'];
  const get = picker.getter(column, (cell) => {
    if (NO_LIMIT.test(String(cell)) || (column!.key === 'timeout' && isFlag(cell))) return undefined;
    const factor = picker.factor(field, column);
    if (factor === undefined && !column!.key.endsWith(unit) && /^[\d.,]+$/.test(String(cell)))
      style.note(`${quoted(column!.label.trim())} was read as ${unit} (--unit ${field}=${example}).`);
    const amount =
      unit === 'bytes'
        ? Math.round(readAmount(cell, field, factor ?? 1, style).value)
        : readDuration(cell, factor, style);
    return amount || undefined;
  });
  return picker.mapped(field) ? get : picker.lenient(get);
}

export function limitGetter(picker: Picker): Getter<number> {
  return amountGetter(picker, 'limitSeconds');
}

/**
 * Whether Slurm ended a step that was over the job's memory. Where it enforces memory by sampling (OverMemoryKill) and
 * not by cgroups, it cancels the step and fails the job, and no state says OUT_OF_MEMORY.
 */
export function overMemoryReader(picker: Picker): (cells: Cell[], steps: Cell[][]) => boolean {
  if (picker.context.source?.format !== 'sacct') return () => false;
  const state = picker.getter(picker.labelled('State'), String);
  const peak = amountGetter(picker, 'usage.peakMemory');
  const limit = amountGetter(picker, 'usage.peakMemory', picker.all('memoryLimit'));
  return (cells, steps) =>
    state(cells) === 'FAILED' &&
    steps.some(
      (step) =>
        /^CANCELLED( by|\+)/.test(state(step) ?? '') && (peak(step) ?? 0) > (limit(cells) || Infinity),
    );
}

type UsageReader = (
  cells: Cell[],
  steps: Cell[][],
  seconds: number,
  outOfMemory: boolean,
) => RunUsage | undefined;

/** Slurm keeps memory on the rows of a job's steps, and CPU time on those and on the job's own. */
export function usageReader(picker: Picker): UsageReader {
  const [peak, cpu] = [amountGetter(picker, 'usage.peakMemory'), amountGetter(picker, 'usage.cpuSeconds')];
  const memoryLimit = amountGetter(picker, 'usage.peakMemory', picker.all('memoryLimit'));
  const cores = picker.lenient(
    picker.getter(
      picker.all('cpuShare')[0],
      (cell) => readAmount(cell, 'cpu', PERCENT, picker.context.style).value,
    ),
  );
  return (cells, steps, seconds, outOfMemory) => {
    let peakMemory = steps.reduce((most, step) => Math.max(most, peak(step) ?? 0), peak(cells) ?? 0);
    const limit = outOfMemory ? (memoryLimit(cells) ?? 0) : 0;
    if (peakMemory < PLAUSIBLE_PEAK_SHARE * limit) peakMemory = limit;
    const cpuSeconds =
      cpu(cells) ?? steps.reduce((sum, step) => sum + (cpu(step) ?? 0), (cores(cells) ?? 0) * seconds);
    if (!peakMemory && !cpuSeconds && !outOfMemory) return undefined;
    return {
      ...(peakMemory && { peakMemory }),
      ...(cpuSeconds && { cpuSeconds }),
      ...(outOfMemory && { outOfMemory }),
    };
  };
}
