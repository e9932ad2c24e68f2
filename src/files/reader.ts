import {
  checkFlag,
  checkFunction,
  checkName,
  checkOneOf,
  checkPositive,
  checkSignal,
  checkText,
  checkTime,
  invalid,
} from '../core/checks.js';
import { attempt } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { list, oneOf, record, where } from '../core/shapes.js';
import { COLUMN_FIELDS, unitFactor } from './columns.js';
import { compileRuns, examine } from './entries/examine.js';
import { runIdentifier, sampleChecker } from './entries/identity.js';
import { readRows } from './entries/rows.js';
import { usageRowReader } from './entries/usage-rows.js';
import type { FileKind, ReadOptions, RunEntry, UsageEntry } from './options.js';
import { FileProblem } from './problems.js';
import type { Source } from './sources/source.js';
import { openTable } from './tables/open.js';
import { TextFile } from './text-file.js';
import { Style, zoneNamed } from './values/style.js';

type OnSkip = ReadOptions['onSkip'];

/** An open file whose format and columns are known. Each call of `runs` or `usage` goes over it from the top. */
export interface Reader {
  file: TextFile;
  kind: FileKind;
  source?: Source;
  notes: Set<string>;
  runs: (onSkip?: OnSkip) => AsyncIterable<RunEntry[]>;
  usage: (onSkip?: OnSkip) => AsyncIterable<UsageEntry[]>;
}

const isEncoding = (label: string): boolean => !!attempt(() => new TextDecoder(label));

/** With those of `importFile`, so that one object of options serves every function. */
const CHECKS: Record<keyof ReadOptions | 'dryRun' | 'onProgress', (name: string, value: never) => unknown> = {
  job: checkName,
  workload: checkName,
  host: checkName,
  columns: record(checkText),
  units: record(checkText),
  signals: list(checkText),
  labels: list(checkText),
  header: list(checkText),
  delimiter: where(checkText, 'text without quotes or line ends', (text) => /^[^"\r\n]+$/.test(text)),
  decimal: oneOf(['.', ',']),
  dateOrder: oneOf(['dmy', 'mdy', 'ymd']),
  timeZone: where(checkText, 'a name such as Europe/Berlin, an offset or local', (name) => !!zoneNamed(name)),
  encoding: where(checkText, 'a label such as utf-8, utf-16le or windows-1252', isEncoding),
  stepSeconds: checkPositive,
  start: checkTime,
  cores: checkPositive,
  counter: checkFlag,
  skipInvalid: checkFlag,
  dryRun: checkFlag,
  onSkip: checkFunction,
  onNote: checkFunction,
  onProgress: checkFunction,
  signal: (_, signal) => checkSignal(signal),
};

function checkReadOptions(owner: string, options: ReadOptions): void {
  checkOptions(owner, options, Object.keys(CHECKS));
  for (const [name, value] of Object.entries(options))
    if (value !== undefined) CHECKS[name as keyof ReadOptions](name, value as never);
  for (const field of Object.keys({ ...options.columns, ...options.units }))
    checkOneOf('A field', field, COLUMN_FIELDS);
  for (const [field, unit] of Object.entries(options.units ?? {}))
    if (unit !== undefined && unitFactor(field, unit) === undefined)
      throw invalid(`The unit of ${field}`, 'one that fits it, such as ms, min, %, MB or KB/s', unit);
}

export async function open(
  owner: string,
  path: string,
  options: ReadOptions,
  wanted?: FileKind['holds'],
): Promise<Reader> {
  checkReadOptions(owner, options);
  options.signal?.throwIfAborted();
  const file = await TextFile.open(path, options);
  const style = new Style(options);
  let headerPlace: string | undefined;
  try {
    const { table, source } = await openTable(file, style);
    const context = { table, source, options, style };
    if (table.headerLine) headerPlace = `line ${table.headerLine}`;
    if (table.delimiter === ';') style.usualMark = undefined;
    const kind = { format: source?.format ?? table.format, holds: await examine(context, wanted) };
    const runs = { field: 'job', compile: compileRuns, amend: source?.amendRuns } as const;
    const usage = { field: 'workload', compile: usageRowReader, amend: source?.amendUsage } as const;
    return {
      file,
      kind,
      source,
      notes: style.notes,
      runs: (onSkip) => readRows(file, context, { ...runs, accept: runIdentifier() }, onSkip),
      usage: (onSkip) => readRows(file, context, { ...usage, accept: sampleChecker(style.repeated) }, onSkip),
    };
  } catch (error) {
    await file.close();
    throw error instanceof FileProblem ? error.at(file.name, headerPlace) : error;
  }
}
