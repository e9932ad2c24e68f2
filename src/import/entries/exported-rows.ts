import { messageOf } from '../../core/errors.js';
import { Prediction, type PredictionJSON } from '../../runtime/prediction.js';
import { RUN_FORMAT, RUN_VERSION, unguardText } from '../export.js';
import { Problem } from '../problems.js';
import { parseNumber } from '../values/number.js';
import { type Getter, nameOf, type Picker } from './picker.js';
import { isSummary, type RowReader, type RunDraft, runRowReader } from './run-rows.js';

/** Whether the rows are the output of `forerun history`, whose text and times are to be taken to the letter. */
export function isExport(picker: Picker): boolean {
  const has = (...labels: string[]): boolean => labels.every((label) => picker.labelled(label));
  const isJson = picker.context.table.format !== 'csv';
  return (
    has('id', 'seconds', 'outcome') && (has('predicted_quantiles') || (isJson && has('format', 'version')))
  );
}

/** Reads an export as any other runs, and then restores what a lenient reading would change. */
export function exportedRowReader(picker: Picker): RowReader<RunDraft> {
  const isCsv = picker.context.table.format === 'csv';
  const exact = (column: ReturnType<Picker['pick']>): Getter<string> =>
    picker.getter(column, (cell) => nameOf(isCsv ? unguardText(String(cell)) : cell), true);
  const [jobColumn, idColumn, hostColumn, methodColumn] = (
    ['job', 'id', 'host', 'probe.method'] as const
  ).map((field) => picker.pick(field));
  const timeColumn = picker.pick('time');
  const read = runRowReader(picker, { named: false });
  const [job, id, host, method] = [exact(jobColumn), exact(idColumn), exact(hostColumn), exact(methodColumn)];
  const format = picker.text(picker.labelled('format'));
  const version = picker.getter(picker.labelled('version'), Number);
  const predicted = predictionGetter(picker);
  const texts = [jobColumn, idColumn, hostColumn, methodColumn].filter((column) => column !== undefined);
  return (cells) => {
    if (!isCsv && (format(cells) ?? RUN_FORMAT) !== RUN_FORMAT) return read(cells);
    if (version(cells)! > RUN_VERSION)
      throw new Problem(`a newer forerun wrote this (version ${version(cells)}); upgrade to read it`);
    if (isSummary(cells, timeColumn) && id(cells) === undefined) return 'a row of totals';
    const timeCell = timeColumn && cells[timeColumn.index];
    const exactTime =
      typeof timeCell === 'number' ? timeCell : Number(/^'?(\S+) ms$/.exec(timeCell ?? '')?.[1]);
    const rest = [...cells];
    for (const { index } of texts) rest[index] = undefined;
    if (Number.isFinite(exactTime)) rest[timeColumn!.index] = undefined;
    const draft = read(rest);
    if (typeof draft === 'string') return draft;
    const { run } = draft;
    if (Number.isFinite(exactTime)) run.time = exactTime;
    if (method(cells) !== undefined) run.probe = { ...run.probe, method: method(cells) };
    return {
      name: job(cells),
      run: { ...run, id: id(cells), host: host(cells) ?? run.host, predicted: predicted(cells) },
    };
  };
}

function predictionGetter(picker: Picker): Getter<PredictionJSON> {
  const column = (name: string): ReturnType<Picker['labelled']> => picker.labelled(`predicted_${name}`);
  const number = (name: string): Getter<number | undefined> =>
    picker.getter(column(name), (cell) =>
      typeof cell === 'number' ? cell : parseNumber(cell, picker.context.style),
    );
  const [seconds, low, high, mean, runs] = ['seconds', 'low', 'high', 'mean', 'runs'].map(number);
  const swings = ['swings_mean', 'swings_spread', 'swings_runs'].map(number);
  const quantiles = picker.getter(column('quantiles'), (cell) => String(cell).split(' ').map(Number));
  const format = picker.text(column('format'));
  const version = picker.getter(column('version'), Number);
  return (cells) => {
    if (quantiles(cells) === undefined) return undefined;
    const [usual, spread, length] = swings.map((read) => read(cells));
    const json = {
      format: format(cells) ?? 'forerun-prediction',
      version: version(cells) ?? 1,
      seconds: seconds!(cells),
      mean: mean!(cells),
      low: low!(cells),
      high: high!(cells),
      runs: runs!(cells),
      quantiles: quantiles(cells),
      swings: (usual ?? spread ?? length) === undefined ? undefined : { mean: usual, spread, runs: length },
    };
    try {
      return Prediction.fromJSON(json).toJSON();
    } catch (error) {
      throw new Problem(`the stored prediction is damaged (${messageOf(error)})`);
    }
  };
}
