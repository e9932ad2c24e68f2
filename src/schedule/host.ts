import { type Resource, RESOURCES } from '../core/sample.js';
import { sum } from '../core/statistics.js';
import type { Affinity } from './affinity.js';
import { Background } from './background.js';
import { Crowd } from './crowd.js';
import type { Move } from './decision.js';
import type { Outlook } from './demand.js';
import { lastingLevels, type Scale, type Trends } from './episodes.js';
import { type Load, RESOURCE_COUNT } from './load.js';
import type { HostSpec, Settings, WorkloadSpec } from './specs.js';

interface Summary {
  count: number;
  /** By resource. */
  held: number[];
  /** The time of the oldest report; −∞ if nothing is known about one of the workloads. */
  oldest: number;
}

type Loads = Map<Workload, Load | undefined>;

/** What has been worked out of a host since a workload on it last changed. */
interface Cache {
  summary?: Summary;
  /** The residents' loads where the host hides some, and as far as they are likely to last. */
  wanted?: Loads;
  lasting?: Loads;
  /** These go out of date as the affinity learns and, since unregistered load changes by itself, with time. */
  sums?: { revision: number; time: number; unregistered: Load | undefined; crowd?: Crowd };
}

/** A wait, until an instant, that doubles with each failure in a row. */
export interface Backoff {
  until: number;
  failures: number;
}

export const NO_BACKOFF: Backoff = { until: -Infinity, failures: 0 };

/** Lets requests such as 0.1 + 0.2 fill a capacity of 0.3. */
const ROUNDING = 1 + 1e-12;
/** For this share of the lookahead, a host's unregistered load is not worked out again. */
const CACHED_LOOKAHEADS = 0.02;
/** Measured use never quite adds up to the capacity. */
const FULL_SHARE = 0.95;

/** What the scheduler remembers of one host. */
export class Host {
  readonly residents = new Set<Workload>();
  /** Workloads on their way here. They hold room at both ends, and count as load here only. */
  readonly arrivals = new Set<Workload>();
  background: Background = new Background(this);
  /** Those of its capacity. */
  scales: Scale[] = [];
  backoff = NO_BACKOFF;
  #cache: Cache = {};

  constructor(
    public spec: HostSpec,
    readonly settings: Settings,
  ) {}

  get affinity(): Affinity {
    return this.spec.affinity ?? this.settings.affinity;
  }

  touch(): void {
    this.#cache = {};
  }

  forgetPast(): void {
    this.background = new Background(this);
    this.backoff = NO_BACKOFF;
    this.touch();
  }

  summary(without?: Workload): Summary {
    return this.#has(without) ? this.#summarise(without) : (this.#cache.summary ??= this.#summarise());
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

  crowd(now: number, without?: Workload): Crowd {
    const { revision } = this.affinity;
    const keptMs = this.background.observed
      ? 1000 * CACHED_LOOKAHEADS * this.settings.lookaheadSeconds
      : Infinity;
    let { sums } = this.#cache;
    if (sums?.revision !== revision || Math.abs(now - sums.time) > keptMs)
      sums = this.#cache.sums = { revision, time: now, unregistered: this.background.load(now, false) };
    if (this.#has(without)) return this.#gather(without, sums.unregistered);
    return (sums.crowd ??= this.#gather(undefined, sums.unregistered));
  }

  /** A resident and the crowd around it, with only the demand that there is evidence will last. */
  lasting(now: number, resident: Workload): { load: Load; crowd: Crowd } {
    this.#cache.lasting ??= this.#withHidden(
      new Map([...this.residents].map((each) => [each, each.lastingLoad()])),
    );
    const crowd = this.#gather(resident, this.background.load(now, true), this.#cache.lasting);
    return { load: this.#cache.lasting.get(resident)!, crowd };
  }

  /** A resident's load, raised where this host is full and hides how much it wants. */
  wantedBy(workload: Workload): Load | undefined {
    return (this.#cache.wanted ??= this.#withHidden(new Map())).get(workload) ?? workload.load;
  }

  /**
   * Whether a resident may go to `other`. What a full host hides is only
   * guessed, and differently on each host, so moves on the guess alone could go round for ever. They come to an
   * end if the use that was measured would not fill the destination.
   */
  mayShedTo(other: Host, workload: Workload): boolean {
    if (this.wantedBy(workload) === workload.load) return true;
    const { floors = [], demand } = workload.outlook!;
    return !floors.some(
      (resource) => demand[resource] && other.#isFull(resource, [...other.#members(), workload]),
    );
  }

  /** By what was last measured of these workloads. */
  #isFull(resource: Resource, workloads: Iterable<Workload>): boolean {
    let used = 0;
    for (const { outlook } of workloads) used += outlook?.demand[resource] ?? 0;
    return used >= FULL_SHARE * (this.spec.capacity[resource] ?? Infinity);
  }

  /** The workloads that will be here once the moves in flight have ended. */
  #members(): Workload[] {
    const members = [...this.arrivals];
    for (const workload of this.residents) if (!workload.move) members.push(workload);
    return members;
  }

  #has(workload: Workload | undefined): boolean {
    return workload?.host === this || workload?.destination === this;
  }

  #gather(without: Workload | undefined, unregistered?: Load, instead?: Loads): Crowd {
    const loads: Load[] = [];
    for (const workload of this.#members()) {
      const load = instead?.get(workload) ?? workload.wantedLoad();
      if (load && workload !== without) loads.push(load);
    }
    return new Crowd(loads, this.spec.capacity, this.affinity, this.settings.slices, unregistered);
  }

