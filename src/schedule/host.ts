import { type Resource, RESOURCES } from '../core/sample.js';
import type { Affinity } from './affinity.js';
import { Background } from './background.js';
import { Backoff } from './backoff.js';
import { Crowd } from './crowd.js';
import type { Outlook } from './demand.js';
import { lastingLevels, scaleOf, type Timing, TRENDED, type Trends } from './episodes.js';
import { FULL_SHARE, hiddenFactors, type Load, RESOURCE_COUNT, withHidden } from './load.js';
import type { HostSpec, WorkloadSpec } from './specs.js';

interface Summary {
  count: number;
  /** By resource. */
  held: number[];
  /** The time of the oldest report; −∞ if nothing is known about one of the workloads. */
  oldest: number;
}

/** Lets requests such as 0.1 + 0.2 fill a capacity of 0.3. */
const ROUNDING = 1 + 1e-12;
/** For this share of the lookahead, a host's unregistered load is not worked out again. */
const CACHED_LOOKAHEADS = 0.02;

/** What the scheduler remembers of one host. Sums are cached until a workload on it changes. */
export class Host {
  spec: HostSpec;
  readonly residents = new Set<Workload>();
  /** Workloads on their way here. They hold room at both ends, and count as load here only. */
  readonly arrivals = new Set<Workload>();
  readonly backoff = new Backoff();
  readonly background: Background;
  readonly #affinity: Affinity;
  readonly #timing: Timing;
  #summary: Summary | undefined;
  #hidden: number[] | undefined;
  #wanted: { by: Workload; load: Load } | undefined;
  #crowd: Crowd | undefined;
  #crowdRevision = 0;
  #lasting: Map<Workload, Load | undefined> | undefined;
  #unregistered: { load: Load | undefined; time: number } | undefined;

  constructor(spec: HostSpec, affinity: Affinity, timing: Timing) {
    this.spec = spec;
    this.#affinity = affinity;
    this.#timing = timing;
    this.background = new Background(this, timing);
  }

  get affinity(): Affinity {
    return this.spec.affinity ?? this.#affinity;
  }

  touch(): void {
    this.#summary =
      this.#hidden =
      this.#wanted =
      this.#crowd =
      this.#unregistered =
      this.#lasting =
        undefined;
  }

  summary(without?: Workload): Summary {
    return this.#has(without) ? this.#summarise(without) : (this.#summary ??= this.#summarise());
  }

  /** Why the workload cannot come here, if it cannot. */
  refusal(workload: Workload): string | undefined {
    const { capacity, allocatable, maxWorkloads = Infinity, cordoned } = this.spec;
    if (cordoned) return 'it is cordoned';
    const { count, held } = this.summary(workload);
    if (count >= maxWorkloads) return `it is at its limit of ${maxWorkloads} workloads`;
    const short = RESOURCES.find((resource, index) => {
      const wanted = workload.holds(resource);
      if (wanted === 0) return false;
      return held[index]! + wanted > (allocatable?.[resource] ?? capacity[resource] ?? Infinity) * ROUNDING;
    });
    return short && `it has too little ${short} left`;
  }

  /** The workloads that will be here once the moves in flight have ended. */
  members(): Workload[] {
    const members = [...this.arrivals];
    for (const workload of this.residents) if (!workload.destination) members.push(workload);
    return members;
  }

