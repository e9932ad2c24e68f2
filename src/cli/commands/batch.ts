import { StringDecoder } from 'node:string_decoder';
import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { formatDuration, printableJson } from '../../core/format.js';
import { writeOutput } from '../../jobs/batch/output.js';
import type { BatchOptions, BatchResult, TaskResult } from '../../jobs/batch/types.js';
import { Forerun } from '../../jobs/forerun.js';
import { Probe } from '../../probe/probe.js';
import { readBatch } from '../batch/input.js';
import { describeRange, ProgressBar } from '../batch/view.js';
import { count } from '../describe.js';
import { addFlags, flag, type FlagsOf, jsonFlag } from '../flags.js';
import { HOST_FLAG } from '../job-options.js';
import { bytesArgument, positiveInteger, wholeNumber } from '../options.js';
import { EXIT, formatRows, print, printError, printJson } from '../output.js';
import { exitLike } from '../run/wrapper.js';

const FLAGS = {
  workers: flag('-j, --workers <count>', 'the most tasks at a time (default: one a core)', positiveInteger),
  memory: flag(
    '--memory <bytes>',
    'what they may use together, such as 8G (default: 90 % of what is free)',
    bytesArgument,
  ),
  retries: flag(
    '--retries <count>',
    'run a failed task again, and allow killing one for memory (default: 0)',
    wholeNumber,
  ),
  halt: flag('--halt', 'start nothing more after the first failure'),
  resume: flag('--resume', 'skip the commands that succeeded last time in this folder'),
  dryRun: flag('--dry-run', 'print the plan and the expected end, and run nothing'),
  json: jsonFlag("print events as JSON Lines, the tasks' output among them"),
  quiet: flag('-q, --quiet', 'show no progress and no summary, only failures'),
  probe: flag('--no-probe', 'predict from history alone'),
  host: HOST_FLAG,
};
type Flags = FlagsOf<typeof FLAGS>;
type NameOf = (id: string) => string;

/** By default V8 lets garbage grow to several times what is live, and memory is what the tasks are short of. */
const SMALL_HEAP = ['--semi-space-growth-factor=1', '--heap-growing-percent=20', '--no-turbo-inlining'];
/** Optimising large functions takes several MB more. Only forecasts, and batches of more tasks than this, need it. */
const MANY_TASKS = 10_000;

const HELP = `
Each line is a command for sh, or a JSON object with "command" and any of "id",
"job", "size", "labels", "after", "memory", "cores" and "timeoutSeconds".
Command lines are never stored.

Exit codes: 0 if every task succeeded; 1 if one did not; 2 for bad options or tasks.

Examples:
  for file in *.log; do echo "xz -k '$file'"; done | forerun batch
  forerun batch --memory 8G --retries 1 --resume tasks.jsonl`;

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('run many commands side by side, within the cores and memory that there are')
    .argument('[file]', 'the commands, one on each line', '-')
    .addHelpText('after', HELP)
    .action(batch);
}

