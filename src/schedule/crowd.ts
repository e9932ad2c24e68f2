import { sum } from '../core/statistics.js';
import type { Amounts } from './demand.js';
import { type Labelled, type Load, RESOURCE_COUNT, type Slice } from './load.js';

/** What one workload's neighbours add to its run time, as a share of its solo time. */
export interface PairCosts {
  /** From the table. */
  tabled: number;
  /** Learnt on top of the table or of the estimate from demand. */
  learnt: number;
  /** How many busy neighbours the table lists, and how many it does not. */
  listed: number;
  unlisted: number;
}

/** What is known about particular pairs of workloads. Costs add up over neighbours, as time slices do. */
interface Pairs {
  lists(job: Labelled): boolean;
  /** `start` plus the costs of `neighbours`, which may include the job itself. */
  costs(job: Labelled, neighbours: readonly Labelled[], start: PairCosts): PairCosts;
}

/** What happens when one more workload joins a host. */
export interface Joining {
  /** The newcomer's solo time / shared time, averaged over the slices. */
  affinity: number;
  /** The same in the first slice alone. */
  firstAffinity: number;
  /** Seconds of progress that the newcomer loses. */
  lossSeconds: number;
  /** Seconds of progress that the others lose because of it. */
  harmSeconds: number;
  /** Demand / capacity, for the busiest resource and slice. */
  utilisation: number;
}

/** Losses in seconds beyond which a host is of no interest: the newcomer's own, and that plus its harm. */
export interface Ceiling {
  own: number;
  total: number;
}

export const NO_CEILING: Ceiling = { own: Infinity, total: Infinity };

/** From this demand on, a workload feels all of a shortage; below it, that much less. */
const BUSY_CORES = 0.5;
const BUSY_SHARE = 0.1;

/**
 * The workloads that share one host. A resource in short supply is shared in proportion to demand, so its
 * users are stretched by demand / capacity, and each workload goes at the pace of its worst resource.
 */
export class Crowd {
  /** By resource; 0 where the capacity is unknown. */
  readonly #perCapacity: number[];
  readonly #perBusy: number[];
  readonly #baseCosts: PairCosts;
  readonly #means: number[] = [];
  readonly #variances: number[] = [];
  /** Each load's pair costs and loss, without a newcomer. */
  #present: { costs: PairCosts[]; losses: number[] } | undefined;

