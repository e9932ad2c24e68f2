import { type Sample, SAMPLE_FIELDS } from '../../core/sample.js';
import { type Column, NAMES } from '../columns.js';
import { ambiguous, listed, Problem, quoted } from '../problems.js';
import type { UsageField } from '../tables/series.js';
import { parseQuantity } from '../values/number.js';
import { PERCENT, unitFactor } from '../values/units.js';
import type { Getter, Picker } from './picker.js';
import { isSummary, type RowReader } from './run-rows.js';

export interface SampleDraft {
  name?: string;
  sample: Sample;
}

/** The columns of sysstat that add up to each field, and their unit in the field's own. */
const SADF: Partial<Record<UsageField, { names: string[]; factor: number }>> = {
  cpu: { names: ['user', 'usr', 'nice', 'system', 'sys', 'irq', 'soft', 'guest', 'gnice'], factor: PERCENT },
  io: { names: ['breads', 'bwrtns'], factor: 512 },
  memory: { names: ['kbmemused'], factor: 1024 },
};

function columnsOf(picker: Picker, field: UsageField): Column[] {
  const mapped = picker.mapped(field);
  if (mapped) return mapped;
  if (picker.context.table.format === 'sadf') return picker.named(SADF[field]?.names ?? []);
  // The VM traces give CPU in MHz and in percent, and memory in KB and in percent.
  const rank = ({ unit }: Column): number => {
    const factor = unit === undefined ? 1 : unitFactor(field, unit);
    return factor === undefined ? 2 : factor === PERCENT && field !== 'cpu' ? 1 : 0;
  };
  const [best, second] = picker.named(NAMES[field]).sort((a, b) => rank(a) - rank(b));
  if (best && second && rank(best) === rank(second))
    throw ambiguous(
      `${listed([best.label, second.label])} could each be ${field}; choose with --column ${field}=NAME`,
    );
  if (best) return [best];
  return field === 'io' ? picker.named([...NAMES.read, ...NAMES.write]) : [];
}

export function holdsUsage(picker: Picker): boolean {
  return SAMPLE_FIELDS.some((field) => columnsOf(picker, field).length > 0);
}

export function usageRowReader(picker: Picker): RowReader<SampleDraft> {
  const { table, options, style } = picker.context;
  const timeColumn = picker.pick('time', [...NAMES.time, ...NAMES.end, 'seconds']);
  if (!timeColumn && options.stepSeconds === undefined)
    throw ambiguous(
      `none of ${picker.labels()} is the time; name it with --column time=NAME, or give --step`,
    );
  const unit = !table.mapped ? undefined : table.format === 'vmstat' ? 1 : 1e-3;
  const time = picker.instant('time', timeColumn, unit);
  const name = picker.text(picker.pick('workload'));
  const processor = picker.getter(table.format === 'sadf' ? picker.labelled('CPU') : undefined, String);

  const getters = SAMPLE_FIELDS.map((field) => ({ field, get: useGetter(picker, field) }));
  const counts = new Map<string | undefined, number>();

  return (cells) => {
    if (isSummary(cells, timeColumn)) return 'a row of totals';
    if (/^\d+([.,]0+)?$/.test(processor(cells) ?? 'all')) return 'a single processor';
    const use: Omit<Sample, 'time'> = {};
    for (const { field, get } of getters) {
      const value = get(cells);
      if (value !== undefined) use[field] = value;
    }
    const workload = name(cells);
    let at = time(cells);
    if (!timeColumn) {
      counts.set(workload, (counts.get(workload) ?? 0) + 1);
      at = style.start + Math.round(1000 * options.stepSeconds! * counts.get(workload)!);
    }
    if (Object.keys(use).length === 0) return 'no value';
    if (at === undefined)
      throw Object.assign(new Problem('the time is missing'), { column: timeColumn!.label });
    return { name: workload, sample: { time: at, ...use } };
  };
}

/** A sum of columns is unknown when any of them is. */
function useGetter(picker: Picker, field: UsageField): Getter<number> {
  const { table, options, style } = picker.context;
  const builtIn = table.format === 'sadf' && !picker.mapped(field) ? SADF[field]?.factor : undefined;
  const [coresColumn] = field === 'cpu' ? picker.named(NAMES.cores) : [];
  const cores = picker.getter(coresColumn, (cell) => parseQuantity(cell, 'cpu', 1, style).value);
  let inPercent = false;
  const parts = columnsOf(picker, field).map((column) => {
    const stated = builtIn ?? picker.factor(field, column);
    const factor = stated ?? 1;
    const mayBePercent = field === 'cpu' && stated === undefined && !table.mapped;
    const note = `${quoted(column.label.trim())} was read as cores (--unit cpu=%).`;
    return picker.getter(column, (cell) => {
      const quantity = parseQuantity(cell, field, factor, style);
      inPercent = quantity.factor === PERCENT;
      if (mayBePercent && quantity.factor === 1) style.note(note);
      return quantity.value;
    });
  });
  return (cells) => {
    let total: number | undefined;
    for (const part of parts) {
      const value = part(cells);
      if (value === undefined) return undefined;
      total = (total ?? 0) + value;
    }
    if (total === undefined || !inPercent) return total;
    const count = field === 'cpu' ? (options.cores ?? cores(cells)) : undefined;
    if (coresColumn && count === undefined) return undefined;
    if (field !== 'cpu') style.note(`${field} is in percent and was kept as a share from 0 to 1.`);
    else if (count === undefined) style.note('100 % of CPU was taken as one core (--cores).');
    return total * (count ?? 1);
  };
}
