import { type Resource, RESOURCES } from '../core/sample.js';
import type { Affinity } from './affinity.js';
import { Backoff } from './backoff.js';
import { Crowd } from './crowd.js';
import { type Load, type Slice } from './load.js';
import type { HostSpec } from './specs.js';
import type { Workload } from './workload.js';

interface Summary {
  count: number;
  /** By resource. */
  held: number[];
  /** The time of the oldest report; −∞ if nothing is known about one of the workloads. */
  oldest: number;
}

/** Measured use never quite adds up to the capacity. */
const FULL_SHARE = 0.95;
/** Lets requests such as 0.1 + 0.2 fill a capacity of 0.3. */
const ROUNDING = 1 + 1e-12;

/** What the scheduler remembers of one host. Sums are cached until a workload on it changes. */
export class Host {
  spec: HostSpec;
  readonly residents = new Set<Workload>();
  /** Workloads on their way here. They hold room at both ends, and count as load here only. */
  readonly arrivals = new Set<Workload>();
  readonly backoff = new Backoff();
  readonly #affinity: Affinity;
  readonly #slices: readonly Slice[];
  #summary: Summary | undefined;
  #hidden: number[] | undefined;
  #wanted: { by: Workload; load: Load } | undefined;
  #crowd: Crowd | undefined;
  #crowdRevision = 0;

  constructor(spec: HostSpec, affinity: Affinity, slices: readonly Slice[]) {
    this.spec = spec;
    this.#affinity = affinity;
    this.#slices = slices;
  }

  get affinity(): Affinity {
    return this.spec.affinity ?? this.#affinity;
  }

  touch(): void {
    this.#summary = this.#hidden = this.#wanted = this.#crowd = undefined;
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
    if (this.#has(without)) return this.#gather(without);
    const { revision } = this.affinity.pairs;
    if (revision !== this.#crowdRevision) [this.#crowd, this.#crowdRevision] = [undefined, revision];
    return (this.#crowd ??= this.#gather());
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
    const hides = (cell: number): boolean => floors.includes(RESOURCES[cell % RESOURCES.length]!);
    const means = load.means.map((mean, cell) => (hides(cell) ? mean * (hidden[cell] ?? 1) : mean));
    this.#wanted = { by: workload, load: { ...load, means } };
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

  #gather(without?: Workload): Crowd {
    const loads: Load[] = [];
    for (const workload of this.members()) {
      const load = workload.host ? workload.host.wantedBy(workload) : workload.load;
      if (load && workload !== without) loads.push(load);
    }
    return new Crowd(loads, this.spec.capacity, this.affinity.pairs, this.#slices);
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

  /**
   * By cell of a load; absent where nothing is hidden. On a full host, use says only that demand is higher. Two
   * contenders may each want all of it, while many fill it by chance and only just, so n of them are taken to want
   * 1 + 1 / (n − 1)² times the capacity. They are counted by size (the inverse Simpson index), so that idle ones do
   * not count. A slice in which the host is not forecast to be full is left alone: a burst is no lasting need.
   */
  #hiddenFactors(): number[] {
    const factors: number[] = [];
    for (let index = 0; index < RESOURCES.length; index++) {
      const resource = RESOURCES[index]!;
      const capacity = this.spec.capacity[resource];
      if (capacity === undefined || this.#spare(resource, this.residents) > (1 - FULL_SHARE) * capacity)
        continue;
      for (let cell = index; cell < this.#slices.length * RESOURCES.length; cell += RESOURCES.length) {
        let total = 0;
        let squares = 0;
        for (const { load } of this.residents) {
          total += load?.means[cell] ?? 0;
          squares += (load?.means[cell] ?? 0) ** 2;
        }
        const contenders = Math.max(2, (total * total) / squares);
        const factor = ((1 + 1 / (contenders - 1) ** 2) * capacity) / total;
        if (total >= FULL_SHARE * capacity && factor > 1) factors[cell] = factor;
      }
    }
    return factors;
  }
}
