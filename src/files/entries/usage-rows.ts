import { type Sample, SAMPLE_FIELDS } from '../../core/sample.js';
import { NAMES, PERCENT, type TableColumn, unitFactor } from '../columns.js';
import { ambiguous, FileProblem, quoted } from '../problems.js';
import type { UsageField } from '../tables/series.js';
import { readAmount } from '../values/number.js';
import { type Getter, labelsOf, type Picker, type RowReader } from './picker.js';

/** A sample as a row gives it. */
export interface UsageDraft {
  sample: Sample;
  /** The names in the columns that are not read, which may tell workloads apart. Absent if there are no such columns. */
  otherNames?: string;
}

const ID_COLUMN = /(id|name|number|index|rank)$/;

function columnsOf(picker: Picker, field: UsageField): TableColumn[] {
  if (picker.mapped(field) ?? picker.context.source?.columns?.[field]) return picker.all(field);
  // The VM traces give CPU in MHz and in percent, and memory in KB and in percent.
  const rank = ({ unit }: TableColumn): number => {
    const factor = unit === undefined ? 1 : unitFactor(field, unit);
    return factor === undefined ? 2 : factor === PERCENT && field !== 'cpu' ? 1 : 0;
  };
  const [best, second] = picker.named(NAMES[field]).sort((a, b) => rank(a) - rank(b));
  if (best && second && rank(best) === rank(second))
    throw ambiguous(`${labelsOf([best, second])} could each be ${field}; choose with --column ${field}=NAME`);
  return best ? [best] : picker.all(field);
}

export function holdsUsage(picker: Picker): boolean {
  return SAMPLE_FIELDS.some((field) => columnsOf(picker, field).length > 0);
}

export function usageRowReader(picker: Picker): RowReader<UsageDraft> | string {
  if (!holdsUsage(picker)) return 'no value';
  const { source, options } = picker.context;
  const timeColumn = picker.pick('time', [...NAMES.time, ...NAMES.end, 'seconds']);
  if (!timeColumn && options.stepSeconds === undefined)
    throw ambiguous(
      `none of ${labelsOf(picker.columns)} is the time; name it with --column time=NAME, or give the time between rows, as in --step 5s`,
    );
  const time = picker.instant('time', timeColumn, !source?.mapped);
  const name = picker.name('workload');
  const getters = SAMPLE_FIELDS.map((field) => ({ field, get: useGetter(picker, field) }));
  const unused = source ? [] : picker.unused();
  const counts = new Map<string | undefined, number>();

  const read: RowReader<UsageDraft>['read'] = (cells, parts = []) => {
    // A row takes its step even if it turns out to be bad.
    let at: number | undefined;
    if (!timeColumn) {
      const workload = name(cells);
      counts.set(workload, (counts.get(workload) ?? 0) + 1);
      at = (options.start ?? 0) + Math.round(1000 * options.stepSeconds! * counts.get(workload)!);
    }
    const use: Omit<Sample, 'time'> = {};
    for (const { field, get } of getters) {
      const value = get(cells);
      if (value !== undefined) use[field] = parts.reduce((sum, part) => sum + (get(part.cells) ?? 0), value);
    }
    if (Object.keys(use).length === 0) return 'no value';
    at ??= time(cells);
    if (at === undefined)
      throw Object.assign(new FileProblem('the time is missing'), { column: timeColumn!.label });
    const names = unused.filter(
      ({ key, index }) => ID_COLUMN.test(key) || /^\s*[^\s\d.+-]/.test(String(cells[index])),
    );
    const otherNames = unused.length === 0 ? undefined : names.map(({ index }) => cells[index]).join();
    return { sample: { time: at, ...use }, otherNames };
  };
  return { name, read, skip: picker.totalsTest(timeColumn) };
}

/** A sum of columns is unknown when any of them is. */
function useGetter(picker: Picker, field: UsageField): Getter<number> {
  const { source, options, style } = picker.context;
  const [coresColumn] = field === 'cpu' ? picker.named(NAMES.cores) : [];
  const cores = picker.getter(coresColumn, (cell) => readAmount(cell, 'cpu', 1, style).value);
  let inPercent = false;
  const parts = columnsOf(picker, field).map((column) => {
    const stated = picker.factor(field, column);
    const mayBePercent = field === 'cpu' && stated === undefined && !source?.mapped;
    const note = `${quoted(column.label.trim())} was read as cores (--unit cpu=%).`;
    return picker.getter(column, (cell) => {
      const quantity = readAmount(cell, field, stated ?? 1, style);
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
    const count = field === 'cpu' ? (options.cores ?? cores(cells) ?? source?.cores) : undefined;
    if (coresColumn && count === undefined) return undefined;
    if (field !== 'cpu') style.note(`${field} is in percent and was kept as a share from 0 to 1.`);
    else if (count === undefined) style.note('100 % of CPU was taken as one core (--cores).');
    return total * (count ?? 1);
  };
}
