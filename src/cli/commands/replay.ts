import { type Command, InvalidArgumentError, Option } from 'commander';
import { ForerunError } from '../../core/errors.js';
import { replay, sweep } from '../../evaluate/index.js';
import { replayUsage } from '../../evaluate/usage/index.js';
import { formatPercent } from '../../core/format.js';
import { ALGORITHMS } from '../../forecast/usage/algorithms/specs.js';
import type { Algorithm } from '../../forecast/usage/options.js';
import { DEFAULT_HORIZONS } from '../../forecast/usage/settings.js';
import type { Tuple } from '../../core/run.js';
import { MODEL_NAMES, type ModelName } from '../../model/catalog.js';
import type { Sample } from '../../core/sample.js';
import { jsonOption, numberArgument, positiveInteger, storeOption } from '../options.js';
import { printError, printJson } from '../output.js';
import { addReaderOptions } from '../reader-options.js';
import { printReplay, printSweep } from '../replay/print-scores.js';
import { addScalingOptions, backTest, type ScalingFlags } from '../replay/scaling.js';
import { findQueue, findTrace, reportMissing, storedTrace, type TraceFlags } from '../replay/trace.js';
import { printUsageScores } from '../usage-scores.js';

interface Flags extends TraceFlags, ScalingFlags {
  model?: ModelName[];
  warmup?: number;
  sweep?: boolean;
  batch?: number[];
  window?: number[];
  algorithm?: Algorithm[];
  horizon?: number[];
}

const PENALTIES = ['lasso', 'ridge', 'elastic-net'] as const;
/** The networks take seconds, so they are replayed only when asked for. */
const QUICK_MODELS: ModelName[] = ['default', ...PENALTIES, 'sgd', 'sgd-lasso'];
const RUN_FLAGS = ['model', 'warmup', 'sweep', 'batch', 'window'] as const;

export function define(command: Command): void {
  const forRuns = [
    new Option(
      '--model <names>',
      `any of ${MODEL_NAMES.join(', ')}, or all (default: all but the two networks)`,
    ).argParser(listOf(choiceOf(MODEL_NAMES))),
    new Option('--warmup <count>', 'runs to learn before scoring (default: up to 50)').argParser(
      numberArgument('a whole number of 0 or more', (value) => Number.isInteger(value) && value >= 0),
    ),
    new Option(
      '--sweep',
      'tables of error and overhead by batch and window, for lasso, ridge or elastic-net',
    ),
    new Option('--batch <sizes>', 'batch sizes of the sweep (default: 1,10,20,30,40,50)')
      .argParser(listOf(positiveInteger))
      .implies({ sweep: true }),
    new Option('--window <sizes>', 'windows of the sweep, in batches (default: 1,5,10,all)')
      .argParser(listOf((text) => (text === 'all' ? Infinity : positiveInteger(text))))
      .implies({ sweep: true }),
  ];
  const forUsage = [
    new Option('--algorithm <names>', `any of ${ALGORITHMS.join(', ')}, or all (default: boosted)`).argParser(
      listOf(choiceOf(ALGORITHMS)),
    ),
    new Option(
      '--horizon <counts>',
      `samples ahead (default: those of ${DEFAULT_HORIZONS.join()} that fit)`,
    ).argParser(listOf(positiveInteger)),
  ];
  command
    .description('score models or the autoscaler on past runs or usage, beside simple rules')
    .argument('[source]', 'a stored job or workload, a file, or - for standard input')
    .option('--limit <count>', 'only the newest this many runs or samples', positiveInteger)
    .addOption(jsonOption())
    .addOption(storeOption());
  for (const option of forRuns) command.addOption(option.helpGroup('Runs:'));
  for (const option of forUsage)
    command.addOption(option.conflicts([...RUN_FLAGS]).helpGroup('Use of resources:'));
  addScalingOptions(command, [...RUN_FLAGS, 'algorithm', 'horizon', 'workload']);
  addReaderOptions(command)
    .addHelpText(
      'after',
      '\nLists are separated by commas. Nothing is stored, and no stored model changes.\nA pipe is taken to hold runs, unless you pass --workload, --algorithm or --horizon.',
    )
    .action(run);
}