  crowd(without?: Workload): Crowd {
    this.#ageUnregistered();
    const unregistered = this.#unregistered?.load;
    if (this.#has(without)) return this.#gather(without, wantedLoad, unregistered);
    const { revision } = this.affinity.pairs;
    if (revision !== this.#crowdRevision) [this.#crowd, this.#crowdRevision] = [undefined, revision];
    return (this.#crowd ??= this.#gather(undefined, wantedLoad, unregistered));
  }

  /** A resident and the crowd around it, with only the demand that there is evidence will last. */
  lasting(resident: Workload): { load: Load; crowd: Crowd } {
    this.#lasting ??= this.#lastingLoads();
    const loadOf = (workload: Workload): Load | undefined =>
      this.#lasting!.get(workload) ?? wantedLoad(workload);
    const crowd = this.#gather(resident, loadOf, this.background.load(this.#timing.now(), true));
    return { load: loadOf(resident)!, crowd };
  }

  /** A resident's load, raised where this host is full and hides how much it wants. */
  wantedBy(workload: Workload): Load | undefined {
    const { load } = workload;
    const floors = workload.outlook?.floors;
    if (!load || !floors?.length) return load;
    const hidden = (this.#hidden ??= this.#hiddenFactors());
    if (hidden.length === 0) return load;
    // A decision asks for the same workload once for every host.
    if (this.#wanted?.by === workload) return this.#wanted.load;
    this.#wanted = { by: workload, load: withHidden(load, floors, hidden) };
    return this.#wanted.load;
  }

  /**
   * Whether a resident may go to `other`. What a full host hides is only
   * guessed, and differently on each host, so moves on the guess alone could go round for ever. They come to an
   * end if the use that was measured would not fill the destination.
   */
  mayShedTo(other: Host, workload: Workload): boolean {
    const { floors = [], demand = {} } = workload.outlook ?? {};
    const hidden = floors.length > 0 ? (this.#hidden ??= this.#hiddenFactors()) : [];
    if (hidden.length === 0) return true;
    return floors.every((resource) => {
      const [use, capacity] = [demand[resource], other.spec.capacity[resource]];
      return !use || !capacity || other.#spare(resource, other.members()) - use > (1 - FULL_SHARE) * capacity;
    });
  }

  /** Capacity less what was last measured. */
  #spare(resource: Resource, workloads: Iterable<Workload>): number {
    let spare = this.spec.capacity[resource] ?? Infinity;
    for (const { outlook } of workloads) spare -= outlook?.demand[resource] ?? 0;
    return spare;
  }

  #has(workload: Workload | undefined): boolean {
    return workload?.host === this || workload?.destination === this;
  }

  /** Unregistered load is expected to change with time alone, so what is cached of it expires. */
  #ageUnregistered(): void {
    if (!this.#unregistered && !this.background.observed) return;
    const time = this.#timing.now();
    const keptMs = 1000 * CACHED_LOOKAHEADS * this.#timing.lookaheadSeconds;
    if (this.#unregistered && Math.abs(time - this.#unregistered.time) <= keptMs) return;
    this.#unregistered = { load: this.background.load(time, false), time };
    this.#crowd = undefined;
  }

  #gather(without: Workload | undefined, loadOf: typeof wantedLoad, unregistered?: Load): Crowd {
    const loads: Load[] = [];
    for (const workload of this.members()) {
      const load = workload === without ? undefined : loadOf(workload);
      if (load) loads.push(load);
    }
    return new Crowd(loads, this.spec.capacity, this.affinity.pairs, this.#timing.slices, unregistered);
  }

  #summarise(without?: Workload): Summary {
    const summary: Summary = { count: 0, held: [0, 0, 0], oldest: Infinity };
    const add = (workload: Workload): void => {
      if (workload === without) return;
      summary.count++;
      for (let index = 0; index < RESOURCES.length; index++) {
        summary.held[index]! += workload.holds(RESOURCES[index]!);
      }
      summary.oldest = Math.min(
        summary.oldest,
        workload.load ? (workload.outlook?.time ?? Infinity) : -Infinity,
      );
    };
    for (const workload of this.residents) add(workload);
    for (const workload of this.arrivals) if (workload.host !== this) add(workload);
    return summary;
  }

  #lastingLoads(): Map<Workload, Load | undefined> {
    const residents = [...this.residents];
    const loads = residents.map((each) => each.lastingLoad(this.#timing));
    const hidden = this.#hiddenFactors(loads);
    return new Map(
      residents.map((each, index) => [
        each,
        loads[index] && withHidden(loads[index], each.outlook?.floors ?? [], hidden),
      ]),
    );
  }

  #hiddenFactors(loads = [...this.residents].map(({ load }) => load)): number[] {
    const { capacity } = this.spec;
    const isFull = (resource: Resource): boolean =>
      this.#spare(resource, this.residents) <= (1 - FULL_SHARE) * (capacity[resource] ?? -Infinity);
    return hiddenFactors(loads, capacity, RESOURCES.filter(isFull), this.#timing.slices.length);
  }
}

function wantedLoad(workload: Workload): Load | undefined {
  return workload.host ? workload.host.wantedBy(workload) : workload.load;
}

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
