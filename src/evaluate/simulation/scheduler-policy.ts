import type { Move } from '../../schedule/decision.js';
import { Monitor } from '../../schedule/monitor.js';
import { Scheduler } from '../../schedule/scheduler.js';
import type { SchedulerOptions } from '../../schedule/scheduler-options.js';
import type { Policy, Scenario } from './world.js';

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
