import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { invalid } from '../../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import type { Outcome } from '../../core/run.js';
import { after } from '../../core/time.js';
import type { RunContext, RunOptions } from '../types.js';
import { endTree, markTree } from './end-tree.js';
import { relaySignals } from './relay.js';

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
}

/** How a program ended. */
export interface CommandResult {
  outcome: Outcome;
  /** Absent when a signal ended it. */
  exitCode?: number;
  signal?: NodeJS.Signals;
}

type SpawnOptions = Omit<CommandOptions, 'onStart'> & { onSpawn?: (pid: number) => void };

const REASONS: Record<string, string> = { ENOENT: 'not found', EACCES: 'permission denied' };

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
): Promise<CommandResult> {
  const { timeoutSeconds, signal, forwardSignals, onSpawn } = options;
  signal?.throwIfAborted();
  const mayBeEnded = timeoutSeconds !== undefined || signal !== undefined;
  const { env, mark } = mayBeEnded ? markTree(options.env ?? process.env) : { env: options.env, mark: '' };
  let child: ChildProcess | undefined;
  let ending: Promise<void> | undefined;
  let cause: Outcome | undefined;
  let interrupted = false;
  const end = (why: Outcome): void => {
    cause ??= why;
    if (child?.pid !== undefined) ending ??= endTree(child.pid, mark);
  };
  const onAbort = (): void => end('killed');
  const stopRelay = forwardSignals
    ? relaySignals(
        () => child,
        () => (interrupted = true),
      )
    : undefined;
  const cancelTimer = timeoutSeconds === undefined ? undefined : after(timeoutSeconds, () => end('timeout'));
  signal?.addEventListener('abort', onAbort);
  try {
    const [program = '', ...args] = command;
    try {
      child = spawn(program, args, { cwd: options.cwd, env, stdio: options.stdio ?? 'inherit' });
      await once(child, 'spawn');
    } catch (error) {
      const reason = REASONS[codeOf(error) ?? ''] ?? messageOf(error);
      const isShellLine = codeOf(error) === 'ENOENT' && args.length === 0 && /\s/.test(program);
      const hint = isShellLine ? ' (no shell is used: pass each word on its own, or use sh -c)' : '';
      throw new ForerunError('COMMAND_NOT_STARTED', `Cannot run ${program}: ${reason}${hint}`, {
        cause: error,
      });
    }
    const exit = new Promise<[number | null, NodeJS.Signals | null]>((resolve) =>
      child!.on('error', () => undefined).on('exit', (...status) => resolve(status)),
    );
    onSpawn?.(child.pid!);
    const [exitCode, exitSignal] = await exit;
    await ending;
    // A program that is told to stop may tidy up and exit with 0, which says nothing about its full time.
    const own = exitSignal ? 'killed' : exitCode === 0 ? 'ok' : 'failed';
    return {
      outcome: cause ?? (interrupted ? 'killed' : own),
      ...(exitSignal ? { signal: exitSignal } : { exitCode: exitCode! }),
    };
  } finally {
    cancelTimer?.();
    stopRelay?.();
    signal?.removeEventListener('abort', onAbort);
  }
}
