import { formatBytes } from '../../core/format.js';
import type { Conditions } from '../../core/run.js';
import { explainedBy, relevantLabels, similarRuns } from './observations.js';
import { describeConfidence, describeRuns, lastRuns, type Limit, MEBIBYTE, RAISE } from './reasons.js';
import { rescalerOf } from './rescale.js';
import { upperBound } from './upper-bound.js';
import type { MemoryPeak } from './usage-log.js';

export interface MemoryLimit extends Limit {
  /** For a size above all those seen, the amount if memory grows in proportion. A kill there suggests that it does. */
  proportional?: number;
}

/** Added to every request, as the peak of a small process varies by whole shared libraries. */
const HEADROOM_BYTES = 16 * MEBIBYTE;
/** A kill that nothing has followed is taken to have needed this much more; after a second one, twice as much. */
const FIRST_RAISE = 1.5;
/** Kills at unknown peaks raise the request at most 1.5⁸, or 26, times. */
const MOST_BLIND_RAISES = 8;
/** A label value never seen gets this much more than the values that were. */
const UNSEEN_RAISE = 1.25;

/** Bytes that a run stays within with probability `confidence`. Undefined when no run's memory is known. */
export function memoryLimit(
  peaks: MemoryPeak[],
  conditions: Conditions,
  confidence: number,
): MemoryLimit | undefined {
  const similar = similarRuns(peaks, conditions, relevantLabels(peaks.filter((peak) => !peak.killed)));
  const answered = similar.runs.findLastIndex((peak) => !peak.killed) + 1;
  const kills = similar.runs.slice(answered);
  const { logSize } = explainedBy(conditions);
  const { rescaled, atSize, past } = rescalerOf(similar.runs.slice(0, answered), kills, logSize);
  const enough = answered === 0 ? 0 : Math.exp(upperBound(rescaled, confidence));
  const usual = enough * (similar.unseen === undefined ? 1 : UNSEEN_RAISE);
  if (kills.length === 0) {
    if (usual === 0) return undefined;
    const reason = `${describeConfidence(confidence)}, going by ${describeRuns(similar)}`;
    const larger = past.size > 0 ? ', all on smaller inputs' : '';
    const proportional = past.size > 0 ? usual * Math.exp(past.size - past.growth) : undefined;
    return { amount: usual + HEADROOM_BYTES, reason: reason + larger, proportional };
  }

  const reached = kills.map((kill) => Math.exp(atSize(kill)));
  // A sampled peak can be far below the limit that was hit, so repeated kills raise the usual request as well.
  const unmeasured = reached.filter((bytes) => bytes < usual).length;
  const amount = Math.max(
    Math.max(...reached) * (kills.length === 1 ? FIRST_RAISE : RAISE),
    usual * FIRST_RAISE ** Math.min(unmeasured, MOST_BLIND_RAISES),
  );
  const highest = Math.exp(Math.max(...kills.map((kill) => kill.value)));
  if (highest < MEBIBYTE && usual === 0) return undefined;
  const at = highest < MEBIBYTE ? '' : ` at ${formatBytes(highest)}`;
  return {
    amount: amount + HEADROOM_BYTES,
    reason: `raised, as the last ${lastRuns(kills.length)} ran out of memory${at}`,
  };
}
