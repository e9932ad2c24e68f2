// What a row tells of a run besides its name, its times and its outcome.
import { PROBE_KINDS } from '../../core/run.js';
import { type ColumnField, unitFactor } from '../columns.js';
import { entryName, snakeCase } from '../export.js';
import type { Cell } from '../tables/table.js';
import { readAmount, readDuration, readNumber } from '../values/number.js';
import { isFlag } from './outcomes.js';
import { type Getter, nameOf, type Picker } from './picker.js';

/** Where in a run a value belongs, and how to get it. */
export type Detail = [path: [field: string, key?: string], get: Getter<unknown>];
export type AmountField = (typeof AMOUNT_FIELDS)[number];

const AMOUNT_FIELDS = ['limitSeconds', 'queuedSeconds', 'usage.peakMemory', 'usage.cpuSeconds'] as const;
const OWN_SIGNAL = /^(psi_\w+|runnable|steal|throttled)$/;
/** Narrower than for other cells, since `none` and `NA` may be a codec and a region. */
const NO_LABEL = /^(|-|null|nan|n\/a|\\N)$/i;
const NO_LIMIT = /^(unlimited|inf(init[ey])?|invalid|partition.*|-1)$/i;

export function addDetails<Run extends object>(run: Run, details: Detail[], cells: Cell[]): Run {
  const fields = run as Record<string, unknown>;
  for (const [[field, key], get] of details) {
    const value = get(cells);
    if (value !== undefined)
      fields[field] = key === undefined ? value : { ...(fields[field] as object), [key]: value };
  }
  return run;
}

export function detailsOf(picker: Picker): Detail[] {
  const { options, style } = picker.context;
  const detail = (field: ColumnField, get: Getter<unknown>): Detail => [field.split('.') as Detail[0], get];
  const size = picker.pick('size');
  // Any unit will do for a size, so one that is not of bytes is left as it is.
  const sizeFactor = unitFactor('size', options.units?.size ?? size?.unit ?? '') ?? 1;
  const readSize = (cell: string | number): number => readAmount(cell, 'size', sizeFactor, style).value;
  const probeTimes = PROBE_KINDS.map((kind) => {
    const column = picker.pick(`probe.${kind}`);
    const factor = picker.factor(`probe.${kind}`, column);
    const read = (cell: string | number): number | void =>
      readDuration(cell, factor, style) || style.note('A probe time of zero was taken as not measured.');
    return detail(`probe.${kind}`, picker.getter(column, read));
  });
  return [
    detail('host', picker.text(picker.pick('host'))),
    detail('size', picker.getter(size, readSize)),
    ...probeTimes,
    detail('probe.method', picker.text(picker.pick('probe.method'))),
    ...featuresOf(picker),
    detail('execution', picker.lenient(picker.name('execution'))),
    ...AMOUNT_FIELDS.map((field) => detail(field, amountGetter(picker, field))),
  ];
}

/** Signals and labels: those that the user asked for, those named as in an export, and a source's usual ones. */
function featuresOf(picker: Picker): Detail[] {
  const { signals, labels } = picker.features;
  const usual = Object.entries(picker.context.source?.labels ?? {});
  const readLabel = (cell: string | number): string | undefined =>
    NO_LABEL.test(String(cell).trim()) ? undefined : nameOf(String(cell).trim());
  const details: Detail[] = [];
  for (const column of picker.columns) {
    const name = column.label.trim();
    const plain = snakeCase(column.label.trim());
    const signal =
      entryName('signals', column.label) ??
      (OWN_SIGNAL.test(plain) ? plain : signals.includes(column) && name);
    if (signal !== false) details.push([['signals', signal], picker.getter(column, readNumber)]);
    const label =
      usual.find(([, key]) => key === column.key)?.[0] ??
      entryName('labels', column.label) ??
      (labels.includes(column) && name);
    if (!label) continue;
    const get = picker.getter(column, readLabel, true);
    details.push([['labels', label], labels.includes(column) ? get : picker.lenient(get)]);
  }
  return details;
}

/** A duration or an amount of memory. Programs write zero for what they did not measure, so only a wait can be zero. */
export function amountGetter(picker: Picker, field: AmountField, key?: string): Getter<number> {
  const column = key ? picker.labelled(key) : picker.all(field)[0];
  const { style } = picker.context;
  const [unit, example] = field === 'usage.peakMemory' ? ['bytes', 'KB'] : ['seconds', 'min'];
  const get = picker.getter(column, (cell) => {
    if (NO_LIMIT.test(String(cell)) || (column!.key === 'timeout' && isFlag(cell))) return undefined;
    const factor = picker.factor(field, column);
    if (factor === undefined && !column!.key.endsWith(unit) && /^[\d.,]+$/.test(String(cell)))
      style.note(`${JSON.stringify(column!.label.trim())} was read as ${unit} (--unit ${field}=${example}).`);
    const amount =
      unit === 'bytes'
        ? Math.round(readAmount(cell, field, factor ?? 1, style).value)
        : readDuration(cell, factor, style);
    return amount > 0 || field === 'queuedSeconds' ? amount : undefined;
  });
  return picker.mapped(field) ? get : picker.lenient(get);
}
