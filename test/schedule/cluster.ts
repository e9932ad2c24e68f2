import { expect } from 'vitest';
import { Scheduler } from '../../src/index.js';

/** A scheduler on a clock that the test sets. `layout` is host → workload → cores wanted; hosts have one core. */
export function clusterOf(layout, options = {}) {
  const clock = { time: 0 };
  const scheduler = new Scheduler({
    now: () => clock.time,
    lookaheadSeconds: 600,
    moveCostSeconds: 30,
    ...options,
  });
  const demands = new Map();
  for (const [host, workloads] of Object.entries(layout)) {
    scheduler.setHost({ id: host, capacity: { cpu: 1 } });
    for (const [id, cpu] of Object.entries(workloads)) {
      scheduler.setWorkload({ id, host });
      demands.set(id, cpu);
    }
  }
  /** Moves the clock on, and has every workload report. */
  const wait = (seconds) => {
    clock.time += 1000 * seconds;
    for (const [id, cpu] of demands) scheduler.report(id, { time: clock.time, demand: { cpu } });
  };
  wait(0);
  return { scheduler, clock, demands, wait };
}

export const withCode = (code, text = '') => ({ code, message: expect.stringContaining(text) });

export function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
  return undefined;
}
