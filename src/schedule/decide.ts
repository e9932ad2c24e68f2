import { RESOURCES } from '../core/sample.js';
import type { Cluster } from './cluster.js';
import { NO_CEILING } from './crowd.js';
import type { Decision, MoveDecision, ScoredHost, StayCause, StayDecision } from './decision.js';
import type { Host, Workload } from './host.js';
import { assess, bestHost, NEGLIGIBLE } from './placement.js';

/** A workload that would still suffer after a move must at least run this much faster. */
const CLEAR_SPEEDUP = 1.25;
/** In a large cluster a plan tries only so many destinations for each resource, or its cost would be quadratic. */
const SHORTLIST = 24;

/** Whether one workload should move to one of `hosts`. It changes nothing, and leaves the caps to its caller. */
export function decide(cluster: Cluster, workload: Workload, hosts: Iterable<Host>, now: number): Decision {
  const { policy, threshold, lookaheadSeconds, moveCostSeconds, noReturnSeconds } = cluster.settings;
  const { id, moveCostSeconds: costSeconds = moveCostSeconds } = workload.spec;
  const from = workload.host!.spec.id;
  const stay = (cause: StayCause, reason: string, figures?: Partial<StayDecision>): StayDecision => ({
    action: 'stay',
    workload: id,
    host: from,
    cause,
    reason,
    ...figures,
  });

  const hold = holdOn(cluster, workload, now);
  if (hold) return stay(...hold);
  const here = assess(cluster, workload, workload.host!, now)!;
  if (here.status !== 'scored') {
    const { oldest } = workload.host!.summary();
    const stale = oldest > -Infinity && oldest < cluster.freshSince(now);
    return stay(stale ? 'stale' : 'no-data', `${from} cannot be judged: ${here.reason}`);
  }

  const lossAt = (host: ScoredHost): number => (1 - host.affinity) * lookaheadSeconds + host.harmSeconds;
  const { affinity } = here;
  const status = `affinity ${affinity.toFixed(2)} on ${from}`;
  if (policy === 'published' && affinity >= threshold) {
    return stay('content', `${status} is not below ${threshold}`, { affinity });
  }
  if (policy === 'gain' && lossAt(here) <= costSeconds) {
    const reason = `${status}; it and its neighbours lose ${lossAt(here).toFixed(1)} s, and a move costs ${costSeconds} s`;
    return stay('content', reason, { affinity, costSeconds });
  }

  const leastAffinity =
    policy === 'published' ? affinity + NEGLIGIBLE : Math.min(threshold, affinity * CLEAR_SPEEDUP);
  const recentlyLeft = cluster.pastOf(id).left.filter(({ time }) => time > now - 1000 * noReturnSeconds);
  const isOpen = (host: Host): boolean =>
    host !== workload.host &&
    now >= host.backoff.until &&
    !recentlyLeft.some((left) => left.host === host.spec.id) &&
    (policy === 'published' || workload.host!.mayShedTo(host, workload));
  const best = bestHost(cluster, workload, hosts, now, { leastAffinity, isOpen });
  if (!best)
    return stay('no-destination', `${status}, but no other host is open to it and has room`, { affinity });

  const apparentGain = lossAt(here) - lossAt(best);
  const isEnough = (gain: number): boolean => gain > costSeconds + NEGLIGIBLE * lookaheadSeconds;
  const second =
    policy === 'gain' && isEnough(apparentGain)
      ? secondLook(workload, cluster.host(best.host), now)
      : undefined;
  const gainSeconds = Math.min(apparentGain, second?.lastingGain ?? Infinity);
  const { harmSeconds } = best;
  const figures = { affinity, affinityThere: best.affinity, gainSeconds, harmSeconds, costSeconds };
  const compared = `${status}, ${best.affinity.toFixed(2)} on ${best.host}`;
  const declined = { ...figures, alternative: best.host };
  const helps = best.affinity >= leastAffinity;
  if (!helps && affinity < threshold) {
    return stay('suffers-anywhere', `${compared}: it would suffer anywhere`, declined);
  }
  const move = { ...figures, action: 'move', workload: id, from, to: best.host } as const;
  if (policy === 'published') return { ...move, reason: `${compared}; the threshold is ${threshold}` };
  const reason =
    `${compared}; moving gains ${gainSeconds.toFixed(1)} s, counting ${harmSeconds.toFixed(1)} s of harm ` +
    `to its new neighbours, and costs ${costSeconds} s`;
  if (!helps || !second) return stay('not-worth-it', reason, declined);
  if (!isEnough(gainSeconds)) return stay('not-worth-it', `${reason}; the contention may not last`, declined);
  if (second.tooEarly) return stay('not-worth-it', `${reason}; it would gain more by moving later`, declined);
  return { ...move, reason };
}

