import type { Cluster } from './cluster.js';
import { type Ceiling, NO_CEILING } from './crowd.js';
import type { Assessment, Placement, ScoredHost } from './decision.js';
import type { Host, Workload } from './host.js';

/** Differences below this are rounding. */
export const NEGLIGIBLE = 1e-9;

/** Undefined only if the losses there would pass the ceiling, which for most hosts shows early. */
export function assess(
  cluster: Cluster,
  workload: Workload,
  host: Host,
  now: number,
  ceiling = NO_CEILING,
): Assessment | undefined {
  const { id } = host.spec;
  const noData = (reason: string): Assessment => ({ host: id, status: 'no-data', reason });
  const refusal = workload.host === host ? undefined : host.refusal(workload);
  if (refusal) return { host: id, status: 'no-room', reason: refusal };

  const load = workload.wantedLoad();
  const since = cluster.freshSince(now);
  if (!load) return noData("the workload's demand is unknown");
  if (workload.outlook && workload.outlook.time < since) return noData("the workload's report is stale");
  if (host.summary(workload).oldest < since) return noData('a workload on it has no fresh report');
  const crowd = host.crowd(now, workload);
  if (!crowd.canJudge(load)) return noData('its capacity names no resource that the workload reports');

  const joining = crowd.joinedBy(load, ceiling, workload.host === host);
  if (!joining) return undefined;
  const { affinity, lossSeconds, harmSeconds, utilisation } = joining;
  const score = 1 / (1 + Math.max(0, lossSeconds + harmSeconds) / cluster.settings.lookaheadSeconds);
  return { host: id, status: 'scored', affinity, harmSeconds, utilisation, score };
}

/** The best of the hosts that `isOpen` accepts and that give `leastAffinity`, or failing that the best of the rest. */
export function bestHost(
  cluster: Cluster,
  workload: Workload,
  hosts: Iterable<Host>,
  now: number,
  { leastAffinity = 0, isOpen }: { leastAffinity?: number; isOpen?: (host: Host) => boolean } = {},
): ScoredHost | undefined {
  const mostHelpfulLoss = (1 - leastAffinity + NEGLIGIBLE) * cluster.settings.lookaheadSeconds;
  let helpful: ScoredHost | undefined;
  let other: ScoredHost | undefined;
  let ceiling = NO_CEILING;
  for (const host of hosts) {
    const there = assess(cluster, workload, host, now, ceiling);
    if (there?.status !== 'scored' || isOpen?.(host) === false) continue;
    if (there.affinity >= leastAffinity) {
      if (!isBetter(cluster, there, helpful)) continue;
      helpful = there;
      ceiling = ceilingOf(cluster, there);
    } else if (!helpful && isBetter(cluster, there, other)) {
      other = there;
      // A host that helps enough still wins, whatever its harm.
      ceiling = { own: Math.max(mostHelpfulLoss, ceilingOf(cluster, there).own), total: Infinity };
    }
  }
  return helpful ?? other;
}

/** The published rule looks at the workload alone. Between equals, the emptier host is the safer. */
function isBetter(cluster: Cluster, host: ScoredHost, than: ScoredHost | undefined): boolean {
  if (!than) return true;
  const lead =
    cluster.settings.policy === 'published' ? host.affinity - than.affinity : host.score - than.score;
  return Math.abs(lead) > NEGLIGIBLE ? lead > 0 : host.utilisation < than.utilisation;
}

/** What a host must stay under to be better than `host`. */
function ceilingOf({ settings }: Cluster, host: ScoredHost): Ceiling {
  // The margin lets equals through, for `isBetter` to tell apart.
  const own = (1 - host.affinity + Math.sqrt(NEGLIGIBLE)) * settings.lookaheadSeconds;
  if (settings.policy === 'published') return { own, total: Infinity };
  return { own: own + host.harmSeconds, total: own + host.harmSeconds };
}

/** The best host that is known to be good; else the emptiest without data; else the least bad. */
export function choosePlacement(cluster: Cluster, workload: Workload, hosts: Host[], now: number): Placement {
  const best = bestHost(cluster, workload, hosts, now);
  if (!best || best.affinity < cluster.settings.threshold) {
    for (const host of hosts.toSorted((one, other) => one.summary().count - other.summary().count)) {
      const there = assess(cluster, workload, host, now)!;
      if (there.status !== 'no-data') continue;
      const reason = `${there.host} has the fewest workloads of the hosts that cannot be scored: ${there.reason}`;
      return { host: there.host, reason };
    }
  }
  if (!best) return { host: undefined, reason: 'no host has room' };
  const { host, affinity, harmSeconds } = best;
  const reason = `affinity ${affinity.toFixed(2)} on ${host}, where its neighbours lose ${harmSeconds.toFixed(1)} s`;
  return { host, affinity, harmSeconds, reason };
}
