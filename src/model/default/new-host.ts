import { clamp } from '../../core/statistics.js';
import { PROBE_SLOTS, type Readings, usableSlots } from './readings.js';
import type { RunWindow } from './run-window.js';

/** What the probes say of a host that has no runs. */
export interface HostMatch {
  /** The known host whose probes are most alike, if they tell the known hosts apart. */
  similar: RunWindow | undefined;
  /** How far each log probe time lies outside those of the most alike host. */
  beyond: number[];
}

/** Between hosts, until runs say otherwise, time goes with this power of the CPU, memory and disk probes. */
export const HOST_PROBE_PRIOR = [0.7, 0.2, 0.1];
export const HOST_PROBE_VARIANCE = 0.1;
/** A host with fewer probed runs has not shown the range of its probes. */
const FEWEST_PROBED_RUNS = 5;
/** Hosts are told apart if their distances from the readings, weighted by the prior, differ by this much. */
const DISTINCT = 0.1;
const FURTHEST = 2;

/** Undefined unless some host has been probed often enough by the same method. O(runs). */
export function matchHost(hosts: readonly RunWindow[], readings: Readings): HostMatch | undefined {
  if (readings.method === null) return undefined;
  let nearest: { window: RunWindow; beyond: number[]; distance: number } | undefined;
  let furthest = 0;
  for (const window of hosts) {
    const beyond = beyondRange(window, readings);
    if (!beyond) continue;
    const distance = beyond.reduce(
      (total, each, slot) => total + HOST_PROBE_PRIOR[slot]! * Math.abs(each),
      0,
    );
    if (!nearest || distance <= nearest.distance) nearest = { window, beyond, distance };
    furthest = Math.max(furthest, distance);
  }
  return (
    nearest && {
      similar: furthest - nearest.distance > DISTINCT ? nearest.window : undefined,
      beyond: nearest.beyond,
    }
  );
}

function beyondRange({ pastRuns }: RunWindow, { method, present, values }: Readings): number[] | undefined {
  if (pastRuns.length < FEWEST_PROBED_RUNS) return undefined;
  const probed = pastRuns.filter((run) => run.method === method);
  if (probed.length < FEWEST_PROBED_RUNS) return undefined;
  return values.slice(0, PROBE_SLOTS).map((value, slot) => {
    let least = Infinity;
    let most = -Infinity;
    for (const run of probed) {
      if (!(usableSlots(run, method) & present & (1 << slot))) continue;
      least = Math.min(least, run.values[slot]!);
      most = Math.max(most, run.values[slot]!);
    }
    return least > most ? 0 : clamp(value - clamp(value, least, most), -FURTHEST, FURTHEST);
  });
}
