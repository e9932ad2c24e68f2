// Whether the job or the machine is the cause of a change in run time.
import { mean, median } from '../../core/statistics.js';
import type { Shift } from '../shift.js';
import { CORES, FIRST_READING, FIRST_SIGNAL_INPUT, HAS_PROBE } from './inputs.js';
import type { Knowledge } from './knowledge.js';
import type { Scope } from './last-change.js';
import { OWN_SIGNALS } from './readings.js';
import { HOST } from './table.js';

/** A probe or the CPU time that moved by this share of the change in run time accounts for it. */
const CAUSE_SHARE = 0.4;
/** So does a change in pressure of this much, such as tasks that stall for a fifth of the time. */
const PRESSURE_CHANGE = 0.2;
/** A job that keeps fewer cores busy than this is mostly asleep. */
const MOSTLY_ASLEEP = 0.5;

/** A row's log CPU time at the usual size and of the usual kind. NaN if it is unknown. */
export function workAt({ state, levels, logSeconds }: Knowledge, place: number): number {
  return (state.table.rows[place]!.logCpuSeconds ?? NaN) - logSeconds[place]! + levels[place]!;
}

/** Between the medians of what `read` gives for two sets of rows, where it gives a number. */
export function difference(
  earlier: number[],
  recent: number[],
  read: (place: number) => number,
): number | undefined {
  const [before, after] = [
    earlier.map(read).filter(Number.isFinite),
    recent.map(read).filter(Number.isFinite),
  ];
  return before.length > 0 && after.length > 0 ? median(after) - median(before) : undefined;
}

/** For a `change` in log time from the `earlier` rows to the `recent` ones. */
export function causeOf(
  knowledge: Knowledge,
  scope: Scope,
  earlier: number[],
  recent: number[],
  change: number,
): Shift['cause'] {
  const { state, inputs, values } = knowledge;
  const { rows, signals } = state.table;
  /** How far something moved, as a share of the change. NaN if it was not measured on both sides. */
  const shareOf = (read: (place: number) => number): number =>
    (difference(earlier, recent, read) ?? NaN) / change;
  const work = shareOf((place) => workAt(knowledge, place));
  const probes = inputs
    .slice(FIRST_READING, FIRST_SIGNAL_INPUT)
    .map((column) => shareOf((place) => (inputs[HAS_PROBE]![place] ? column[place]! : NaN)));
  const pressures = inputs
    .slice(FIRST_SIGNAL_INPUT)
    .filter((_, index) => OWN_SIGNALS.has(signals[index]!.name) && signals[index]!.name !== 'cores');
  const pressure =
    shareOf((place) => pressures.reduce((total, column) => total + column[place]!, 0)) * Math.abs(change);
  const cores = shareOf((place) => inputs[CORES]![place]!);

  // On a slower processor the same work takes more CPU time too.
  if (work - Math.max(probes[0]! || 0, 0) > CAUSE_SHARE) return 'job';
  if ([...probes, cores].some((share) => share > CAUSE_SHARE) || pressure > PRESSURE_CHANGE) return 'machine';
  // The same work took another time. A job that sleeps a lot may have slept longer, and any other had to wait.
  if (work < CAUSE_SHARE)
    return mean(earlier.flatMap((place) => rows[place]!.busyCores ?? [])) < MOSTLY_ASLEEP
      ? 'unknown'
      : 'machine';
  if (scope.host !== null) return 'machine';
  const hosts = new Set(recent.map((place) => values[HOST]![place]));
  return !Number.isNaN(probes[0]) || hosts.size > 1 || scope.kind !== null ? 'job' : 'unknown';
}
