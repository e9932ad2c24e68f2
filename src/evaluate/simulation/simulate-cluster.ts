import {
  checkFunction,
  checkInteger,
  checkList,
  checkObject,
  checkOneOf,
  checkPositive,
  invalid,
} from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import type { Move } from '../../schedule/decision.js';
import { type Amounts, checkAmounts } from '../../schedule/demand.js';
import { Monitor } from '../../schedule/monitor.js';
import type { SchedulerOptions } from '../../schedule/specs.js';
import { Scheduler } from '../../schedule/scheduler.js';
import { ORACLE, oraclePolicy } from './oracle.js';
import { play, type Policy, type Scenario, type SimulationResult } from './world.js';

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
  const scenario = scenarioOf(
    checkOptions('simulateCluster', cluster, ['hosts', 'workloads', 'stepSeconds', 'moveSteps']),
  );
  const stepSeconds = checkPositive('stepSeconds', cluster.stepSeconds ?? 3);
  if (typeof policy === 'string') {
    if (checkOneOf('policy', policy, ['static', 'oracle']) === 'static') return play(scenario, () => []);
    return play(scenario, oraclePolicy(scenario, ORACLE));
  }
  const { monitor, when = 'every-step' } = checkOptions('A simulated scheduler', policy, [
    'options',
    'monitor',
    'when',
  ]);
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

/** A {@link Scheduler} and its monitors, as a simulation runs them. Its clock is 0 at the first step. */
export interface SimulatedScheduler {
  /** `moveSeconds` defaults to the simulated delay. */
  options?: Omit<SchedulerOptions, 'now'>;
  /** Makes the monitor of the workload at this index. Default: one without a predictor. */
  monitor?: (workload: number) => Monitor;
  /** Plan at every step (the default), or as published, decide on a workload when its profile changes. */
  when?: 'every-step' | 'profile-change';
}

export function schedulerPolicy(scenario: Scenario, stepSeconds: number, setup: SimulatedScheduler): Policy {
  const { options, monitor = (): Monitor => new Monitor(), when } = setup;
  let time = 0;
  const scheduler = new Scheduler({
    moveSeconds: scenario.moveSteps * stepSeconds,
    ...options,
    now: () => time,
  });
  scenario.capacities.forEach((capacity, host) => scheduler.setHost({ id: String(host), capacity }));
  const monitored = scenario.placement.map((host, workload) => {
    scheduler.setWorkload({ id: String(workload), host: String(host) });
    return { id: String(workload), monitor: monitor(workload) };
  });

  return ({ step, granted, hostOf }) => {
    time = 1000 * step * stepSeconds;
    for (const { workload, to } of scheduler.movesInFlight()) {
      if (hostOf[Number(workload)] === Number(to)) scheduler.completeMove(workload);
    }
    const changed = monitored.filter(({ id, monitor }, workload) => {
      const { outlook, event } = monitor.push({ time, ...granted[workload] });
      scheduler.report(id, outlook);
      return event;
    });
    const begin = (move: Move): [number, number] => {
      scheduler.beginMove(move);
      return [Number(move.workload), Number(move.to)];
    };
    if (when !== 'profile-change') return scheduler.plan().map(begin);
    return changed.flatMap(({ id }) => {
      const decision = scheduler.decide(id);
      return decision.action === 'move' ? [begin(decision)] : [];
    });
  };
}
