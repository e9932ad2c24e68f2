import { checkCount, checkName, checkText, checkTime } from '../core/checks.js';
import { checkedBy, fields, list, optional, restore } from '../core/shapes.js';
import { checkBackground } from './background.js';
import type { Cluster } from './cluster.js';
import type { Move } from './decision.js';
import { checkTrends } from './episodes.js';
import type { Flights } from './flights.js';
import { Workload } from './host.js';
import { checkHostSpec, checkWorkloadSpec } from './specs.js';

/** The JSON form of a {@link Scheduler}. Its `state` is not for reading. */
export interface SchedulerSnapshot {
  format: 'forerun-scheduler';
  version: 1;
  state: unknown;
}

export const checkMove = fields<Move>({
  workload: checkName,
  from: checkName,
  to: checkName,
  reason: checkText,
});

const backoff = fields({ until: optional(checkTime), failures: checkCount });
const STATE = fields({
  hosts: list(fields({ spec: checkedBy(checkHostSpec), backoff, background: checkBackground })),
  workloads: list(
    fields({
      spec: checkedBy(checkWorkloadSpec),
      host: optional(checkName),
      move: optional(checkMove),
      movedAt: optional(checkTime),
      left: list(fields({ host: checkName, time: checkTime })),
      backoff,
      trends: checkTrends,
    }),
  ),
  begunAt: list(checkTime),
});

export function saveScheduler(cluster: Cluster, flights: Flights): SchedulerSnapshot {
  const moves = new Map(flights.list().map((move) => [flights.workload(move.workload)!, move]));
  const state: ReturnType<typeof STATE> = {
    hosts: [...cluster.hosts.values()].map((host) => ({
      spec: { ...host.spec, affinity: undefined },
      backoff: host.backoff.toJSON(),
      background: host.background.withRound(),
    })),
    workloads: [...new Set([...cluster.workloads.values(), ...moves.keys(), ...cluster.absent.values()])].map(
      (workload) => ({
        spec: workload.spec,
        host: workload.host?.spec.id,
        move: moves.get(workload),
        movedAt: workload.movedAt > -Infinity ? workload.movedAt : undefined,
        left: [...(workload.leftAt ?? [])].map(([host, time]) => ({ host, time })),
        backoff: workload.backoff.toJSON(),
        trends: workload.trends,
      }),
    ),
    begunAt: flights.begunAt,
  };
  return { format: 'forerun-scheduler', version: 1, state: JSON.parse(JSON.stringify(state)) };
}

/** Fills a cluster that is still empty. */
export function loadScheduler(json: unknown, cluster: Cluster, flights: Flights): void {
  const { state } = restore(json, 'forerun-scheduler', 1, fields({ state: STATE }));
  for (const saved of state.hosts) {
    cluster.setHost(saved.spec);
    const host = cluster.host(saved.spec.id);
    host.backoff.restore(saved.backoff);
    host.background.memory = saved.background;
  }
  for (const saved of state.workloads) {
    const workload = new Workload(saved.spec);
    workload.movedAt = saved.movedAt ?? -Infinity;
    workload.leftAt = new Map(saved.left.map(({ host, time }) => [host, time]));
    workload.backoff.restore(saved.backoff);
    workload.trends = saved.trends;
    const host = cluster.hosts.get(saved.host ?? '');
    if (host) cluster.put(workload, saved.spec, host);
    else if (!saved.move) cluster.absent.set(saved.spec.id, workload);
    if (saved.move) flights.enter(saved.move, workload, cluster.destination(saved.move.to));
  }
  flights.begunAt = state.begunAt;
}
