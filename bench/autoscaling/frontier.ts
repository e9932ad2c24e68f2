import type { ScalingScore } from '../../src/index.js';

export type QueueResult = Pick<ScalingScore, 'cost' | 'missedShare'>;

/** The lower convex hull, cheapest first: what a policy's settings, or a mix of two, can reach when tuned with hindsight. */
export function frontierOf(results: QueueResult[]): QueueResult[] {
  const hull: QueueResult[] = [];
  const slope = (from: QueueResult, to: QueueResult): number =>
    (to.missedShare - from.missedShare) / (to.cost - from.cost);
  for (const result of results.toSorted((a, b) => a.cost - b.cost || a.missedShare - b.missedShare)) {
    if (hull.length > 0 && result.missedShare >= hull.at(-1)!.missedShare) continue;
    while (hull.length > 1 && slope(hull.at(-2)!, hull.at(-1)!) >= slope(hull.at(-1)!, result)) hull.pop();
    hull.push(result);
  }
  return hull;
}

/** The fewest misses at no more than `cost`. Undefined if no setting is that cheap. */
export function missedAtCost(results: QueueResult[], cost: number): number | undefined {
  const hull = frontierOf(results);
  const index = hull.findLastIndex((result) => result.cost <= cost);
  const [cheap, dear] = [hull[index], hull[index + 1]];
  if (!cheap || !dear) return cheap?.missedShare;
  return (
    cheap.missedShare +
    ((cost - cheap.cost) / (dear.cost - cheap.cost)) * (dear.missedShare - cheap.missedShare)
  );
}

/** The least cost at which no more than `missedShare` is missed. Undefined if every setting misses more. */
export function costForMissed(results: QueueResult[], missedShare: number): number | undefined {
  const mirror = ({ cost, missedShare }: QueueResult): QueueResult => ({
    cost: missedShare,
    missedShare: cost,
  });
  return missedAtCost(results.map(mirror), missedShare);
}
