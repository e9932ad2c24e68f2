import { RESOURCES } from '../core/sample.js';
import type { Cluster } from './cluster.js';
import { decide } from './decide.js';
import type { MoveDecision } from './decision.js';
import type { Host } from './host.js';

/** In a large cluster a plan tries only so many destinations for each resource, or its cost would be quadratic. */
const SHORTLIST = 24;

/**
 * Up to `limit` moves that can all be made together: at most one from each host, the most troubled host first.
 * Each is reserved while the next is chosen, and all are released before returning.
 */
export function planMoves(cluster: Cluster, limit: number, now: number): MoveDecision[] {
  const troubled = [...cluster.hosts.values()]
    .map((host) => ({ host, lossSeconds: host.crowd().lossSeconds }))
    .filter(({ lossSeconds }) => lossSeconds > 0)
    .sort((one, other) => other.lossSeconds - one.lossSeconds);
  const moves: MoveDecision[] = [];
  let destinations: Host[] | undefined;
  try {
    for (const { host } of troubled) {
      if (moves.length >= limit) break;
      const move = bestMoveFrom(cluster, host, (destinations ??= shortlist(cluster, now)), now);
      if (!move) continue;
      cluster.setDestination(cluster.workload(move.workload), cluster.host(move.to));
      moves.push(move);
      destinations = undefined;
    }
  } finally {
    for (const { workload } of moves) cluster.setDestination(cluster.workload(workload), undefined);
  }
  return moves;
}

function bestMoveFrom(
  cluster: Cluster,
  host: Host,
  destinations: Host[],
  now: number,
): MoveDecision | undefined {
  const merit = (move: MoveDecision): number =>
    cluster.settings.policy === 'published'
      ? move.affinityThere - move.affinity
      : move.gainSeconds - move.costSeconds;
  let best: MoveDecision | undefined;
  for (const workload of host.residents) {
    const decision = decide(cluster, workload, destinations, now);
    if (decision.action === 'move' && (!best || merit(decision) > merit(best))) best = decision;
  }
  return best;
}

/** The open hosts that have most to spare of each resource. */
function shortlist(cluster: Cluster, now: number): Host[] {
  const since = cluster.freshSince(now);
  const open = [...cluster.hosts.values()].filter((host) => {
    const { cordoned, maxWorkloads = Infinity } = host.spec;
    const { count, oldest } = host.summary();
    return !cordoned && count < maxWorkloads && oldest >= since && now >= host.backoff.until;
  });
  if (open.length <= SHORTLIST * RESOURCES.length) return open;
  const roomiest = RESOURCES.flatMap((resource, index) =>
    open
      .filter((host) => resource === 'cpu' || host.spec.capacity[resource] !== undefined)
      .map((host) => ({
        host,
        spare: (host.spec.capacity[resource] ?? 0) * (1 - host.crowd().utilisationOf(index)),
      }))
      .sort((one, other) => other.spare - one.spare || one.host.residents.size - other.host.residents.size)
      .slice(0, SHORTLIST),
  );
  return [...new Set(roomiest.map(({ host }) => host))];
}