  #summarise(without?: Workload): Summary {
    const summary: Summary = { count: 0, held: [0, 0, 0], oldest: Infinity };
    const arriving = [...this.arrivals].filter(({ host }) => host !== this);
    for (const workload of [...this.residents, ...arriving]) {
      if (workload === without) continue;
      summary.count++;
      RESOURCES.forEach((resource, index) => (summary.held[index]! += workload.holds(resource)));
      const time = workload.load ? (workload.outlook?.time ?? Infinity) : -Infinity;
      summary.oldest = Math.min(summary.oldest, time);
    }
    return summary;
  }

  /**
   * Raises `loads`, which stand in for the residents' own. On a full host, use without waiting says only that demand
   * is higher, so this guesses by how much. Two contenders may each want all of a resource, while many fill it by
   * chance and only just, so n of them are taken to want 1 + 1 / (n − 1)² times the capacity. They are counted by size
   * (the inverse Simpson index), so that idle ones do not count. A slice in which the host is not forecast to be full
   * is left alone.
   */
  #withHidden(loads: Loads): Loads {
    const loadOf = (resident: Workload): Load | undefined => loads.get(resident) ?? resident.load;
    for (const resource of RESOURCES.filter((each) => this.#isFull(each, this.residents))) {
      const capacity = this.spec.capacity[resource]!;
      for (let slice = 0; slice < this.settings.slices.length; slice++) {
        const cell = slice * RESOURCE_COUNT + RESOURCES.indexOf(resource);
        const uses = [...this.residents].map((resident) => loadOf(resident)?.means[cell] ?? 0);
        const total = sum(uses);
        const contenders = Math.max(2, total ** 2 / sum(uses.map((use) => use ** 2)));
        const factor = ((1 + 1 / (contenders - 1) ** 2) * capacity) / total;
        if (total < FULL_SHARE * capacity || factor <= 1) continue;
        for (const resident of this.residents) {
          if (!resident.outlook?.floors?.includes(resource)) continue;
          const load = loadOf(resident)!;
          loads.set(resident, { ...load, means: load.means.with(cell, load.means[cell]! * factor) });
        }
      }
    }
    return loads;
  }
}

/** What the scheduler remembers of one workload. */
export class Workload {
  /** Undefined before it is placed, and when it is removed during its move. */
  host: Host | undefined;
  /** Set while it moves. The destination is undefined if that host has been removed. */
  move: Move | undefined;
  destination: Host | undefined;
  outlook: Outlook | undefined;
  /** From its outlook, or what is assumed until it has one. */
  load: Load | undefined;
  /** The start of the step that its outlook measured. */
  measuredSince = -Infinity;
  trends: Trends = {};

  constructor(public spec: WorkloadSpec) {}

  /** What a host must set aside. Memory cannot be shared out in time, so memory in use counts as requested. */
  holds(resource: Resource): number {
    const requested = this.spec.requests?.[resource] ?? 0;
    if (resource !== 'memory') return requested;
    return Math.max(requested, (this.outlook ?? this.spec).demand?.memory ?? 0);
  }

  /** Its load, with what its host hides. */
  wantedLoad(): Load | undefined {
    return this.host && this.outlook?.floors?.length ? this.host.wantedBy(this) : this.load;
  }

  /** Its load as far as there is evidence that it will last. */
  lastingLoad(): Load | undefined {
    const { load, host } = this;
    if (!load || !host || !this.outlook?.measured) return load;
    const lasting = { ...load, means: [...load.means], variances: [...load.variances] };
    const moments = host.settings.slices.map(({ aheadSeconds }) => aheadSeconds);
    for (const scale of host.scales) {
      const episodes = this.trends[scale.resource];
      if (!episodes) continue;
      // A trained model knows better, except during the first rise that this workload has shown.
      if (this.outlook.trained && (episodes.open.length === 1 || episodes.rises.length > 0)) continue;
      lastingLevels(episodes, moments, scale).forEach((level, slice) => {
        const cell = slice * RESOURCE_COUNT + RESOURCES.indexOf(scale.resource);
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
