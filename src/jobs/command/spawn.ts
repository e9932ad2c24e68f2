import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { invalid } from '../../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import type { Outcome, RunUsage } from '../../core/run.js';
import { after } from '../../core/time.js';
import type { Situation } from '../situation.js';
import type { RunContext, RunOptions } from '../types.js';
import { endTree, markTree } from './end-tree.js';
import { watchMemoryKills } from './out-of-memory.js';
import { relaySignals } from './relay.js';
import type { Exit, Order, Started } from './started.js';
import { startSupervised, supervisorPath } from './supervised.js';

/** Options of {@link Forerun.runCommand}. A timeout or an abort ends the program's whole process tree. */
export interface CommandOptions extends RunOptions {
  cwd?: string;
  /** The program's whole environment. By default this process's. */
  env?: NodeJS.ProcessEnv;
  /** As for `child_process.spawn`, without pipes. Default `inherit`. */
  stdio?: 'inherit' | 'ignore' | ('inherit' | 'ignore' | number)[];
  /** For wrappers: while the program runs, signals sent to this process go to it instead, once each. */
  forwardSignals?: boolean;
  /** Called once the program is running. */
  onStart?: (started: Omit<RunContext, 'signal'> & { pid: number }) => void;
  /**
   * What the command line's parent had set, and Node has since changed.
   * @internal
   */
  inherited?: Pick<Order, 'openFiles' | 'ignoreHangup'>;
  /**
   * Gives `timeoutSeconds` once the machine has been probed.
   * @internal
   */
  chooseTimeout?: (situation: Situation | undefined) => number | undefined;
}

/** How a program ended. */
export interface CommandResult {
  outcome: Outcome;
  /** Absent when a signal ended it. */
  exitCode?: number;
  signal?: NodeJS.Signals;
  /** The number of a signal that has no name, as real-time signals do not. */
  signalNumber?: number;
  /** What its whole process tree used. */
  usage?: RunUsage;
  /** What could not be seen, where the native supervisor is missing. */
  fallback?: string;
  /**
   * It was ended by `timeoutSeconds`, and not by a batch system at `limitSeconds`.
   * @internal
   */
  endedHere?: boolean;
}

type SpawnOptions = Omit<CommandOptions, 'onStart'> & { onSpawn?: (pid: number) => void };

const REASONS: Record<string, string> = { ENOENT: 'not found', EACCES: 'permission denied' };

/** A job killed this near to `limitSeconds` has timed out: the batch system's clock starts before ours. */
const NEAR_LIMIT = 0.9;

const UNSEEN =
  'The native supervisor is not built for this system, so peak memory, CPU time and real-time signals were not seen';

/** The arguments are never shown, since they may hold secrets. */
export function checkCommand(command: readonly string[]): void {
  const wellFormed =
    Array.isArray(command) && command.every((part) => typeof part === 'string' && !part.includes('\0'));
  if (!wellFormed || !command[0])
    throw invalid('command', 'an array of a program and its arguments', typeof command);
}