async function batch(file: string, { probe, quiet, json, host, store, ...settings }: Flags): Promise<void> {
  if (file === '-' && process.stdin.isTTY)
    throw new ForerunError('INVALID_ARGUMENT', 'Name a file of commands, or pipe them in, one on each line');
  SMALL_HEAP.forEach(setFlagsFromString);
  const tasks = await readBatch(file);
  const commands = new Map(tasks.map(({ id, command }) => [id, command]));
  const nameOf: NameOf = (id) => [commands.get(id)].flat().join(' ').slice(0, 200);
  const showsBar = process.stderr.isTTY && process.env.TERM !== 'dumb' && !quiet && !json;
  const bar = showsBar ? new ProgressBar(nameOf) : undefined;
  if (!bar && !json && !settings.dryRun && tasks.length <= MANY_TASKS)
    setFlagsFromString('--max-optimized-bytecode-size=400');
  const warned = new Set<string>();
  const forerun = await Forerun.open({
    store,
    host,
    // The memory kernel's array would be several times the rest of this process.
    probe: probe && new Probe({ directory: process.env.FORERUN_PROBE_DIR || undefined, skipMemory: true }),
    onWarning({ cause, message }) {
      if (warned.size === warned.add(messageOf(cause ?? message)).size) return;
      bar?.hide();
      printError(`warning: ${message}`);
    },
  });
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => stop.abort(name));
  // A failed write ends the batch, which has its commands to stop first.
  process.stdout.on('error', (error) => stop.abort(error));
  try {
    const listeners = json ? jsonEvents() : bar && besideBar(bar);
    const result = await forerun
      .batch(tasks, { ...settings, ...listeners, signal: stop.signal })
      .finally(() => (bar?.hide(), forerun.close()));
    if (settings.dryRun)
      return json ? printJson({ plan: result.plan, forecast: result.forecast }) : printPlan(result, nameOf);
    if (json) print(printableJson({ type: 'done', ok: result.ok, seconds: result.seconds }));
    printEnd(result, nameOf, quiet || json);
  } catch (error) {
    if (typeof error === 'string') return exitLike({ outcome: 'killed', signal: error as NodeJS.Signals });
    if (codeOf(error) === 'EPIPE') return exitLike({ outcome: 'killed', signal: 'SIGPIPE' });
    if (error instanceof ForerunError) throw error;
    throw new ForerunError('INVALID_FILE', `The output could not be written (${messageOf(error)})`, {
      cause: error,
    });
  }
}

function besideBar(bar: ProgressBar): BatchOptions {
  return {
    onProgress: (progress) => bar.show(progress),
    onOutput: (output) => (process[output.stream].isTTY && bar.hide(output.bytes), writeOutput(output)),
  };
}

function jsonEvents(): BatchOptions {
  // A piece can end in the middle of a character.
  const decoder = new StringDecoder();
  return {
    onProgress: ({ result, ...progress }) => {
      const error = result?.error === undefined ? undefined : messageOf(result.error);
      const usage = result?.usage && { ...result.usage, cpuTrace: undefined };
      print(printableJson({ ...progress, ...result, usage, error }));
    },
    onOutput: ({ id, stream, bytes }) => {
      const line = printableJson({ type: 'output', id, stream, text: decoder.write(bytes) });
      return writeOutput({ id, stream: 'stdout', bytes: Buffer.from(`${line}\n`) });
    },
  };
}

function printPlan({ plan = [], forecast }: BatchResult, nameOf: NameOf): void {
  const time = (seconds: number): string | undefined => forecast && formatDuration(seconds);
  const rows = plan.map(({ id, startSeconds, endSeconds }) => ({
    task: id,
    command: nameOf(id),
    start: time(startSeconds),
    end: time(endSeconds),
  }));
  print(formatRows(rows, 2));
  const end = forecast ? `should take ${describeRange(forecast)}` : 'with no history, so the end is unknown';
  print(`${count(plan.length, 'task')} ${end}`);
}

function printEnd({ ok, seconds, results }: BatchResult, nameOf: NameOf, quiet?: boolean): void {
  const among = (outcome: TaskResult['outcome']): number =>
    results.filter((each) => each.outcome === outcome).length;
  const failures = results.filter(({ outcome, attempts }) => outcome !== 'ok' && attempts > 0);
  const counts = {
    succeeded: among('ok'),
    'done before': among('skipped'),
    failed: failures.length,
    'not started': among('cancelled'),
  };
  const parts = Object.entries(counts).flatMap(([what, amount]) => (amount > 0 ? `${amount} ${what}` : []));
  if (!ok || !quiet) printError(`${parts.join(', ') || 'no tasks'}, in ${formatDuration(seconds)}`);
  for (const failure of failures)
    printError(`task ${failure.id} ${describeFailure(failure)}: ${nameOf(failure.id)}`);
  if (!ok) process.exitCode = EXIT.failure;
}

function describeFailure({ outcome, exitCode, signal, usage, error }: TaskResult): string {
  if (error !== undefined) return `could not start (${messageOf(error)})`;
  if (usage?.outOfMemory) return 'ran out of memory';
  if (outcome === 'timeout') return 'timed out';
  return outcome === 'killed' ? `was ended by ${signal ?? 'a signal'}` : `failed with exit code ${exitCode}`;
}
