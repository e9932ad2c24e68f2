import { PROBE_KINDS } from '../../core/run.js';
import { clamp, quantile, sum } from '../../core/statistics.js';
import type { RunEstimate } from './estimate.js';
import { OWN_SIGNALS, PROBE_SLOTS, usableSlots } from './readings.js';
import { sizeEffect } from './size-curve.js';
import type { BlendState } from './state.js';
import { LARGEST_INPUT } from './summary.js';

/** An estimate split by cause, in seconds. The parts add up to `seconds`; a negative one makes the run quicker. */
export interface Explanation {
  /** The estimate. */
  seconds: number;
  /** The rest: what the job lately takes on this host, at its usual size, when the readings are quiet. */
  base: number;
  /** What an input larger than usual adds. */
  size: number;
  /** What contention for the CPU adds. */
  cpu: number;
  /** What contention for memory adds. */
  memory: number;
  /** What contention for the disk adds. */
  disk: number;
  /** What your own signals add, against their usual values. */
  signals: number;
  /** What each label adds, by its name, against the job's usual run. Absent without labels. */
  labels?: Record<string, number>;
  /** What the run's time limit adds or takes off. Absent without one. */
  limit?: number;
}

/** The quantile of a host's readings that counts as quiet. */
const QUIET = 0.2;

export function explain(
  state: BlendState,
  estimate: RunEstimate,
  size: number | undefined,
  seconds: number,
): Explanation {
  const { readings, scales } = estimate.query;
  const { method, sensitivity } = estimate.best.ensemble;
  const { curve, signals } = state;
  const logs = {
    size: sizeEffect(curve, size) - sizeEffect(curve, undefined),
    cpu: 0,
    memory: 0,
    disk: 0,
    signals: 0,
  };
  sensitivity.weights.forEach((weight, slot) => {
    const measured = estimate.window.pastRuns.filter((run) => usableSlots(run, method) & (1 << slot));
    if (measured.length === 0 || !(usableSlots(readings, method) & (1 << slot))) return;
    const cause =
      PROBE_KINDS[slot] ?? OWN_SIGNALS.get(signals[slot - PROBE_SLOTS]!.name)?.resource ?? 'signals';
    const past = measured.map((run) => run.values[slot]!);
    const reference = quantile(past, cause === 'signals' ? 0.5 : QUIET);
    logs[cause] +=
      weight * clamp((readings.values[slot]! - reference) * scales[slot]!, -LARGEST_INPUT, LARGEST_INPUT);
  });
  // The causes multiply. Sharing the difference in proportion to their logs favours no order among them.
  const total = sum(Object.values(logs));
  const base = seconds / Math.exp(clamp(total, -30, 30));
  const unit = Math.abs(total) < 1e-12 ? base : (seconds - base) / total;
  const part = (log: number): number => unit * log + 0;
  return {
    seconds,
    base,
    size: part(logs.size),
    cpu: part(logs.cpu),
    memory: part(logs.memory),
    disk: part(logs.disk),
    signals: part(logs.signals),
  };
}
