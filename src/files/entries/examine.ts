// Tells what a table holds, or why it cannot be read.
import { SAMPLE_FIELDS } from '../../core/sample.js';
import type { TableColumn } from '../columns.js';
import type { FileKind } from '../options.js';
import { ambiguous, FileProblem, quoted } from '../problems.js';
import type { Source } from '../sources/source.js';
import { KNOWN_FORMATS } from '../tables/open.js';
import { type Cell, firstRows, NESTED } from '../tables/table.js';
import { exportedRowReader, isExport } from './exported-rows.js';
import { type Context, labelsOf, Picker, type RowReader } from './picker.js';
import { holdsRuns, type RunDraft, runRowReader } from './run-rows.js';
import { holdsUsage, usageRowReader } from './usage-rows.js';

type Holds = FileKind['holds'];

const SAMPLE_ROWS = 2000;
/** A number with or without a unit, or a time. */
const FIGURE = /^\s*[+-]?\d[\d\s.,:/TZ+-]*[a-zµ%/]{0,5}\s*$|^.{0,20}\d\d:\d\d:\d\d\S*( \S{1,6}){0,2}$/i;
/** Any JSON has numbers somewhere. In a nested file, only those with such a name are worth pointing to. */
const MEASURE = /time|dur|elaps|sec|ms$|wall|took|start|beg|cpu|mem|value/i;

export function compileRuns(picker: Picker): RowReader<RunDraft> | string {
  if (!holdsRuns(picker)) return 'no run time';
  return isExport(picker) ? exportedRowReader(picker) : runRowReader(picker);
}

/** Tells runs from usage by the header, checks that it can be read, and notes the columns that will not be. */
export async function examine(context: Context & { source?: Source }, wanted?: Holds): Promise<Holds> {
  const { table, source, options, style } = context;
  const picker = new Picker(table.header, context);
  if (table.header.length === 0) throw new FileProblem('it holds no records');
  const [missing] = picker.missing;
  if (missing !== undefined)
    throw new FileProblem(`there is no column ${quoted(missing)} among ${labelsOf(picker.columns)}`);
  const mapsUsage = SAMPLE_FIELDS.some((field) => options.columns?.[field]);
  const runs = holdsRuns(picker);
  const prefersUsage = wanted === 'usage' || mapsUsage || options.workload !== undefined || !runs;
  const usage = prefersUsage && (source?.inSections ?? holdsUsage(picker));
  const holds = usage && !(wanted === 'runs' && runs) ? 'usage' : runs ? 'runs' : undefined;
  if (holds === undefined)
    throw source?.hint ? ambiguous(`it has no run times; ${source.hint}`) : await whyUnreadable(picker);
  if (wanted !== undefined && holds !== wanted) throw new FileProblem(`it holds ${holds}, not ${wanted}`);
  (holds === 'runs' ? compileRuns : usageRowReader)(picker);
  const unused = source ? [] : picker.unused();
  if (unused.length === 0) return holds;
  if (!table.delimiter) await refuseGuessedName(picker, holds === 'runs' ? 'job' : 'workload');
  style.note(`Not read: ${labelsOf(unused)} (--column${holds === 'runs' ? ', --signal, --label' : ''}).`);
  return holds;
}

/** The cells of a column in the first rows, and whether the records are nested or stood in a list among other things. */
async function sampleOf(
  picker: Picker,
): Promise<{ cellsOf: (column: TableColumn) => Cell[]; isNested: boolean }> {
  const { table } = picker.context;
  const rows = (await firstRows(table.rows(), SAMPLE_ROWS)).filter(({ skip }) => skip === undefined);
  const cellsOf = ({ label }: TableColumn): Cell[] =>
    rows
      .map(({ header, cells, fault }) => (fault ? '' : cells[header.indexOf(label)]))
      .filter((cell) => cell !== undefined);
  const isDeep = (column: TableColumn): boolean =>
    column.label.includes('.') || cellsOf(column).includes(NESTED);
  return {
    cellsOf,
    isNested: !table.delimiter && (table.isWrapped === true || picker.unused().some(isDeep)),
  };
}

/** Flags are offered only where some column could serve. */
async function whyUnreadable(picker: Picker): Promise<FileProblem> {
  const { columns, context } = picker;
  const { cellsOf, isNested } = await sampleOf(picker);
  const isFigure = (cell: Cell): boolean => FIGURE.test(String(cell).slice(0, 80));
  const figures = columns.filter((column) => {
    const cells = cellsOf(column);
    return 2 * cells.filter(isFigure).length >= cells.length && (!isNested || MEASURE.test(column.label));
  });
  if (context.table.delimiter && figures.some(({ label }) => isFigure(label)))
    return ambiguous(
      `there is no header; name its ${columns.length} columns with --header, as in --header time,seconds or --header JobID,JobName,State,Start,Elapsed; if this is the header, use --column seconds=NAME`,
    );
  const candidates = figures.filter((column) => cellsOf(column).length > 0);
  if (candidates.length === 0)
    return new FileProblem(`it holds no runs or usage that can be read. ${KNOWN_FORMATS}`);
  return ambiguous(
    `none of ${labelsOf(candidates)} is known as a run time or as use; name one with --column seconds=NAME (or a start and an end with time=NAME and end=NAME), or with --column cpu=NAME, io=NAME or memory=NAME. ${KNOWN_FORMATS}`,
  );
}

/** A table without names is one job. A nested file is some program's, and may name its jobs in a way unknown to us. */
async function refuseGuessedName(picker: Picker, field: 'job' | 'workload'): Promise<void> {
  const { options } = picker.context;
  if (picker.mapped(field) ?? picker.pick(field) ?? options.job ?? options.workload) return;
  const { cellsOf, isNested } = await sampleOf(picker);
  const names = picker.unused().filter((column) => {
    const texts = cellsOf(column).filter(
      (cell) => typeof cell === 'string' && !FIGURE.test(cell.slice(0, 80)),
    );
    return texts.length > 1 && (new Set(texts).size > 1 || texts.includes(NESTED));
  });
  if (isNested && names.length > 0)
    throw ambiguous(
      `its records may belong to several ${field}s, and differ in ${labelsOf(names)}; name the one that tells the ${field} with --column ${field}=NAME, or take them as one with --${field} NAME`,
    );
}
