import { constants } from 'node:os';
import { type CpuTrace, type Outcome, type RunUsage, thinTrace, type Tuple } from '../../core/run.js';
import { containerMemory, type MemoryKills } from './out-of-memory.js';
import type { Exit, Sample } from './started.js';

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
  /** What could not be seen, and why: the native supervisor is missing, or a daemon did the work. */
  fallback?: string;
  /**
   * It was ended by `timeoutSeconds`, and not by a batch system at `limitSeconds`.
   * @internal
   */
  endedHere?: boolean;
}

/** What is known of a run, beside how its program ended. */
interface Circumstances {
  cpuTrace?: CpuTrace;
  limitSeconds?: number;
  /** By default that of this process's container. */
  memoryLimit?: () => number | undefined;
  memoryKills?: MemoryKills;
}

/** A job killed this near to `limitSeconds` has timed out: the batch system's clock starts before ours. */
const NEAR_LIMIT = 0.9;
/** A script that only ends with `docker push` is still measured. */
const CLIENT_SHARE = 0.25;
const BY_DAEMON = 'A daemon did the work, so peak memory and CPU time were not seen';

const SIGNAL_NAMES = Object.keys(constants.signals) as NodeJS.Signals[];

export function resultOf(exit: Exit, known: Circumstances): CommandResult & { seconds?: number } {
  const { exitCode, signalNumber, seconds, clientSeconds = 0, timedOut, stopped } = exit;
  const isClient = clientSeconds > CLIENT_SHARE * seconds;
  const { cpuSeconds, peakMemory }: Partial<Exit> = isClient ? {} : exit;
  const { cpuTrace = [], limitSeconds = Infinity, memoryKills } = known;
  const { SIGKILL } = constants.signals;
  // A shell whose child is killed exits with 128 plus the signal.
  const diedOfSigkill = signalNumber === SIGKILL || exitCode === 128 + SIGKILL;
  const outOfMemory = exitCode === 0 ? undefined : memoryKills?.hit(diedOfSigkill, peakMemory);
  const during = cpuTrace.filter(([elapsed]) => elapsed < seconds);
  const usage: RunUsage = {
    ...(peakMemory && { peakMemory }),
    ...(cpuSeconds !== undefined && { cpuSeconds }),
    ...(outOfMemory !== undefined && (outOfMemory || diedOfSigkill) && { outOfMemory }),
  };
  const memoryLimit = exitCode === 0 || !peakMemory ? undefined : (known.memoryLimit ?? containerMemory)();
  if (memoryLimit) usage.memoryLimit = memoryLimit;
  if (cpuSeconds !== undefined && during.length > 0)
    usage.cpuTrace = thinTrace([...during, [seconds, cpuSeconds]]);
  const own = stopped || signalNumber || outOfMemory ? 'killed' : exitCode === 0 ? 'ok' : 'failed';
  const atLimit = own === 'killed' && !outOfMemory && seconds >= NEAR_LIMIT * limitSeconds;
  const signal = SIGNAL_NAMES.find((name) => constants.signals[name] === signalNumber);
  return {
    outcome: timedOut || atLimit ? 'timeout' : own,
    ...(signal ? { signal } : signalNumber ? { signalNumber } : { exitCode }),
    seconds: seconds || undefined,
    ...(Object.keys(usage).length > 0 && { usage }),
    ...(timedOut && { endedHere: true }),
    ...(isClient && { fallback: BY_DAEMON }),
  };
}

/** What to store of a command if it is killed now with this process, as a container is at its memory limit. */
export function resultIfLost(
  last: Sample & { nearLimit?: boolean },
): Pick<Tuple, 'outcome' | 'seconds' | 'usage'> {
  const { usage } = resultOf({ ...last, signalNumber: constants.signals.SIGKILL }, {});
  const lost = { ...usage, ...(last.nearLimit && { outOfMemory: true }), lost: true };
  return { outcome: 'killed', seconds: last.seconds, usage: lost };
}
