import type { Cluster } from './cluster.js';
import { NO_CEILING } from './crowd.js';
import type { Decision, MoveFigures, ScoredHost, StayCause, StayDecision } from './decision.js';
import type { Host, Workload } from './host.js';
import { assessHost, assessWithin, ceilingOf, isBetter, NEGLIGIBLE } from './placement.js';

/** A workload that would still suffer after a move must at least run this much faster. */
const CLEAR_SPEEDUP = 1.25;

/** Whether one workload should move to one of `hosts`. It changes nothing, and leaves the caps to its caller. */
export function decide(cluster: Cluster, workload: Workload, hosts: Iterable<Host>, now: number): Decision {
  const { policy, threshold, lookaheadSeconds, moveCostSeconds } = cluster.settings;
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
  const here = assessHost(cluster, workload, workload.host!, now);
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
  const best = bestDestination(cluster, workload, hosts, now, leastAffinity);
  if (!best)
    return stay('no-destination', `${status}, but no other host is open to it and has room`, { affinity });

  const apparentGain = lossAt(here) - lossAt(best);
  const isEnough = (gain: number): boolean => gain > costSeconds + NEGLIGIBLE * lookaheadSeconds;
  const second =
    policy === 'gain' && isEnough(apparentGain) ? secondLook(workload, cluster.host(best.host)) : undefined;
  const gainSeconds = Math.min(apparentGain, second?.lastingGain ?? Infinity);
  const { harmSeconds } = best;
  const figures: MoveFigures = {
    affinity,
    affinityThere: best.affinity,
    gainSeconds,
    harmSeconds,
    costSeconds,
  };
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
function secondLook(workload: Workload, destination: Host): { lastingGain: number; tooEarly: boolean } {
  const { load, crowd } = workload.host!.lasting(workload);
  const here = crowd.joinedBy(load, NO_CEILING, true)!;
  const there = destination.crowd(workload).joinedBy(load)!;
  return {
    lastingGain: here.lossSeconds + here.harmSeconds - there.lossSeconds - there.harmSeconds,
    tooEarly: there.affinity > here.affinity && here.firstAffinity > CLEAR_SPEEDUP * there.firstAffinity,
  };
}

/** Why the workload must stay whatever its affinity, if it must. */
function holdOn({ settings }: Cluster, workload: Workload, now: number): [StayCause, string] | undefined {
  const waitFor = (until: number): string => `${Math.ceil((until - now) / 1000)} s`;
  const rested = workload.movedAt + 1000 * settings.cooldownSeconds;
  if (workload.spec.pinned) return ['pinned', 'it is pinned'];
  if (workload.destination) return ['moving', `it is on its way to ${workload.destination.spec.id}`];
  if (now < rested) return ['cooldown', `it has just moved, and stays for another ${waitFor(rested)}`];
  const { until } = workload.backoff;
  if (now < until) return ['backoff', `its last move failed; the next try is in ${waitFor(until)}`];
  return workload.outlook ? undefined : ['no-data', 'it has not reported yet'];
}

/** The best host that gives `leastAffinity`, or failing that the best of the rest. */
function bestDestination(
  cluster: Cluster,
  workload: Workload,
  hosts: Iterable<Host>,
  now: number,
  leastAffinity: number,
): ScoredHost | undefined {
  const leftSince = now - 1000 * cluster.settings.noReturnSeconds;
  const mostHelpfulLoss = (1 - leastAffinity + NEGLIGIBLE) * cluster.settings.lookaheadSeconds;
  let helpful: ScoredHost | undefined;
  let other: ScoredHost | undefined;
  let ceiling = NO_CEILING;
  for (const host of hosts) {
    if (host === workload.host || now < host.backoff.until) continue;
    if ((workload.leftAt?.get(host.spec.id) ?? -Infinity) > leftSince) continue;
    const there = assessWithin(cluster, workload, host, now, ceiling);
    if (there?.status !== 'scored') continue;
    if (cluster.settings.policy === 'gain' && !workload.host!.mayShedTo(host, workload)) continue;
    if (there.affinity >= leastAffinity) {
      if (isBetter(cluster, there, helpful)) [helpful, ceiling] = [there, ceilingOf(cluster, there)];
    } else if (!helpful && isBetter(cluster, there, other)) {
      other = there;
      // A host that helps enough still wins, whatever its harm.
      ceiling = { own: Math.max(mostHelpfulLoss, ceilingOf(cluster, there).own), total: Infinity };
    }
  }
  return helpful ?? other;
}
