import { COLUMN_FIELDS } from '../files/columns.js';
import type { ReadOptions } from '../files/options.js';
import { flag, type FlagsOf, underHeading, valuesOf } from './flags.js';
import { durationArgument, instantArgument, pairsArgument, positiveNumber, repeatable } from './options.js';

const pairs = pairsArgument(
  `FIELD=…, where FIELD is one of ${COLUMN_FIELDS.join(', ')}`,
  String,
  COLUMN_FIELDS,
);
const names = (text: string): string[] => text.split(',');
const separator = (text: string): string => (/^(tab|\\t)$/.test(text) ? '\t' : text);

const OPTIONS = {
  job: flag('--job <name>', "the job's name (default: the file's); among several, the one to read"),
  workload: flag('--workload <name>', 'the same for usage'),
  host: flag('--host <name>', 'the host of runs that name none'),
  columns: flag(
    '--column <field=name>',
    'which column holds a field, as in seconds=wall or cpu=user+system',
    pairs,
  ),
  units: flag('--unit <field=unit>', 'the unit of bare numbers, as in seconds=ms, cpu=% or io=KB/s', pairs),
  signals: flag(
    '--signal <column>',
    'keep this column of numbers as a signal; repeatable',
    repeatable(String),
  ),
  labels: flag('--label <column>', 'keep this column as a label; repeatable', repeatable(String)),
  header: flag('--header <names>', 'the columns of a file without a header, as in time,seconds', names),
  delimiter: flag('--delimiter <text>', 'what separates the columns', separator),
  decimal: flag('--decimal <mark>', 'the decimal mark', ['.', ',']),
  dateOrder: flag('--date-order <order>', 'the order of day, month and year', ['dmy', 'mdy', 'ymd']),
  timeZone: flag(
    '--time-zone <zone>',
    'for times without one: Europe/Berlin, +01:00 or local (default: UTC)',
  ),
  encoding: flag('--encoding <label>', 'for text that is not UTF-8, such as windows-1252'),
  stepSeconds: flag(
    '--step <duration>',
    "the time between rows of usage without a clock, or between Slurm's samples",
    durationArgument,
  ),
  start: flag('--start <date>', 'when a recording with relative times began', instantArgument),
  cores: flag('--cores <count>', 'the cores that 100 % of CPU stands for', positiveNumber),
  counter: flag('--counter', 'Prometheus series are counters, to be turned into rates'),
  skipInvalid: flag('--skip-invalid', 'skip and count rows with a bad value instead of stopping'),
};

/** The flags of every command that reads a file of runs or usage. */
export const READER_FLAGS = underHeading('Reading the file:', {
  ...OPTIONS,
  noCounter: flag('--no-counter', 'Prometheus series are not counters').implies({ counter: false }),
});
export type ReaderFlags = FlagsOf<typeof OPTIONS>;

export function readOptionsOf(flags: ReaderFlags): ReadOptions {
  return valuesOf(OPTIONS, flags);
}
