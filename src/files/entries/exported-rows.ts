import { messageOf } from '../../core/errors.js';
import { checkTuple, TUPLE_FIELDS } from '../../core/run.js';
import { Prediction, type PredictionJSON } from '../../model/prediction.js';
import { COLUMN_FIELDS } from '../columns.js';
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
import { parseNumber } from '../values/number.js';
import type { RowReader } from './drafts.js';
import { type Getter, nameOf, type Picker } from './picker.js';
import { isSummary, type RunDraft, runRowReader } from './run-rows.js';

/** The lenient reading of these is exact too. */
const READ_AS_USUAL = ['time', 'seconds', 'outcome', 'size', 'signals'];

/** Whether the rows are the output of `forerun history`, whose text and times are to be taken to the letter. */
export function isExport(picker: Picker): boolean {
  const has = (...labels: string[]): boolean => labels.every((label) => picker.labelled(label));
  return (
    has('id', 'seconds', 'outcome') &&
    (has('predicted_quantiles') || (isJson(picker) && has('format', 'version')))
  );
}

function isJson(picker: Picker): boolean {
  return picker.context.table.delimiter === undefined;
}

/** The type of a run's field, found by asking its check. Undefined if a run has no such field. */
function typeOf([field, key]: FieldPath): string | undefined {
  const accepts = (value: unknown): boolean => {
    try {
      const kept = TUPLE_FIELDS[field](field, key === undefined ? value : { [key]: value });
      return key === undefined || Object.hasOwn(kept as object, key);
    } catch {
      return false;
    }
  };
  const example = [1, true, 'text', []].find(accepts);
  return example === undefined ? undefined : typeof example;
}

/** Reads an export as any other runs, and then restores what a lenient reading would change. */
export function exportedRowReader(picker: Picker): RowReader<RunDraft> {
  const text = (cell: string | number): string => (isJson(picker) ? String(cell) : unguardText(String(cell)));
  const jobColumn = picker.pick('job');
  const timeColumn = picker.pick('time');
  const usual = runRowReader(picker, { exported: true });
  const exact = picker.columns.flatMap((column) => {
    const path = pathOf(column.label);
    const type = path && !READ_AS_USUAL.includes(path[0]) ? typeOf(path) : undefined;
    if (!path || !type || COLUMN_FIELDS.some((field) => field === path.join('.') && picker.mapped(field)))
      return [];
    const parsers: Record<string, Getter<unknown>> = {
      string: (cells) => {
        const cell = cells[column.index];
        return cell === undefined || (!isJson(picker) && String(cell).trim() === '') ? undefined : text(cell);
      },
      number: picker.getter(column, (cell) => numberOf(cell, picker)),
      object: (cells) => {
        const cell = cells[column.index];
        if (cell === undefined || (cell === '' && !isJson(picker))) return undefined;
        return restored(quoted(column.label), () => JSON.parse(String(cell) || '[]') as unknown);
      },
      boolean: picker.getter(column, (cell) => /^(true|1)$/i.test(String(cell))),
    };
    return [{ index: column.index, path, get: parsers[type]! }];
  });
  const format = picker.text(picker.labelled('format'));
  const version = picker.getter(picker.labelled('version'), Number);
  const predicted = predictionGetter(picker);

  const read: RowReader<RunDraft>['read'] = (cells) => {
    if (isJson(picker) && (format(cells) ?? RUN_FORMAT) !== RUN_FORMAT) return usual.read(cells);
    if (version(cells)! > RUN_VERSION)
      throw new FileProblem(`a newer forerun wrote this (version ${version(cells)}); upgrade to read it`);
    const values = exact.map(({ get }) => get(cells));
    const hasId = exact.some(({ path }, index) => path[0] === 'id' && values[index] !== undefined);
    if (!hasId && isSummary(cells, timeColumn)) return 'a row of totals';
    const timeCell = timeColumn && cells[timeColumn.index];
    const exactTime =
      typeof timeCell === 'number' ? timeCell : Number(/^'?(\S+) ms$/.exec(timeCell ?? '')?.[1]);
    const rest = [...cells];
    for (const column of [...exact, jobColumn, Number.isFinite(exactTime) ? timeColumn : undefined])
      if (column) rest[column.index] = undefined;
    const draft = usual.read(rest);
    if (typeof draft === 'string') return draft;
    const run: Record<string, unknown> = {
      ...draft.run,
      ...(Number.isFinite(exactTime) && { time: exactTime }),
    };
    exact.forEach(({ path: [field, key] }, index) => {
      const value = values[index];
      if (value !== undefined)
        run[field] = key === undefined ? value : { ...(run[field] as object), [key]: value };
    });
    const checked = restored('the run', () => checkTuple(run as unknown as RunDraft['run']));
    return { run: { ...checked, predicted: predicted(cells) } };
  };
  return { name: picker.getter(jobColumn, (cell) => nameOf(text(cell)), true), read, skipTests: [] };
}

function numberOf(cell: string | number, picker: Picker): number {
  const value = typeof cell === 'number' ? cell : parseNumber(cell, picker.context.style);
  if (value === undefined) throw new FileProblem(`${quoted(cell)} is not a number`);
  return value;
}

function restored<T>(what: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw new FileProblem(`${what} is damaged (${messageOf(error)})`);
  }
}

function predictionGetter(picker: Picker): Getter<PredictionJSON> {
  const getters = picker.columns.flatMap((column) => {
    const name = /^predicted_(.+)/.exec(snakeCase(column.label.trim()))?.[1];
    const parse = (cell: string | number): unknown =>
      name === 'format'
        ? cell
        : name === 'quantiles'
          ? String(cell).split(' ').map(Number)
          : numberOf(cell, picker);
    return name === undefined ? [] : [{ name, get: picker.getter(column, parse) }];
  });
  return (cells) => {
    const json: Record<string, unknown> = { format: 'forerun-prediction', version: 1 };
    for (const { name, get } of getters) {
      const value = get(cells);
      if (value === undefined) continue;
      // `swings_mean` may be `swingsMean` or `swings.mean`. Both are offered, and the check keeps the one it knows.
      const [, outer, inner] = /^([^_]+)_(.+)/.exec(name) ?? [];
      if (outer && typeof json[outer] !== 'number')
        json[outer] = { ...(json[outer] as object), [camelCase(inner!)]: value };
      json[camelCase(name)] = value;
    }
    if (json.quantiles === undefined) return undefined;
    return restored('the stored prediction', () => Prediction.fromJSON(json).toJSON());
  };
}