/**
 * For a move that seems to pay: its gain if the host that it leaves keeps only the demand that is likely to last, and
 * whether the workload would arrive before the destination has cleared.
 */
function secondLook(
  workload: Workload,
  destination: Host,
  now: number,
): { lastingGain: number; tooEarly: boolean } {
  const { load, crowd } = workload.host!.lasting(now, workload);
  const here = crowd.joinedBy(load, NO_CEILING, true)!;
  const there = destination.crowd(now, workload).joinedBy(load)!;
  return {
    lastingGain: here.lossSeconds + here.harmSeconds - there.lossSeconds - there.harmSeconds,
    tooEarly: there.affinity > here.affinity && here.firstAffinity > CLEAR_SPEEDUP * there.firstAffinity,
  };
}

/** Why the workload must stay whatever its affinity, if it must. */
function holdOn(cluster: Cluster, workload: Workload, now: number): [StayCause, string] | undefined {
  const waitFor = (until: number): string => `${Math.ceil((until - now) / 1000)} s`;
  const { movedAt, backoff } = cluster.pastOf(workload.spec.id);
  const rested = movedAt + 1000 * cluster.settings.cooldownSeconds;
  if (workload.spec.pinned) return ['pinned', 'it is pinned'];
  if (workload.move) return ['moving', `it is on its way to ${workload.move.to}`];
  if (now < rested) return ['cooldown', `it has just moved, and stays for another ${waitFor(rested)}`];
  if (now < backoff.until)
    return ['backoff', `its last move failed; the next try is in ${waitFor(backoff.until)}`];
  return workload.outlook ? undefined : ['no-data', 'it has not reported yet'];
}

/**
 * Up to `limit` moves that can all be made together: at most one from each host, the most troubled host first.
 * Each is reserved while the next is chosen, and all are released before returning.
 */
export function planMoves(cluster: Cluster, limit: number, now: number): MoveDecision[] {
  const troubled = [...cluster.hosts.values()]
    .map((host) => ({ host, lossSeconds: host.crowd(now).lossSeconds }))
    .filter(({ lossSeconds }) => lossSeconds > 0)
    .sort((one, other) => other.lossSeconds - one.lossSeconds);
  const merit = (move: MoveDecision): number =>
    cluster.settings.policy === 'published'
      ? move.affinityThere - move.affinity
      : move.gainSeconds - move.costSeconds;
  const moves: MoveDecision[] = [];
  let destinations: Host[] | undefined;
  for (const { host } of troubled) {
    if (moves.length >= limit) break;
    const [move] = [...host.residents]
      .map((workload) => decide(cluster, workload, (destinations ??= shortlist(cluster, now)), now))
      .filter((decision) => decision.action === 'move')
      .sort((one, other) => merit(other) - merit(one));
    if (!move) continue;
    cluster.setMove(cluster.workload(move.workload), move);
    moves.push(move);
    destinations = undefined;
  }
  for (const { workload } of moves) cluster.setMove(cluster.workload(workload), undefined);
  return moves;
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
        spare: (host.spec.capacity[resource] ?? 0) * (1 - host.crowd(now).utilisationOf(index)),
      }))
      .sort((one, other) => other.spare - one.spare || one.host.residents.size - other.host.residents.size)
      .slice(0, SHORTLIST),
  );
  return [...new Set(roomiest.map(({ host }) => host))];
}
