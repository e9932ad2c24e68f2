import { ifGiven } from '../../core/checks.js';
import { attempt, messageOf } from '../../core/errors.js';
import { checkTuple, TUPLE_FIELDS } from '../../core/run.js';
import { Prediction, type PredictionJSON } from '../../model/prediction.js';
import type { ColumnField } from '../columns.js';
import {
  camelCase,
  type FieldPath,
  pathOf,
  RUN_FORMAT,
  RUN_VERSION,
  snakeCase,
  unguardText,
} from '../export.js';
import { FileProblem, quoted } from '../problems.js';
import type { Cell } from '../tables/table.js';
import { readNumber } from '../values/number.js';
import { outcomeGetters } from './outcomes.js';
import { type Getter, nameOf, type Picker, type RowReader } from './picker.js';
import { addDetails, type Detail, detailsOf } from './run-details.js';
import type { RunDraft } from './run-rows.js';

/** Whether the rows are the output of `forerun history`, whose text and times are to be taken to the letter. */
export function isExport(picker: Picker): boolean {
  const has = (...labels: string[]): boolean => labels.every((label) => picker.labelled(label));
  const isMarked =
    has('predicted_quantiles') || (!picker.context.table.delimiter && has('format', 'version'));
  return isMarked && has('id', 'seconds', 'outcome') && !picker.mapped('id') && !picker.mapped('seconds');
}

/** The type of a run's field, found by asking its check. Undefined if a run has no such field. */
function typeOf([field, key]: FieldPath): string | undefined {
  const accepts = (value: unknown): boolean => {
    const kept = attempt(() => TUPLE_FIELDS[field](field, key === undefined ? value : { [key]: value }));
    return kept !== undefined && (key === undefined || Object.hasOwn(kept as object, key));
  };
  const example = [1, true, 'text', []].find(accepts);
  return example === undefined ? undefined : typeof example;
}

/** Reads every field of a run exactly. Times, outcomes and numbers may have been through a spreadsheet. */
export function exportedRowReader(picker: Picker): RowReader<RunDraft> {
  const { table, options, style } = picker.context;
  // In JSON empty text is a value, and in CSV an empty cell is none.
  const text = (cell: string | number): string | undefined =>
    !table.delimiter ? String(cell) : String(cell).trim() === '' ? undefined : unguardText(String(cell));
  const parsers: Record<string, (cell: string | number) => unknown> = {
    string: text,
    number: (cell) => readNumber(cell, style),
    boolean: (cell) => /^(true|1)$/i.test(String(cell)),
    object: (cell) => restored(quoted(cell), () => JSON.parse(String(cell) || '[]') as unknown),
  };
  const exact = picker.columns.flatMap((column): Detail[] => {
    const path = pathOf(column.label);
    const type = path && path[0] !== 'time' && !picker.mapped(path.join('.') as ColumnField) && typeOf(path);
    const isExact = type === 'string' || (type === 'object' && !table.delimiter);
    return type ? [[path, picker.getter(column, parsers[type]!, isExact)]] : [];
  });
  const timeColumn = picker.pick('time');
  const date = picker.instant('time', timeColumn, false);
  const time: Getter<number> = (cells) => {
    const cell = timeColumn && cells[timeColumn.index];
    const exactMs = typeof cell === 'number' ? cell : Number(/^'?(\S+) ms$/.exec(cell ?? '')?.[1]);
    return Number.isFinite(exactMs) ? exactMs : date(cells);
  };
  const details = detailsOf(picker).filter(([path]) => !exact.some(([own]) => own.join() === path.join()));
  details.push(...exact, [['time'], time], [['outcome'], outcomeGetters(picker).status]);
  const [format, version] = ['format', 'version'].map((label) => picker.text(picker.labelled(label)));
  const idIndex = picker.labelled('id')!.index;
  const isTotal = picker.totalsTest(timeColumn);
  const predicted = predictionGetter(picker);

  function read(cells: Cell[]): RunDraft {
    if (format!(cells) === RUN_FORMAT && Number(version!(cells)) > RUN_VERSION)
      throw new FileProblem(`a newer forerun wrote this (version ${version!(cells)}); upgrade to read it`);
    const fields = addDetails({ host: options.host } as RunDraft['run'], details, cells);
    const run = restored('the run', () => checkTuple(fields));
    return { run: { ...run, predicted: predicted(cells) }, plain: run };
  }
  const name = picker.getter(picker.pick('job'), (cell) => ifGiven(text(cell), nameOf), true);
  return { name, read, skip: (cells) => !cells[idIndex] && isTotal(cells) };
}

function restored<T>(what: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw new FileProblem(`${what} is damaged (${messageOf(error)})`);
  }
}

function predictionGetter(picker: Picker): Getter<PredictionJSON> {
  const details = picker.columns.flatMap((column): Detail[] => {
    const [, part, name] =
      /^predicted_(?:(swings|borrowed)_)?(.+)/.exec(snakeCase(column.label.trim())) ?? [];
    if (name === undefined) return [];
    const parse = { quantiles: (cell: Cell) => String(cell).split(' ').map(Number), format: String }[name];
    return [[part ? [part, name] : [camelCase(name)], picker.getter<unknown>(column, parse ?? readNumber)]];
  });
  return (cells) => {
    const json = addDetails({ format: 'forerun-prediction', version: 1 }, details, cells);
    return 'quantiles' in json
      ? restored('the stored prediction', () => Prediction.fromJSON(json).toJSON())
      : undefined;
  };
}
