import type { Resource } from '../core/sample.js';
import { Backoff } from './backoff.js';
import type { Outlook } from './demand.js';
import type { Host } from './host.js';
import type { Load } from './load.js';
import type { WorkloadSpec } from './specs.js';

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

  /** Drops what its hosts have cached. */
  touch(): void {
    this.host?.touch();
    this.destination?.touch();
  }
}
