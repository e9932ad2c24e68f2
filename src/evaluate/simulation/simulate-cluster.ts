import {
  type Check,
  checkCount,
  checkFunction,
  checkInteger,
  checkOneOf,
  checkPositive,
} from '../../core/checks.js';
import { checkOptions, orDefault, readOptions } from '../../core/options.js';
import { fields, list, where } from '../../core/shapes.js';
import type { Move } from '../../schedule/decision.js';
import { type Amounts, checkAmounts, checkCapacity } from '../../schedule/demand.js';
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
  const { hosts, workloads, stepSeconds, moveSteps } = readOptions('simulateCluster', cluster, {
    hosts: some(checkCapacity),
    workloads: some(fields({ host: checkCount, demand: some(checkAmounts) })),
    stepSeconds: orDefault(checkPositive, 3),
    moveSteps: orDefault(checkCount, 2),
  });
  const demands = workloads.map(({ demand }) => demand);
  const steps = demands.reduce((fewest, { length }) => Math.min(fewest, length), Infinity);
  const placement = workloads.map(({ host }) => checkInteger('host', host, 0, hosts.length - 1));
  const scenario = { capacities: hosts, demands, placement, steps, moveSteps };
  if (typeof policy !== 'string') return play(scenario, schedulerPolicy(scenario, stepSeconds, policy));
  const isStatic = checkOneOf('policy', policy, ['static', 'oracle']) === 'static';
  return play(scenario, isStatic ? () => [] : oraclePolicy(scenario, ORACLE));
}

function some<T>(item: Check<T>): Check<T[]> {
  return where(list(item), 'a list of at least one', ({ length }) => length > 0);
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
  checkOptions('A simulated scheduler', setup, ['options', 'monitor', 'when']);
  const { options, monitor = (): Monitor => new Monitor(), when = 'every-step' } = setup;
  checkFunction('monitor', monitor);
  checkOneOf('when', when, ['every-step', 'profile-change']);
  let time = 0;
  const moveSeconds = scenario.moveSteps * stepSeconds;
  const scheduler = new Scheduler({ moveSeconds, ...options, now: () => time });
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
