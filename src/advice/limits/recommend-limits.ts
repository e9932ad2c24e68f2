import { formatBytes, formatDuration } from '../../core/format.js';
import type { Conditions, Tuple } from '../../core/run.js';
import type { Prediction } from '../../model/prediction.js';
import { coresNeeded } from './cores.js';
import { memoryLimit } from './memory-limit.js';
import { countOf, type Limit, MEBIBYTE, RAISE } from './reasons.js';
import { timeLimit } from './time-limit.js';
import type { Timeouts } from './timeouts.js';
import type { UsageLog } from './usage-log.js';

/** What to ask a batch system for. A field is absent while nothing is known of it. */
export interface Recommendation {
  /** The time limit, in whole seconds. */
  seconds?: number;
  /** Bytes, a whole number of MiB. */
  memory?: number;
  /** A whole number of cores. */
  cores?: number;
  /** What each figure rests on, one sentence each, for people to read. */
  reason: string;
}

/** What has been learnt of a job. */
export interface JobRecord {
  predict: (conditions: Conditions) => Prediction | undefined;
  timeouts: Timeouts;
  usage: UsageLog;
}

/** Doubling stops at ten years and a pebibyte, so that a job that can never succeed still gets numbers. */
const MOST_SECONDS = 10 * 365 * 86_400;
const MOST_BYTES = 2 ** 50;
/** An attempt that used more than was expected, and failed for another cause, is given this much more again. */
const UNFINISHED_MARGIN = 1.25;

/** The limits for a run, or for the retry of the attempt `after`. */
export function recommendLimits(
  { predict, timeouts, usage }: JobRecord,
  { limitSeconds = MOST_SECONDS, ...conditions }: Conditions,
  confidence: number,
  after?: Partial<Tuple>,
): Recommendation {
  const timedOut = after?.outcome === 'timeout';
  let time = forRetry(timeLimit(predict, timeouts, conditions, confidence), {
    used: timedOut ? after.seconds || after.limitSeconds : after?.seconds,
    failure: timedOut ? 'timed out' : undefined,
    format: formatDuration,
  });
  if (time && time.amount > limitSeconds)
    time = {
      amount: limitSeconds,
      reason: `the most allowed, though ${formatDuration(time.amount)} may be needed`,
    };
  const memory = forRetry(memoryLimit(usage.memory, conditions, confidence), {
    used: after?.usage?.peakMemory,
    failure: after?.usage?.outOfMemory ? 'ran out of memory' : undefined,
    format: formatBytes,
  });
  const cores = coresNeeded(usage.cores, conditions);

  const seconds = time && Math.min(Math.ceil(time.amount), limitSeconds);
  const bytes = memory && Math.ceil(Math.min(memory.amount, MOST_BYTES) / MEBIBYTE) * MEBIBYTE;
  const reason = [
    time ? `Time ${formatDuration(seconds!)}: ${time.reason}.` : 'Time unknown: no run has finished.',
    memory ? `Memory ${formatBytes(bytes!)}: ${memory.reason}.` : 'Memory unknown: no peak was measured.',
    cores ? `${countOf(cores.amount, 'core')}: ${cores.reason}.` : 'Cores unknown: no CPU time was measured.',
  ].join('\n');
  return {
    ...(time && { seconds }),
    ...(memory && { memory: bytes }),
    ...(cores && { cores: cores.amount }),
    reason,
  };
}

/** `used` is what the failed attempt took of the resource, and `failure` is given if that is what ran out. */
function forRetry(
  usual: (Limit & { proportional?: number }) | undefined,
  { used = 0, failure, format }: { used?: number; failure?: string; format: (amount: number) => string },
): Limit | undefined {
  if (failure === undefined) {
    if (!usual || used <= usual.amount) return usual;
    return {
      amount: UNFINISHED_MARGIN * used,
      reason: `the failed attempt had already taken ${format(used)}`,
    };
  }
  // What was measured can fall short of the limit that was hit, so the retry gets more than the usual in any case.
  const amount = Math.max(
    RAISE * used,
    (used > 0 ? UNFINISHED_MARGIN : RAISE) * (usual?.amount ?? 0),
    usual?.proportional ?? 0,
  );
  if (amount === 0) return undefined;
  return { amount, reason: `raised, as the attempt ${failure}${used > 0 ? ` at ${format(used)}` : ''}` };
}
