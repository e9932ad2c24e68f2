import { RESOURCES } from '../../core/sample.js';
import type { Amounts } from '../../schedule/demand.js';

/** Hosts and workloads are known by their indexes. */
export interface Scenario {
  capacities: readonly Amounts[];
  /** By workload and step. */
  demands: readonly (readonly Amounts[])[];
  /** Each workload's first host. */
  placement: readonly number[];
  steps: number;
  /** A move begun in step t puts its workload on the new host from step t + 1 + `moveSteps`. */
  moveSteps: number;
}

/** All that a policy is shown of one step. */
export interface View {
  step: number;
  /** What each workload was granted. */
  granted: readonly Amounts[];
  hostOf: readonly number[];
  /** Where each workload is bound; its own host unless it is moving. */
  boundFor: readonly number[];
}

export type Policy = (view: View) => [workload: number, to: number][];

/** How a simulated cluster fared. */
export interface SimulationResult {
  /** The share of workload-steps spent on a host whose demand exceeded its capacity in any resource. */
  overloadShare: number;
  /** The share of demand that was not granted, averaged over the resources that had any. */
  unmetShare: number;
  moves: number;
}

/** Plays a scenario. A host in overload shares out what it has in proportion to demand; the rest is lost. */
export function play(scenario: Scenario, policy: Policy): SimulationResult {
  const { capacities, demands, steps, moveSteps } = scenario;
  const hostOf = [...scenario.placement];
  const boundFor = [...hostOf];
  const landsAt = hostOf.map(() => 0);
  const resources = RESOURCES.filter((resource) => capacities.some((host) => host[resource] !== undefined));
  const tallies = resources.map((resource) => ({ resource, wanted: 0, unmet: 0 }));
  let overloadedSteps = 0;
  let moves = 0;

  for (let step = 0; step < steps; step++) {
    for (const [workload, time] of landsAt.entries())
      if (time === step) hostOf[workload] = boundFor[workload]!;
    const granted = demands.map((series) => ({ ...series[step] }));
    const overloaded = new Set<number>();
    for (const tally of tallies) {
      const { resource } = tally;
      const totals = capacities.map(() => 0);
      granted.forEach((amounts, workload) => (totals[hostOf[workload]!]! += amounts[resource] ?? 0));
      granted.forEach((amounts, workload) => {
        const host = hostOf[workload]!;
        const wanted = amounts[resource];
        const share = (capacities[host]![resource] ?? Infinity) / totals[host]!;
        tally.wanted += wanted ?? 0;
        if (share >= 1 || wanted === undefined) return;
        overloaded.add(host);
        amounts[resource] = wanted * share;
        tally.unmet += wanted * (1 - share);
      });
    }
    overloadedSteps += hostOf.filter((host) => overloaded.has(host)).length;

    for (const [workload, to] of policy({ step, granted, hostOf, boundFor })) {
      boundFor[workload] = to;
      landsAt[workload] = step + 1 + moveSteps;
      moves++;
    }
  }
  const used = tallies.filter(({ wanted }) => wanted > 0);
  return {
    overloadShare: overloadedSteps / (steps * demands.length),
    unmetShare: used.reduce((total, { wanted, unmet }) => total + unmet / wanted / used.length, 0),
    moves,
  };
}
