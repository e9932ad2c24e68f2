import { type Resource, RESOURCES } from '../core/sample.js';
import { Backoff } from './backoff.js';
import type { Outlook } from './demand.js';
import { lastingLevels } from './episodes.js';
import type { Host } from './host.js';
import { type Load, RESOURCE_COUNT } from './load.js';
import type { WorkloadSpec } from './specs.js';
import { scaleOf, type Timing, TRENDED, type Trends } from './trends.js';

/** What the scheduler remembers of one workload. */
export class Workload {
  spec: WorkloadSpec;
  /** Undefined before it is placed, and when it is removed during its move. */
  host: Host | undefined;
  /** Set while it moves. */
  destination: Host | undefined;
  outlook: Outlook | undefined;
  /** From its outlook, or what is assumed until it has one. */
  load: Load | undefined;
  /** The start of the step that its outlook measured. */
  measuredSince = -Infinity;
  trends: Trends = {};
  movedAt = -Infinity;
  /** When it left each host that it must not return to yet. */
  leftAt: Map<string, number> | undefined;
  backoff = new Backoff();

  constructor(spec: WorkloadSpec) {
    this.spec = spec;
  }

  /** What a host must set aside. Memory cannot be shared out in time, so memory in use counts as requested. */
  holds(resource: Resource): number {
    const requested = this.spec.requests?.[resource] ?? 0;
    if (resource !== 'memory') return requested;
    return Math.max(requested, (this.outlook ?? this.spec).demand?.memory ?? 0);
  }

  /** Its load as far as there is evidence that it will last. */
  lastingLoad(timing: Timing): Load | undefined {
    const { load } = this;
    if (!load || !this.host || !this.outlook?.measured) return load;
    const lasting = { ...load, means: [...load.means], variances: [...load.variances] };
    const moments = timing.slices.map(({ aheadSeconds }) => aheadSeconds);
    for (const resource of TRENDED) {
      const [episodes, scale] = [this.trends[resource], scaleOf(resource, this.host.spec.capacity, timing)];
      if (!episodes || !scale) continue;
      // A trained model knows better, except during the first rise that this workload has shown.
      if (this.outlook.trained && (episodes.open.length === 1 || episodes.rises.length > 0)) continue;
      lastingLevels(episodes, moments, scale).forEach((level, slice) => {
        const cell = slice * RESOURCE_COUNT + RESOURCES.indexOf(resource);
        const expected = load.means[cell]!;
        // It will have ended by then.
        if (expected === 0) return;
        const share = Math.min(1, level / expected);
        lasting.means[cell] = level;
        // No demand of this mean that fits in the host varies by more.
        lasting.variances[cell] = Math.min(share ** 2 * load.variances[cell]!, level * scale.capacity);
      });
    }
    return lasting;
  }

  /** Drops what its hosts have cached. */
  touch(): void {
    this.host?.touch();
    this.destination?.touch();
  }
}