/** A list that is separated by commas, or given by repeating the flag. */
function listOf<T>(parse: (text: string) => T | readonly T[]): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [
    ...new Set([...earlier, ...text.split(',').flatMap((item) => parse(item.trim()))]),
  ];
}

function choiceOf<T extends string>(choices: readonly T[]): (text: string) => readonly T[] {
  return (text) => {
    const chosen = choices.filter((choice) => text === choice || text === 'all');
    if (chosen.length > 0) return chosen;
    throw new InvalidArgumentError(`Expected all, or any of ${choices.join(', ')}.`);
  };
}

async function run(source: string | undefined, flags: Flags): Promise<void> {
  if (flags.scaling) return backTest(flags, () => findQueue(source, flags));
  const name = source ?? flags.workload ?? flags.job;
  if (name === undefined) throw new ForerunError('INVALID_ARGUMENT', 'Name a job, a workload or a file');
  const usage = (flags.workload ?? flags.algorithm ?? flags.horizon) !== undefined;
  const trace = await (source === undefined ? storedTrace : findTrace)(name, flags, usage);
  if (trace === undefined) return reportMissing(name, usage ? 'workload' : 'job or workload');
  if ('runs' in trace) return (flags.sweep ? sweepRuns : replayRuns)(trace.job, trace.runs, flags);
  const unfit = RUN_FLAGS.find((flag) => flags[flag] !== undefined);
  if (unfit) throw new ForerunError('INVALID_ARGUMENT', `--${unfit} is for runs, and "${name}" holds usage`);
  const result = await scoreUsage(trace.samples, flags);
  if (flags.json) printJson({ workload: trace.workload, ...result });
  else printUsageScores(result);
}

/** Of the default horizons, those that the trace is too short for are left out. */
async function scoreUsage(
  samples: Sample[],
  flags: Flags,
  horizons = flags.horizon ?? DEFAULT_HORIZONS,
): ReturnType<typeof replayUsage> {
  try {
    const result = await replayUsage(samples, { algorithms: flags.algorithm, horizons });
    const leftOut = flags.horizon ? [] : DEFAULT_HORIZONS.slice(horizons.length);
    if (leftOut.length > 0)
      printError(`${samples.length} samples are too few to look ${leftOut.join(' or ')} ahead`);
    return result;
  } catch (error) {
    const tooShort = error instanceof ForerunError && error.code === 'NOT_ENOUGH_DATA';
    if (!tooShort || flags.horizon || horizons.length === 1) throw error;
    return scoreUsage(samples, flags, horizons.slice(0, -1));
  }
}

async function replayRuns(
  job: string,
  runs: Tuple[],
  { model = QUICK_MODELS, warmup, json }: Flags,
): Promise<void> {
  const result = await replay(runs, { learners: model, warmup, onProgress });
  if (json) printJson({ job, ...result });
  else printReplay(job, result);
}

async function sweepRuns(job: string, runs: Tuple[], flags: Flags): Promise<void> {
  const { model = ['lasso'], batch, window, warmup, json } = flags;
  const penalty = PENALTIES.find((each) => each === model[0]);
  if (!penalty || model.length > 1)
    throw new ForerunError('INVALID_ARGUMENT', `A sweep takes one --model of ${PENALTIES.join(', ')}`);
  const result = await sweep(runs, { penalty, batchSizes: batch, windowSizes: window, warmup, onProgress });
  if (!json) return printSweep(job, result);
  const cells = result.cells.map((cell) =>
    cell.windowSize === Infinity ? { ...cell, windowSize: 'all' } : cell,
  );
  printJson({ job, penalty, ...result, cells });
}

function onProgress(done: number): void {
  if (process.stderr.isTTY)
    process.stderr.write(`\r\x1b[K${done < 1 ? `forerun: ${formatPercent(done, 0)}` : ''}`);
}
