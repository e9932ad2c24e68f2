import type { Cluster } from './cluster.js';
import { type Ceiling, NO_CEILING } from './crowd.js';
import type { Assessment, Placement, ScoredHost } from './decision.js';
import type { Host, Workload } from './host.js';

export function assessHost(cluster: Cluster, workload: Workload, host: Host, now: number): Assessment {
  return assessWithin(cluster, workload, host, now, NO_CEILING)!;
}

/** Undefined if the losses there would pass the ceiling, which for most hosts shows early. */
export function assessWithin(
  cluster: Cluster,
  workload: Workload,
  host: Host,
  now: number,
  ceiling: Ceiling,
): Assessment | undefined {
  const { id } = host.spec;
  const noData = (reason: string): Assessment => ({ host: id, status: 'no-data', reason });
  const refusal = workload.host === host ? undefined : host.refusal(workload);
  if (refusal) return { host: id, status: 'no-room', reason: refusal };

  const load = workload.host ? workload.host.wantedBy(workload) : workload.load;
  const since = cluster.freshSince(now);
  if (!load) return noData("the workload's demand is unknown");
  if (workload.outlook && workload.outlook.time < since) return noData("the workload's report is stale");
  if (host.summary(workload).oldest < since) return noData('a workload on it has no fresh report');
  const crowd = host.crowd(workload);
  if (!crowd.canJudge(load)) return noData('its capacity names no resource that the workload reports');

  const joining = crowd.joinedBy(load, ceiling, workload.host === host);
  if (!joining) return undefined;
  const { affinity, lossSeconds, harmSeconds, utilisation } = joining;
  const score = 1 / (1 + Math.max(0, lossSeconds + harmSeconds) / cluster.settings.lookaheadSeconds);
  return { host: id, status: 'scored', affinity, harmSeconds, utilisation, score };
}

/** Differences below this are rounding. */
export const NEGLIGIBLE = 1e-9;

/** The published rule looks at the workload alone. Between equals, the emptier host is the safer. */
export function isBetter(cluster: Cluster, host: ScoredHost, than: ScoredHost | undefined): boolean {
  if (!than) return true;
  const lead =
    cluster.settings.policy === 'published' ? host.affinity - than.affinity : host.score - than.score;
  return Math.abs(lead) > NEGLIGIBLE ? lead > 0 : host.utilisation < than.utilisation;
}

/** What a host must stay under to be better than `host`. */
export function ceilingOf({ settings }: Cluster, host: ScoredHost): Ceiling {
  // The margin lets equals through, for `isBetter` to tell apart.
  const own = (1 - host.affinity + Math.sqrt(NEGLIGIBLE)) * settings.lookaheadSeconds;
  if (settings.policy === 'published') return { own, total: Infinity };
  return { own: own + host.harmSeconds, total: own + host.harmSeconds };
}

/** The best host that is known to be good; else the emptiest without data; else the least bad. */
export function choosePlacement(
  cluster: Cluster,
  workload: Workload,
  hosts: Iterable<Host>,
  now: number,
): Placement {
  let best: ScoredHost | undefined;
  let ceiling = NO_CEILING;
  let unknown: { host: string; count: number; reason: string } | undefined;
  for (const host of hosts) {
    const assessment = assessWithin(cluster, workload, host, now, ceiling);
    if (assessment?.status === 'scored') {
      if (isBetter(cluster, assessment, best)) [best, ceiling] = [assessment, ceilingOf(cluster, assessment)];
    } else if (assessment?.status === 'no-data') {
      const { count } = host.summary();
      if (!unknown || count < unknown.count) unknown = { ...assessment, count };
    }
  }
  if (best && (!unknown || best.affinity >= cluster.settings.threshold)) {
    const { host, affinity, harmSeconds } = best;
    const reason = `affinity ${affinity.toFixed(2)} on ${host}, where its neighbours lose ${harmSeconds.toFixed(1)} s`;
    return { host, affinity, harmSeconds, reason };
  }
  if (!unknown) return { host: undefined, reason: 'no host has room' };
  const reason = `${unknown.host} has the fewest workloads of the hosts that cannot be scored: ${unknown.reason}`;
  return { host: unknown.host, reason };
}
