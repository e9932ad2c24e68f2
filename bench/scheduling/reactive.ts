import type { Policy, Scenario } from '../../src/evaluate/simulation/world.js';

export interface ReactiveSettings {
  /** The weight of the newest sample in the moving average. */
  alpha: number;
  /** The utilisation above which a host sheds a workload. */
  trigger: number;
  /** How far a move must lower the higher of the two hosts' utilisations. */
  margin: number;
  cooldownSteps: number;
}

export const REACTIVE_GRID: ReactiveSettings[] = [0.02, 0.05, 0.1, 0.3, 0.6, 1].flatMap((alpha) =>
  [0.7, 0.8, 0.85, 0.9, 0.95, 0.99].flatMap((trigger) =>
    [0.01, 0.03, 0.08, 0.15].flatMap((margin) =>
      [5, 30].map((cooldownSteps) => ({ alpha, trigger, margin, cooldownSteps })),
    ),
  ),
);

/**
 * The usual threshold policy, on an exponential moving average: each host above the trigger makes the one move
 * that leaves the busier of the two hosts least busy. It shares no code with the scheduler, and has no cap on moves.
 */
export function reactivePolicy(scenario: Scenario, settings: ReactiveSettings): Policy {
  const { alpha, trigger, margin, cooldownSteps } = settings;
  const averages = scenario.placement.map(() => ({ cpu: 0, io: 0, restsUntil: 0 }));
  return ({ step, granted, hostOf, boundFor }) => {
    const hosts = scenario.capacities.map((capacity) => ({ capacity, cpu: 0, io: 0 }));
    const weight = Math.max(alpha, 1 / (step + 1));
    const shift = (workload: number, host: number, sign: number) => {
      hosts[host]!.cpu += sign * averages[workload]!.cpu;
      hosts[host]!.io += sign * averages[workload]!.io;
    };
    const utilisation = (host: number, workload = 0, sign = 0) => {
      const { capacity, cpu, io } = hosts[host]!;
      const own = averages[workload]!;
      return Math.max((cpu + sign * own.cpu) / capacity.cpu!, (io + sign * own.io) / capacity.io!);
    };
    averages.forEach((average, workload) => {
      average.cpu += weight * (granted[workload]!.cpu! - average.cpu);
      average.io += weight * (granted[workload]!.io! - average.io);
      shift(workload, boundFor[workload]!, 1);
    });

    const moves: [number, number][] = [];
    for (let source = 0; source < hosts.length; source++) {
      if (utilisation(source) <= trigger) continue;
      let best = { peak: utilisation(source) - margin, workload: -1, to: -1 };
      for (let workload = 0; workload < averages.length; workload++) {
        if (hostOf[workload] !== source || step < averages[workload]!.restsUntil) continue;
        const left = utilisation(source, workload, -1);
        for (let to = 0; to < hosts.length && left < best.peak + 1e-12; to++) {
          // The small term sends the workload to the emptiest of the hosts that leave the peak the same.
          const there = utilisation(to, workload, 1);
          const peak = Math.max(left, there) + 1e-6 * there;
          if (to !== source && peak < best.peak) best = { peak, workload, to };
        }
      }
      if (best.workload < 0) continue;
      shift(best.workload, source, -1);
      shift(best.workload, best.to, 1);
      averages[best.workload]!.restsUntil = step + 1 + scenario.moveSteps + cooldownSteps;
      moves.push([best.workload, best.to]);
    }
    return moves;
  };
}
