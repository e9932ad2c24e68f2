import type { Command } from 'commander';
import { type ForerunError, messageOf } from '../../core/errors.js';
import { formatDuration } from '../../core/format.js';
import { jobNameOf } from '../../jobs/command/job-name.js';
import type { CommandResult } from '../../jobs/command/spawn.js';
import { Forerun } from '../../jobs/forerun.js';
import type { Situation } from '../../jobs/history/first-runs/predictor.js';
import { autoTimeout, RUNS_FOR_AUTO_TIMEOUT } from '../../jobs/recommend.js';
import type { FinishedRun } from '../../jobs/types.js';
import { describePrediction } from '../describe.js';
import { addFlags, flag, type FlagsOf, valuesOf } from '../flags.js';
import { HOST_FLAG, modelFlag, PROBE_FLAGS, probeFrom, RUN_FLAGS } from '../job-options.js';
import { durationArgument, durationOrZero } from '../options.js';
import { EXIT } from '../output.js';
import { ceilingOf, endWhenStuck } from '../run/auto-timeout.js';
import { say, showProgress } from '../run/terminal.js';
import { becomeWrapper, exitLike } from '../run/wrapper.js';

const FLAGS = {
  job: flag('--job <name>', "the job's name (default: that of the program or script)"),
  ...RUN_FLAGS,
  timeout: flag(
    '--timeout <duration>',
    'end the command and all it started after this long, such as 90 or 2h, or auto',
    (text) => (text === 'auto' ? text : durationArgument(text)),
  ),
  graceSeconds: flag(
    '--kill-after <duration>',
    'the wait from SIGTERM to SIGKILL (default: 3)',
    durationOrZero,
  ),
  quiet: flag('-q, --quiet', 'print only warnings'),
  probe: flag('--no-probe', 'predict from history alone'),
  alwaysProbe: flag('--always-probe', 'probe before every run, not within a budget of 2 %').conflicts(
    'probe',
  ),
  ...PROBE_FLAGS,
  model: modelFlag(),
  host: HOST_FLAG,
};

const HELP = `
The command keeps its arguments, input, output, terminal, exit code and signal.
forerun writes only to stderr, and shows progress in the terminal's title. If the
store or the probe fails, it warns and the command still runs.

--timeout auto warns once the run is past the time that "forerun recommend" gives.
It then ends the run if that has used no CPU or disk for a minute, or at ten times
the limit and no sooner than an hour. It needs --job and ${RUNS_FOR_AUTO_TIMEOUT} finished runs.

Exit codes: the command's own; 124 after --timeout; 126 or 127 if the command
cannot be started or found; 2 for bad options.

Examples:
  forerun run --job etl -- ./etl.sh
  forerun run --job backup --size "$(du -sb data | cut -f1)" --timeout 2h -- tar czf data.tgz data`;

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('run a command: say how long it will take, then learn from it')
    .usage('[options] -- <command...>')
    .argument('<command...>', 'the program and its arguments')
    .passThroughOptions()
    .addHelpText('after', HELP)
    .action(run);
}

async function run(command: string[], flags: FlagsOf<typeof FLAGS>): Promise<void> {
  const wrapper = becomeWrapper();
  const job = flags.job ?? jobNameOf(command);
  const tell = flags.quiet ? (): void => undefined : say;
  const causes = new Set<string>();
  let lastConsequence: string | undefined;
  let historyIsWhole = true;
  const warn = (warning: unknown): void => {
    if ((warning as ForerunError).code !== 'PROBE_FAILED') historyIsWhole = false;
    // One bad store would otherwise be reported at every step.
    const cause = messageOf((warning as Error).cause ?? warning);
    if (!causes.has(cause)) say(`warning: ${messageOf(warning)}`);
    lastConsequence = causes.has(cause) ? messageOf(warning).replace(`${cause}; `, '') : undefined;
    causes.add(cause);
  };
  const forerun = await Forerun.open({
    store: flags.store,
    host: flags.host,
    probe: flags.probe && (await probeFrom(flags)),
    probing: flags.alwaysProbe ? 'always' : 'budget',
    model: flags.model,
    onWarning: warn,
  });
  const notes: string[] = [];
  forerun.subscribe((event) => {
    if (event.type === 'shift')
      notes.push(`${job} has changed: it now takes ${event.shift.ratio.toPrecision(2)}× as long`);
  });
  let timeoutNote: string | undefined;
  let checkProgress: ReturnType<typeof endWhenStuck> | undefined;
  const chooseTimeout = (situation: Situation | undefined): number | undefined => {
    // Unrelated commands can share a program's name, and the older part of a history can be out of date.
    if (!flags.job) return void say('warning: --timeout auto sets no limit without --job');
    const seconds = historyIsWhole && situation ? autoTimeout(situation) : undefined;
    if (seconds === undefined) {
      timeoutNote = historyIsWhole
        ? `has no time limit until ${RUNS_FOR_AUTO_TIMEOUT} runs have finished`
        : 'has no time limit, as its history could not be read';
      return undefined;
    }
    timeoutNote = `will be ended if it is stuck after ${formatDuration(seconds)}`;
    checkProgress = endWhenStuck(seconds, (message) => say(`warning: ${job} ${message}`));
    return ceilingOf(seconds);
  };
  let hideProgress = (): void => undefined;
  try {
    const result = await forerun.runCommand(job, command, {
      ...wrapper.options,
      ...valuesOf(RUN_FLAGS, flags),
      ...(flags.timeout === 'auto' ? { chooseTimeout } : { timeoutSeconds: flags.timeout }),
      onSample: (running) => checkProgress?.(running),
      graceSeconds: flags.graceSeconds,
      onStart: ({ predicted, timeLeft }) => {
        wrapper.started();
        if (predicted) tell(`${job} should take ${describePrediction(predicted)}`);
        else if (causes.size === 0) tell(`${job} has no history yet`);
        if (timeoutNote) tell(`${job} ${timeoutNote}`);
        if (!flags.quiet) hideProgress = showProgress(job, timeLeft);
      },
    });
    hideProgress();
    if (result.fallback) notes.push(`note: ${result.fallback}`);
    (result.endedHere ? say : tell)(`${job} ${describeEnd(result)}`);
    for (const line of notes) tell(line);
    if (flags.model && result.stored)
      await forerun.setModel(job, flags.model, { signal: AbortSignal.timeout(500) }).catch(warn);
    await forerun.close();
    if (!result.stored && lastConsequence) say(lastConsequence);
    if (result.endedHere) process.exitCode = EXIT.timedOut;
    else exitLike(result);
  } catch (error) {
    await forerun.close();
    throw error;
  }
}

function describeEnd(result: FinishedRun & CommandResult): string {
  const { outcome, exitCode, seconds, predicted, usage } = result;
  const signal = result.signal ?? (result.signalNumber && `signal ${result.signalNumber}`);
  const time = formatDuration(seconds);
  if (outcome === 'timeout') return `timed out after ${time}`;
  if (usage?.outOfMemory) return `ran out of memory after ${time}`;
  if (outcome === 'killed') return `was stopped${signal ? ` by ${signal}` : ''} after ${time}`;
  if (outcome === 'failed') return `failed with exit code ${exitCode} after ${time}`;
  if (!predicted) return `took ${time}`;
  const side = seconds > predicted.high ? 'above' : seconds < predicted.low ? 'below' : 'within';
  return `took ${time}, ${side} the range`;
}