/** Runs a program in this process's group, which is what keeps it on the terminal. */
export async function spawnCommand(
  command: readonly string[],
  options: SpawnOptions = {},
): Promise<CommandResult & { seconds?: number }> {
  const { timeoutSeconds, signal, forwardSignals, onSpawn, cwd, env: given = process.env } = options;
  signal?.throwIfAborted();
  const mayBeEnded = timeoutSeconds !== undefined || signal !== undefined;
  const { env, mark } = mayBeEnded ? markTree(given) : { env: given, mark: '' };
  const stdio = descriptorsOf(options.stdio);
  const supervisor = supervisorPath();
  let ending: Promise<void> | undefined;
  let cause: Outcome | undefined;
  let interrupted = false;
  const pid = (): Promise<number | undefined> =>
    starting.then(
      (started) => started.pid,
      () => undefined,
    );
  const end = (why: Outcome): void => {
    cause ??= why;
    ending ??= pid().then((root) => (root === undefined ? undefined : endTree(root, mark)));
  };
  const onAbort = (): void => end('killed');
  const stopRelay = forwardSignals ? relaySignals(pid, () => (interrupted = true)) : undefined;
  let cancelTimer: (() => void) | undefined;
  signal?.addEventListener('abort', onAbort);
  const memoryKills = watchMemoryKills();
  const order = { command, cwd, env, inheritsEnv: given === process.env, stdio, ...options.inherited };
  const starting = supervisor ? startSupervised(supervisor, order) : startDirectly(order);
  try {
    const started = await starting.catch((error: unknown) => {
      throw notStarted(command, error);
    });
    if (timeoutSeconds !== undefined) cancelTimer = after(timeoutSeconds, () => end('timeout'));
    onSpawn?.(started.pid);
    const exit = await started.exit;
    const result = resultOf(exit, memoryKills(), cause);
    await ending;
    // A program that is told to stop may tidy up and exit with 0, which says nothing about its full time.
    const own = interrupted ? 'killed' : result.outcome;
    const atLimit = (exit.seconds ?? 0) >= NEAR_LIMIT * (options.limitSeconds ?? Infinity);
    const outcome = cause ?? (own === 'killed' && atLimit && !result.usage?.outOfMemory ? 'timeout' : own);
    // A program that lingers after its timeout has not run for longer because of it.
    const seconds = cause === 'timeout' ? Math.min(exit.seconds ?? Infinity, timeoutSeconds!) : exit.seconds;
    return {
      ...result,
      outcome,
      seconds,
      ...(cause === 'timeout' && { endedHere: true }),
      ...(!supervisor && { fallback: UNSEEN }),
    };
  } finally {
    memoryKills();
    cancelTimer?.();
    stopRelay?.();
    signal?.removeEventListener('abort', onAbort);
  }
}

function descriptorsOf(stdio: CommandOptions['stdio'] = 'inherit'): Order['stdio'] {
  if (typeof stdio === 'string') return [stdio, stdio, stdio];
  // Node would make a pipe of each standard stream that is left out, which nobody reads.
  return Array.from({ length: Math.max(3, stdio.length) }, (_, index) => stdio[index] ?? 'ignore');
}

async function startDirectly({ command: [program = '', ...args], cwd, env, stdio }: Order): Promise<Started> {
  const child = spawn(program, args, { cwd, env, stdio });
  await once(child, 'spawn');
  const exit = new Promise<Exit>((resolve) =>
    child
      .on('error', () => undefined)
      .on('exit', (code, name) =>
        resolve(name ? { signalNumber: constants.signals[name] } : { exitCode: code! }),
      ),
  );
  return { pid: child.pid!, exit };
}

function notStarted([program = '', ...args]: readonly string[], cause: unknown): ForerunError {
  const reason = REASONS[codeOf(cause) ?? ''] ?? messageOf(cause);
  const isShellLine = codeOf(cause) === 'ENOENT' && args.length === 0 && /\s/.test(program);
  const hint = isShellLine ? ' (no shell is used: pass each word on its own, or use sh -c)' : '';
  return new ForerunError('COMMAND_NOT_STARTED', `Cannot run ${program}: ${reason}${hint}`, { cause });
}

function resultOf(exit: Exit, kernelKilled: boolean | undefined, cause: Outcome | undefined): CommandResult {
  const { exitCode, signalNumber } = exit;
  const { SIGKILL } = constants.signals;
  // A shell whose child is killed exits with 128 plus the signal.
  const wasKilled = cause === undefined && (signalNumber === SIGKILL || exitCode === 128 + SIGKILL);
  const outOfMemory = wasKilled ? kernelKilled : undefined;
  const usage = outOfMemory === undefined ? exit.usage : { ...exit.usage, outOfMemory };
  const outcome = signalNumber || outOfMemory ? 'killed' : exitCode === 0 ? 'ok' : 'failed';
  const names = Object.keys(constants.signals) as NodeJS.Signals[];
  const signal = names.find((name) => constants.signals[name] === signalNumber);
  const status = signal ? { signal } : signalNumber ? { signalNumber } : { exitCode };
  return { outcome, ...status, ...(usage && { usage }) };
}
