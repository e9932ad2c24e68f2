import {
  checkFunction,
  checkInteger,
  checkList,
  checkObject,
  checkOneOf,
  checkPositive,
  invalid,
} from '../../core/checks.js';
import { type Amounts, checkAmounts } from '../../schedule/demand.js';
import { ORACLE, oraclePolicy } from './oracle.js';
import { schedulerPolicy, type SimulatedScheduler } from './scheduler-policy.js';
import { play, type Scenario, type SimulationResult } from './world.js';

/** A cluster to simulate. */
export interface SimulatedCluster {
  /** The capacity of each host. */
  hosts: readonly Amounts[];
  /** For each, the index of its first host and its demand at every step, such as `samples.map(demandOf)`. */
  workloads: readonly { host: number; demand: readonly Amounts[] }[];
  /** Default 3. */
  stepSeconds?: number;
  /** Whole steps that a workload still spends on its old host once a move is decided. Default 2. */
  moveSteps?: number;
}

/**
 * Replays recorded demand on a cluster, for as long as the shortest recording lasts. A scheduler sees only what
 * the hosts granted. Compare it with `static`, which never moves, and `oracle`, which knows the future.
 */
export function simulateCluster(
  cluster: SimulatedCluster,
  policy: SimulatedScheduler | 'static' | 'oracle' = {},
): SimulationResult {
  const scenario = scenarioOf(checkObject('the cluster', cluster));
  const stepSeconds = checkPositive('stepSeconds', cluster.stepSeconds ?? 3);
  if (typeof policy === 'string') {
    if (checkOneOf('policy', policy, ['static', 'oracle']) === 'static') return play(scenario, () => []);
    return play(scenario, oraclePolicy(scenario, ORACLE));
  }
  const { monitor, when = 'every-step' } = checkObject('policy', policy);
  if (monitor !== undefined) checkFunction('monitor', monitor);
  checkOneOf('when', when, ['every-step', 'profile-change']);
  return play(scenario, schedulerPolicy(scenario, stepSeconds, policy));
}

function scenarioOf({ hosts, workloads, moveSteps = 2 }: SimulatedCluster): Scenario {
  const capacities = checkList('hosts', hosts).map((host) => checkAmounts('capacity', host, checkPositive));
  if (capacities.length === 0) throw invalid('hosts', 'at least one capacity', hosts);
  const demands = checkList('workloads', workloads).map((workload) =>
    checkList('demand', checkObject('a workload', workload).demand).map((step) =>
      checkAmounts('demand', step),
    ),
  );
  const steps = demands.reduce((fewest, { length }) => Math.min(fewest, length), Infinity);
  if (steps === 0 || steps === Infinity)
    throw invalid('workloads', 'at least one, each with some demand', workloads);
  const placement = workloads.map(({ host }) => checkInteger('host', host, 0, capacities.length - 1));
  return { capacities, demands, placement, steps, moveSteps: checkInteger('moveSteps', moveSteps, 0) };
}