  /** `unregistered` load takes its share of the host, but what it loses does not count. */
  constructor(
    readonly loads: readonly Load[],
    capacity: Amounts,
    private readonly pairs: Pairs,
    private readonly slices: readonly Slice[],
    unregistered?: Load,
  ) {
    const { cpu = Infinity, io = Infinity, memory = Infinity } = capacity;
    this.#perCapacity = [1 / cpu, 1 / io, 1 / memory];
    this.#perBusy = [1 / (BUSY_CORES * Math.min(1, cpu)), 1 / (BUSY_SHARE * io), 1 / (BUSY_SHARE * memory)];
    const busy = unregistered?.means.some((mean, cell) => mean * this.#perBusy[cell % RESOURCE_COUNT]! >= 1);
    // No table lists unregistered load, so none may overrule the estimate from demand beside it.
    this.#baseCosts = { tabled: 0, learnt: 0, listed: 0, unlisted: busy ? 1 : 0 };
    for (let cell = 0; cell < slices.length * RESOURCE_COUNT; cell++) {
      let mean = unregistered?.means[cell] ?? 0;
      let variance = 0;
      for (const load of loads) {
        mean += load.means[cell]!;
        variance += load.variances[cell]!;
      }
      this.#means.push(mean);
      this.#variances.push(variance);
    }
  }

  /** Seconds of progress that all of them lose over the slices. */
  get lossSeconds(): number {
    return sum(this.#asItIs().losses);
  }

  /** Whether anything links the load to this host: a resource known on both sides, or a row of the table. */
  canJudge(load: Load): boolean {
    return (
      this.#perCapacity.some((per, index) => per > 0 && load.measured & (1 << index)) ||
      this.pairs.lists(load)
    );
  }

  costsOf(load: Load): PairCosts {
    return this.pairs.costs(load, this.loads, this.#baseCosts);
  }

  /** Mean demand / capacity of one resource in the middle slice. */
  utilisationOf(resourceIndex: number): number {
    const cell = (this.slices.length >> 1) * RESOURCE_COUNT + resourceIndex;
    return this.#means[cell]! * this.#perCapacity[resourceIndex]!;
  }

  /**
   * Undefined as soon as a ceiling is passed. A table or a learnt correction can make a newcomer seem to speed a
   * neighbour up. That counts only for one that is `resident`, so it never draws a workload to a host.
   */
  joinedBy(load: Load, ceiling = NO_CEILING, resident = false): Joining | undefined {
    const ownCosts = this.costsOf(load);
    const shortages = new Array<number>(this.#means.length);
    let lossSeconds = 0;
    let sliceLoss = 0;
    // The longest slice first, since it settles most.
    for (let slice = this.slices.length - 1; slice >= 0; slice--) {
      this.#fillShortages(shortages, slice, load);
      sliceLoss = this.#lossIn(slice, load, shortages, ownCosts);
      lossSeconds += sliceLoss;
      if (lossSeconds > ceiling.own) return undefined;
    }

    const { costs, losses } = this.#asItIs();
    const newcomers = [load];
    let harmSeconds = 0;
    for (let index = 0; index < this.loads.length; index++) {
      const neighbour = this.loads[index]!;
      const harm =
        this.#lossOf(neighbour, shortages, this.pairs.costs(neighbour, newcomers, costs[index]!)) -
        losses[index]!;
      if (harm > 0 || resident) harmSeconds += harm;
      if (lossSeconds + harmSeconds > ceiling.total) return undefined;
    }

    let utilisation = 0;
    for (let cell = 0; cell < this.#means.length; cell++) {
      const total = this.#means[cell]! + load.means[cell]!;
      utilisation = Math.max(utilisation, total * this.#perCapacity[cell % RESOURCE_COUNT]!);
    }
    let seconds = 0;
    for (const slice of this.slices) seconds += slice.seconds;
    const firstAffinity = 1 - sliceLoss / this.slices[0]!.seconds;
    return { affinity: 1 - lossSeconds / seconds, firstAffinity, lossSeconds, harmSeconds, utilisation };
  }

  #asItIs(): { costs: PairCosts[]; losses: number[] } {
    if (this.#present) return this.#present;
    const shortages = new Array<number>(this.#means.length);
    for (let slice = 0; slice < this.slices.length; slice++) this.#fillShortages(shortages, slice);
    const costs = this.loads.map((load) => this.costsOf(load));
    const losses = this.loads.map((load, index) => this.#lossOf(load, shortages, costs[index]!));
    return (this.#present = { costs, losses });
  }

  /** For each cell of a slice, the expected share by which demand exceeds capacity. */
  #fillShortages(shortages: number[], slice: number, extra?: Load): void {
    for (let resource = 0; resource < RESOURCE_COUNT; resource++) {
      const cell = slice * RESOURCE_COUNT + resource;
      const perCapacity = this.#perCapacity[resource]!;
      const mean = this.#means[cell]! + (extra ? extra.means[cell]! : 0);
      const variance = this.#variances[cell]! + (extra ? extra.variances[cell]! : 0);
      shortages[cell] = expectedExcess(mean * perCapacity - 1, Math.sqrt(variance) * perCapacity);
    }
  }

  #lossOf(load: Load, shortages: number[], costs: PairCosts): number {
    let loss = 0;
    for (let slice = 0; slice < this.slices.length; slice++)
      loss += this.#lossIn(slice, load, shortages, costs);
    return loss;
  }

  #lossIn(slice: number, { means }: Load, shortages: number[], costs: PairCosts): number {
    let worst = 0;
    for (let resource = 0; resource < RESOURCE_COUNT; resource++) {
      const cell = slice * RESOURCE_COUNT + resource;
      const shortage = shortages[cell]!;
      if (shortage <= worst) continue;
      const exposure = means[cell]! * this.#perBusy[resource]!;
      const cost = exposure < 1 ? exposure * shortage : shortage;
      if (cost > worst) worst = cost;
    }
    // The table overrules the estimate from demand only if it lists every neighbour.
    const base = costs.listed > 0 && costs.unlisted === 0 ? costs.tabled : Math.max(costs.tabled, worst);
    const slowdown = 1 + Math.max(0, base + costs.learnt);
    return this.slices[slice]!.seconds * (1 - 1 / slowdown);
  }
}

/** The scale of a logistic distribution whose standard deviation is 1. */
const LOGISTIC_SCALE = Math.sqrt(3) / Math.PI;

/**
 * E[max(0, X)] for a logistic X, which is the softplus function. Its tails are heavier than the normal's, as
 * those of real demand are. Beyond ten scales the tail is under 0.005 % of a scale, and is dropped.
 */
function expectedExcess(mean: number, deviation: number): number {
  const scale = deviation * LOGISTIC_SCALE;
  if (Math.abs(mean) >= 10 * scale) return Math.max(0, mean);
  return scale * Math.log(1 + Math.exp(mean / scale));
}
