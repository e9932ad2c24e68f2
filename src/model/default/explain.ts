import { PROBE_KINDS, type ProbeKind } from '../../core/run.js';
import { clamp, median, quantile, sum } from '../../core/statistics.js';
import type { RunEstimate } from './estimate.js';
import { contentionFactor } from './matched-runs.js';
import { OWN_SIGNALS, PROBE_SLOTS, type Readings, usableSlots } from './readings.js';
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
const LARGEST_EFFECT = 30;

export function explain(
  state: BlendState,
  estimate: RunEstimate,
  size: number | undefined,
  seconds: number,
): Explanation {
  const { curve } = state;
  const logs = {
    size: sizeEffect(curve, size) - sizeEffect(curve, undefined),
    ...readingEffects(state, estimate),
  };
  // Contention is measured against this very run on a quiet machine, so it never takes a share of another cause.
  const [quiet, perContention] = undo(seconds, logs.cpu + logs.memory + logs.disk);
  const [base, perOther] = undo(quiet, logs.size + logs.signals);
  return {
    seconds,
    base,
    size: perOther * logs.size + 0,
    cpu: perContention * logs.cpu + 0,
    memory: perContention * logs.memory + 0,
    disk: perContention * logs.disk + 0,
    signals: perOther * logs.signals + 0,
  };
}

/**
 * The seconds without causes that add `log` together, and the seconds that go to each per unit of its log. Causes
 * multiply, and sharing their effect in proportion to their logs favours no order among them.
 */
function undo(seconds: number, log: number): [without: number, perLog: number] {
  const without = seconds / Math.exp(clamp(log, -LARGEST_EFFECT, LARGEST_EFFECT));
  return [without, Math.abs(log) < 1e-12 ? without : (seconds - without) / log];
}

/** What one measured slot does to a run. */
interface SlotEffect {
  cause: ProbeKind | 'signals';
  /** A run's scaled distance from the slot's quiet or usual value; 0 if it was not measured. */
  input: (run: Readings) => number;
  weight: number;
}

/** The log time that each kind of reading adds to the coming run. */
function readingEffects(state: BlendState, estimate: RunEstimate): Record<SlotEffect['cause'], number> {
  const { readings } = estimate.query;
  const slots = slotEffects(state, estimate);
  const logs = { cpu: 0, memory: 0, disk: 0, signals: 0 };
  for (const { cause, input, weight } of slots) logs[cause] += weight * input(readings);

  const ofUser = slots.filter(({ cause }) => cause === 'signals');
  if (ofUser.length === 0) return logs;
  const runs = estimate.window.pastRuns.map((run) => ({
    work: run.work,
    contention: sum(slots.map(({ cause, input, weight }) => (cause === 'signals' ? 0 : weight * input(run)))),
    signals: ofUser.map(({ input }) => input(run)),
  }));
  const factor = contentionFactor(runs);
  if (factor === undefined) return logs;
  for (const kind of PROBE_KINDS) logs[kind] *= factor;
  const usual = median(runs.map(({ work, contention }) => work - factor * contention));
  logs.signals = estimate.best.work - usual - sum(PROBE_KINDS.map((kind) => logs[kind]));
  return logs;
}

function slotEffects({ signals }: BlendState, { query, best, window }: RunEstimate): SlotEffect[] {
  const { method, sensitivity } = best.ensemble;
  return sensitivity.weights.flatMap((weight, slot) => {
    const has = (run: Readings): boolean => (usableSlots(run, method) & (1 << slot)) !== 0;
    const past = window.pastRuns.filter(has).map((run) => run.values[slot]!);
    if (past.length === 0 || !has(query.readings)) return [];
    const cause =
      PROBE_KINDS[slot] ?? OWN_SIGNALS.get(signals[slot - PROBE_SLOTS]!.name)?.resource ?? 'signals';
    const reference = quantile(past, cause === 'signals' ? 0.5 : QUIET);
    const input = (run: Readings): number =>
      has(run)
        ? clamp((run.values[slot]! - reference) * query.scales[slot]!, -LARGEST_INPUT, LARGEST_INPUT)
        : 0;
    return { cause, input, weight };
  });
}
