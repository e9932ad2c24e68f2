import { type Command, Option } from 'commander';
import { COLUMN_FIELDS } from '../files/columns.js';
import type { ReadOptions } from '../files/options.js';
import { durationArgument, instantArgument, pairsArgument, positiveNumber } from './options.js';

type Shared = Exclude<
  keyof ReadOptions,
  'columns' | 'units' | 'signals' | 'labels' | 'stepSeconds' | 'signal' | `on${string}`
>;

/** What commander makes of the flags of {@link addReaderOptions}. */
export interface ReaderFlags extends Pick<ReadOptions, Shared> {
  column?: ReadOptions['columns'];
  unit?: ReadOptions['units'];
  signal?: string[];
  label?: string[];
  step?: number;
}

const pairArgument = pairsArgument(
  `FIELD=…, where FIELD is one of ${COLUMN_FIELDS.join(', ')}`,
  String,
  COLUMN_FIELDS,
);

function repeated(name: string, earlier: string[] = []): string[] {
  return [...earlier, name];
}

/** The flags of every command that reads a file of runs or usage. */
export function addReaderOptions(command: Command): Command {
  const options = [
    new Option('--job <name>', "the job's name (default: the file's); among several, the one to read"),
    new Option('--workload <name>', 'the same for usage'),
    new Option('--host <name>', 'the host of runs that name none'),
    new Option(
      '--column <field=name>',
      'which column holds a field, as in seconds=wall or cpu=user+system',
    ).argParser(pairArgument),
    new Option(
      '--unit <field=unit>',
      'the unit of bare numbers, as in seconds=ms, cpu=% or io=KB/s',
    ).argParser(pairArgument),
    new Option('--signal <column>', 'keep this column of numbers as a signal; repeatable').argParser(
      repeated,
    ),
    new Option('--label <column>', 'keep this column as a label; repeatable').argParser(repeated),
    new Option('--header <names>', 'the columns of a file without a header, as in time,seconds').argParser(
      (text) => text.split(','),
    ),
    new Option('--delimiter <text>', 'what separates the columns').argParser((text) =>
      /^(tab|\\t)$/.test(text) ? '\t' : text,
    ),
    new Option('--decimal <mark>', 'the decimal mark').choices(['.', ',']),
    new Option('--date-order <order>', 'the order of day, month and year').choices(['dmy', 'mdy', 'ymd']),
    new Option('--time-zone <zone>', 'for times without one: Europe/Berlin, +01:00 or local (default: UTC)'),
    new Option('--encoding <label>', 'for text that is not UTF-8, such as windows-1252'),
    new Option(
      '--step <duration>',
      "the time between rows of usage without a clock, or between Slurm's samples",
    ).argParser(durationArgument),
    new Option('--start <date>', 'when a recording with relative times began').argParser(instantArgument),
    new Option('--cores <count>', 'the cores that 100 % of CPU stands for').argParser(positiveNumber),
    new Option('--counter', 'Prometheus series are counters, to be turned into rates'),
    new Option('--no-counter', 'they are not'),
    new Option('--skip-invalid', 'skip and count rows with a bad value instead of stopping'),
  ];
  for (const option of options) command.addOption(option.helpGroup('Reading the file:'));
  return command;
}

export function readOptionsOf(flags: ReaderFlags): ReadOptions {
  const { job, workload, host, header, delimiter, decimal, dateOrder, timeZone, encoding } = flags;
  const { start, cores, counter, skipInvalid } = flags;
  return {
    ...{ job, workload, host, header, delimiter, decimal, dateOrder, timeZone, encoding },
    ...{ start, cores, counter, skipInvalid },
    columns: flags.column,
    units: flags.unit,
    signals: flags.signal,
    labels: flags.label,
    stepSeconds: flags.step,
  };
}
