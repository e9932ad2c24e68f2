import { constants } from 'node:os';
import { checkNonNegative, ifGiven, invalid } from '../../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { thinTrace } from '../../core/run.js';
import { RUN_OPTIONS } from '../conditions.js';
import { startDirectly } from './direct.js';
import { isNearLimit, MemoryKills } from './out-of-memory.js';
import { type CommandResult, resultOf } from './result.js';
import { endTree, markTree, relaySignals } from './signals.js';
import type { CommandOptions, Order, RunningCommand, SpawnOptions, Started } from './started.js';
import { startSupervised } from './supervised.js';

export type { CommandResult };

const COMMAND_OPTIONS = ['cwd', 'env', 'stdio', 'forwardSignals', 'graceSeconds', 'onStart'] as const;
const INTERNAL_OPTIONS = ['inherited', 'chooseTimeout', 'onSample'] as const;

const GRACE_SECONDS = 3;
/** Beyond this, a running command's trace is thinned to half as many. */
const MOST_TRACE_POINTS = 512;

const REASONS: Record<string, string> = { ENOENT: 'not found', EACCES: 'permission denied' };

const UNSEEN =
  'The native supervisor is not built for this system or could not be loaded, so peak memory and CPU time were not seen';

/** The arguments are never shown, since they may hold secrets. */
export function checkCommand(command: readonly string[], options: CommandOptions = {}): void {
  checkOptions('runCommand', options, [...RUN_OPTIONS, ...COMMAND_OPTIONS, ...INTERNAL_OPTIONS]);
  ifGiven(options.graceSeconds, (seconds) => checkNonNegative('graceSeconds', seconds));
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
  const { timeoutSeconds, graceSeconds = GRACE_SECONDS, signal, env: given = process.env } = options;
  signal?.throwIfAborted();
  const mayBeEnded = timeoutSeconds !== undefined || signal !== undefined;
  const { env, mark } = mayBeEnded ? markTree(given) : { env: given, mark: undefined };
  let ending: Promise<void> | undefined;
  let timedOutAt: number | undefined;
  let interrupted = false;
  let fallback: string | undefined;
  const end = (): void => {
    ending ??= starting.then(
      (started) => (started.end ? started.end() : endTree(started.pid, mark, graceSeconds)),
      () => undefined,
    );
  };
  const timeOut = (seconds: number): void => {
    if (!ending) timedOutAt = seconds;
    end();
  };
  const live: RunningCommand = {
    pid: 0,
    seconds: 0,
    cpuTrace: [],
    nearLimit: false,
    timeOut: () => timeOut(live.seconds),
  };
  const order: Order = {
    ...options,
    command,
    env,
    inheritsEnv: given === process.env,
    stdio: descriptorsOf(options.stdio),
    graceSeconds,
    onTimeout: () => timeOut(timeoutSeconds!),
    report(sample) {
      const wasNear = live.nearLimit;
      Object.assign(live, sample, { nearLimit: isNearLimit(sample.peakMemory, live.peakMemory) });
      if (live.nearLimit !== wasNear) live.onNearLimit?.();
      if (live.cpuTrace.length >= MOST_TRACE_POINTS)
        live.cpuTrace = thinTrace(live.cpuTrace, MOST_TRACE_POINTS / 2);
      if (sample.cpuSeconds !== undefined) live.cpuTrace.push([sample.seconds, sample.cpuSeconds]);
      if (!live.pid) return;
      memoryKills.follow(live.pid);
      options.onSample?.(live);
    },
  };
  const relay = (signal: NodeJS.Signals): void =>
    void starting.then((it) => it.relay(signal)).catch(() => undefined);
  const stopRelay = options.forwardSignals ? relaySignals(relay, () => (interrupted = true)) : undefined;
  signal?.addEventListener('abort', end);
  const memoryKills = new MemoryKills();
  const starting: Promise<Started> = startSupervised(order).then((started) => {
    if (!started) fallback = UNSEEN;
    return started ?? startDirectly(order);
  });
  try {
    const started = await starting.catch((error: unknown) => {
      throw notStarted(command, error);
    });
    live.pid = started.pid;
    live.supervisorPid = started.supervisorPid;
    live.setPaused = started.setPaused;
    options.onSpawn?.(live);
    let exit = await started.exit;
    if (exit.exitCode === undefined && exit.signalNumber === undefined) {
      // With the supervisor gone, nobody could tell how the program ends. It is ended, so that the report is true.
      await endTree(started.pid, mark, graceSeconds);
      exit = { ...exit, signalNumber: constants.signals.SIGKILL };
    }
    await ending;
    if (exit.timedOut) timedOutAt ??= timeoutSeconds;
    const stopped = interrupted || ending !== undefined;
    const result = resultOf(
      // A program that lingers after its timeout has not run for longer because of it.
      { ...exit, seconds: timedOutAt ?? exit.seconds, timedOut: timedOutAt !== undefined, stopped },
      {
        cpuTrace: live.cpuTrace,
        limitSeconds: options.limitSeconds,
        memoryKills: ending ? undefined : memoryKills,
      },
    );
    return fallback ? { ...result, fallback } : result;
  } finally {
    stopRelay?.();
    signal?.removeEventListener('abort', end);
  }
}

function descriptorsOf(stdio: CommandOptions['stdio'] = 'inherit'): Order['stdio'] {
  if (typeof stdio === 'string') return [stdio, stdio, stdio];
  // Node would make a pipe of each standard stream that is left out, which nobody reads.
  return Array.from({ length: Math.max(3, stdio.length) }, (_, index) => stdio[index] ?? 'ignore');
}

function notStarted([program = '', ...args]: readonly string[], cause: unknown): ForerunError {
  const reason = REASONS[codeOf(cause) ?? ''] ?? messageOf(cause);
  const isShellLine = codeOf(cause) === 'ENOENT' && args.length === 0 && /\s/.test(program);
  const hint = isShellLine ? ' (no shell is used: pass each word on its own, or use sh -c)' : '';
  return new ForerunError('COMMAND_NOT_STARTED', `Cannot run ${program}: ${reason}${hint}`, { cause });
}
