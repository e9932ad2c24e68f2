import { RESOURCES } from '../../core/sample.js';
import type { Policy, Scenario } from './world.js';

export interface OracleSettings {
  lookaheadSteps: number;
  /** Overloaded workload-steps that a move must save. */
  movePrice: number;
  /**
   * An overloaded step counts 1 + `severity` × the share of capacity that is lacking. At 0 the oracle piles
   * workloads on a few hopeless hosts, which shortens overload and leaves more demand unmet than never moving.
   */
  severity: number;
}

export const ORACLE: OracleSettings = { lookaheadSteps: 100, movePrice: 10, severity: 10 };

/**
 * A policy that knows every future demand. Just in time for each overload, it makes the moves that save most
 * overloaded workload-steps over `lookaheadSteps`, while each saves more than `movePrice`. It is greedy, so it is
 * a yardstick and not a bound.
 */
export function oraclePolicy(scenario: Scenario, settings: OracleSettings): Policy {
  const { lookaheadSteps, movePrice, severity } = settings;
  const { capacities, demands, steps, moveSteps } = scenario;
  const resources = RESOURCES.filter((resource) => capacities.some((host) => host[resource] !== undefined));
  const wants = demands.map((series) =>
    resources.map((resource) =>
      Float64Array.from({ length: steps }, (_, step) => series[step]![resource] ?? 0),
    ),
  );
  const hosts = capacities.map((capacity) => ({
    members: new Set<number>(),
    sizes: resources.map((resource) => capacity[resource] ?? 1),
    spare: resources.map((resource) => new Float64Array(steps).fill(capacity[resource] ?? Infinity)),
  }));

  const shift = (workload: number, host: number, sign: 1 | -1): void => {
    const { members, spare } = hosts[host]!;
    members[sign > 0 ? 'add' : 'delete'](workload);
    spare.forEach((series, resource) => {
      for (let step = 0; step < steps; step++) series[step]! -= sign * wants[workload]![resource]![step]!;
    });
  };
  scenario.placement.forEach((host, workload) => shift(workload, host, 1));

  /** Overloaded workload-steps on a host, with `workload` added (1), taken off (−1) or left out of it (0). */
  const overload = (host: number, from: number, to: number, workload = 0, sign = 0): number => {
    const { members, spare, sizes } = hosts[host]!;
    const want = wants[workload]!;
    let count = 0;
    for (let step = from; step < to; step++) {
      let lacking = 0;
      for (let resource = 0; resource < spare.length; resource++) {
        const short = sign * want[resource]![step]! - spare[resource]![step]!;
        if (short > 0) lacking = Math.max(lacking, short / sizes[resource]!);
      }
      if (lacking > 0) count += 1 + severity * lacking;
    }
    return count * (members.size + sign);
  };

  return ({ step, hostOf, boundFor }) => {
    const from = step + 1 + moveSteps;
    const to = Math.min(steps, from + lookaheadSteps);
    const moves = new Map<number, number>();
    for (let source = 0; source < hosts.length && from < steps; source++) {
      while (overload(source, from, from + 1) > 0) {
        const before = hosts.map((_, host) => overload(host, from, to));
        let best = { saving: movePrice, workload: -1, destination: -1 };
        for (const workload of hosts[source]!.members) {
          if (hostOf[workload] !== boundFor[workload] || moves.has(workload)) continue;
          const relief = before[source]! - overload(source, from, to, workload, -1);
          for (let destination = 0; destination < hosts.length && relief > best.saving; destination++) {
            if (destination === source) continue;
            const saving = relief - overload(destination, from, to, workload, 1) + before[destination]!;
            if (saving > best.saving) best = { saving, workload, destination };
          }
        }
        if (best.workload < 0) break;
        shift(best.workload, source, -1);
        shift(best.workload, best.destination, 1);
        moves.set(best.workload, best.destination);
      }
    }
    return [...moves];
  };
}
