import { formatBytes } from '../../core/format.js';
import type { Conditions } from '../../core/run.js';
import { mean, quantile, quantileOfSorted } from '../../core/statistics.js';
import { explainedBy, relevantLabels } from './observations.js';
import { countOf, describeConfidence, describeRuns, type Limit, MEBIBYTE } from './reasons.js';
import { sizeTrend } from './size-trend.js';
import { type MemoryPeak, similarRuns } from './usage-log.js';

/** Added to every request, as the peak of a small process varies by whole shared libraries. */
const HEADROOM_BYTES = 16 * MEBIBYTE;
/** The mean excess of a high peak over the next lower one, in log, before any run tells. It counts as two runs. */
const PRIOR_TAIL = 0.08;
const PRIOR_RUNS = 2;
/** A kill that nothing has followed is taken to have needed this much more; after a second one, twice as much. */
const FIRST_RAISE = 1.5;
export const RAISE = 2;
/** Kills at unknown peaks raise the request at most 1.5⁸, or 26, times. */
const MOST_BLIND_RAISES = 8;
/** A label value never seen gets this much more than the values that were. */
const UNSEEN_RAISE = 1.25;
/** So many runs in a row that used far less than earlier ones mean that the job has changed. */
const RUNS_OF_A_DROP = 20;
const DROP = Math.log(1.25);
/** The latest runs, which show growth before it shows in the whole log. */
const LATEST_RUNS = 5;

/** Bytes that a run stays within with probability `confidence`. Undefined when no run's memory is known. */
export function memoryLimit(
  peaks: MemoryPeak[],
  conditions: Conditions,
  confidence: number,
): Limit | undefined {
  const names = relevantLabels(peaks.filter((peak) => !peak.killed));
  const similar = similarRuns(peaks, conditions, names);
  const finished = similar.runs.filter((peak) => !peak.killed);
  const kills = similar.runs.slice(similar.runs.findLastIndex((peak) => !peak.killed) + 1);
  const { logSize } = explainedBy(conditions);
  const trend = logSize === undefined ? undefined : sizeTrend(finished.length > 0 ? finished : kills);
  const expected = (size: number | undefined): number =>
    trend ? trend.at(size) + (size === undefined ? 0 : trend.beyond(size)) : 0;
  /** The log of what each run would have used at the size asked about. */
  const rescale = (runs: MemoryPeak[]): number[] =>
    runs.map((peak) => peak.value - expected(peak.logSize) + expected(logSize));

  const enough = finished.length === 0 ? 0 : Math.exp(upperBound(rescale(finished), confidence));
  const usual = enough * (similar.unseen === undefined ? 1 : UNSEEN_RAISE);
  if (kills.length === 0) {
    if (usual === 0) return undefined;
    const reason = `${describeConfidence(confidence)}, going by ${describeRuns(similar)}`;
    return { amount: usual + HEADROOM_BYTES, reason };
  }

  const reached = Math.exp(Math.max(...rescale(kills)));
  // A sampled peak can be far below the limit that was hit, so repeated kills raise the usual request as well.
  const unmeasured = kills.filter((kill) => Math.exp(rescale([kill])[0]!) < usual).length;
  const amount = Math.max(
    reached * (kills.length === 1 ? FIRST_RAISE : RAISE),
    usual * FIRST_RAISE ** Math.min(unmeasured, MOST_BLIND_RAISES),
  );
  if (amount < MEBIBYTE && usual === 0) return undefined;
  const highest = Math.exp(Math.max(...kills.map((kill) => kill.value)));
  const at = highest < MEBIBYTE ? '' : ` at ${formatBytes(highest)}`;
  return {
    amount: amount + HEADROOM_BYTES,
    reason: `raised, as the last ${countOf(kills.length, 'run')} ran out of memory${at}`,
  };
}

/**
 * The conformal quantile of `values`, which are oldest first: the next one exceeds the k-th largest of n with
 * probability k / (n + 1). Past the largest, the tail is exponential.
 */
function upperBound(values: number[], confidence: number): number {
  const sorted = Float64Array.from(sinceLastDrop(values)).sort();
  const count = sorted.length;
  const high = sorted.slice(-Math.ceil(count / 4) - 1);
  const excess = mean(high) - high[0]!;
  const tail = (excess * high.length + PRIOR_TAIL * PRIOR_RUNS) / (high.length - 1 + PRIOR_RUNS + count / 4);
  const expectedAbove = (count + 1) * (1 - confidence);
  const bound =
    expectedAbove <= 1 || count === 1
      ? sorted[count - 1]! - tail * Math.log(expectedAbove)
      : quantileOfSorted(sorted, Math.max(0, (count - expectedAbove) / (count - 1)));
  return Math.max(bound, quantile(values.slice(-LATEST_RUNS), confidence / 1.25) + tail * confidence);
}

function sinceLastDrop(values: number[]): number[] {
  if (values.length < 2 * RUNS_OF_A_DROP) return values;
  const ceiling = Math.max(...values.slice(-RUNS_OF_A_DROP)) + DROP;
  const start = values.findLastIndex((value) => value > ceiling) + 1;
  // Occasional high peaks are no drop: the runs just before it must all have been high.
  const before = values.slice(Math.max(0, start - RUNS_OF_A_DROP / 2), start);
  return before.length >= LATEST_RUNS && before.every((value) => value > ceiling)
    ? values.slice(start)
    : values;
}
