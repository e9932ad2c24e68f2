import { type Command, InvalidArgumentError } from 'commander';
import { ForerunError } from '../../core/errors.js';
import { replay, sweep } from '../../evaluate/index.js';
import { replayUsage } from '../../evaluate/usage/index.js';
import { formatPercent } from '../../core/format.js';
import { ALGORITHMS } from '../../forecast/usage/algorithms/specs.js';
import { DEFAULT_HORIZONS } from '../../forecast/usage/settings.js';
import type { Tuple } from '../../core/run.js';
import { MODEL_NAMES, type ModelName } from '../../model/catalog.js';
import type { Sample } from '../../core/sample.js';
import { addFlags, flag, type FlagsOf, jsonFlag, underHeading } from '../flags.js';
import { listOf, positiveInteger, wholeNumber } from '../options.js';
import { printError, printJson } from '../output.js';
import { READER_FLAGS } from '../reader-options.js';
import { printReplay, printSweep, printUsageScores } from '../replay/print-scores.js';
import { backTest, SCALING_FLAGS } from '../replay/scaling.js';
import { findQueue, findTrace } from '../replay/trace.js';

const PENALTIES = ['lasso', 'ridge', 'elastic-net'] as const;
/** The networks take seconds, so they are replayed only when asked for. */
const QUICK_MODELS: ModelName[] = ['default', ...PENALTIES, 'sgd', 'sgd-lasso'];

const FOR_RUNS = {
  model: flag(
    '--model <names>',
    `any of ${MODEL_NAMES.join(', ')}, or all (default: all but the two networks)`,
    setOf(choiceOf(MODEL_NAMES)),
  ),
  warmup: flag('--warmup <count>', 'runs to learn before scoring (default: up to 50)', wholeNumber),
  sweep: flag('--sweep', 'tables of error and overhead by batch and window, for lasso, ridge or elastic-net'),
  batch: flag('--batch <sizes>', "the sweep's batches (default: 1,10,20,30,40,50)", setOf(positiveInteger)),
  window: flag(
    '--window <sizes>',
    "the sweep's windows, in batches (default: 1,5,10,all)",
    setOf(windowArgument),
  ),
};
const FOR_USAGE = {
  algorithm: flag(
    '--algorithm <names>',
    `any of ${ALGORITHMS.join(', ')}, or all (default: boosted)`,
    setOf(choiceOf(ALGORITHMS)),
  ),
  horizon: flag(
    '--horizon <counts>',
    `samples ahead (default: those of ${DEFAULT_HORIZONS.join()} that fit)`,
    setOf(positiveInteger),
  ),
};
const FLAGS = {
  limit: flag('--limit <count>', 'only the newest this many runs or samples', positiveInteger),
  json: jsonFlag(),
  ...underHeading('Runs:', FOR_RUNS),
  ...underHeading('Use of resources:', FOR_USAGE, Object.keys(FOR_RUNS)),
  ...underHeading('Scaling:', SCALING_FLAGS, [...Object.keys({ ...FOR_RUNS, ...FOR_USAGE }), 'workload']),
  ...READER_FLAGS,
};
type Flags = FlagsOf<typeof FLAGS>;

const HELP = `
Lists are separated by commas. Nothing is stored, and no stored model changes.
A pipe is taken to hold runs, unless you pass --workload, --algorithm or --horizon.`;

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('score models or the autoscaler on past runs or usage, beside simple rules')
    .argument('[source]', 'a stored job or workload, a file, or - for standard input')
    .addHelpText('after', HELP)
    .action(run);
}

function setOf<T>(parse: (text: string) => T | readonly T[]): (text: string, earlier?: T[]) => T[] {
  return (text, earlier) => [...new Set(listOf(parse)(text, earlier))];
}

function choiceOf<T extends string>(choices: readonly T[]): (text: string) => readonly T[] {
  return (text) => {
    const chosen = choices.filter((choice) => text === choice || text === 'all');
    if (chosen.length > 0) return chosen;
    throw new InvalidArgumentError(`Expected all, or any of ${choices.join(', ')}.`);
  };
}

function windowArgument(text: string): number {
  return text === 'all' ? Infinity : positiveInteger(text);
}

async function run(source: string | undefined, flags: Flags): Promise<void> {
  if (flags.scaling) return backTest(flags, () => findQueue(source, flags));
  const trace = await findTrace(
    source,
    flags,
    (flags.workload ?? flags.algorithm ?? flags.horizon) !== undefined,
  );
  const sweeps = flags.sweep ?? flags.batch ?? flags.window;
  if ('runs' in trace) return (sweeps ? sweepRuns : replayRuns)(trace.job, trace.runs, flags);
  const unfit = Object.keys(FOR_RUNS).find((key) => key in flags);
  if (unfit)
    throw new ForerunError('INVALID_ARGUMENT', `--${unfit} is for runs, and "${trace.workload}" holds usage`);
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

async function replayRuns(job: string, runs: Tuple[], { model, warmup, json }: Flags): Promise<void> {
  const result = await replay(runs, { learners: model ?? QUICK_MODELS, warmup, onProgress });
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
