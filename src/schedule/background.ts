import { checkName, checkNonNegative, checkPositive, checkTime } from '../core/checks.js';
import { RESOURCES } from '../core/sample.js';
import { fields, list, optional } from '../core/shapes.js';
import { sum } from '../core/statistics.js';
import type { Amounts, Outlook, Use } from './demand.js';
import {
  ageOf,
  checkTrends,
  expectedLevels,
  lastingLevels,
  scaleOf,
  type Timing,
  TRENDED,
  type Trends,
  withAmounts,
} from './episodes.js';
import { type HostReport, inferUnregistered, probedLoad } from './host-report.js';
import { type Load, loadOf, RESOURCE_COUNT } from './load.js';
import type { WorkloadSpec } from './specs.js';

/** What is remembered of a host's unregistered load. Never changed in place. */
export interface BackgroundMemory {
  trends: Trends;
  /** The last one that waiting showed. */
  slowdown?: number;
  probes?: Probes;
}

interface Probes {
  time: number;
  method?: string;
  /** CPU times, the latest last. */
  times: number[];
  /** The unregistered cores that the latest two readings met. */
  loads: number[];
}

export const checkBackground = fields<BackgroundMemory>({
  trends: checkTrends,
  slowdown: optional(checkPositive),
  probes: optional(
    fields<Probes>({
      time: checkTime,
      method: optional(checkName),
      times: list(checkPositive),
      loads: list(checkNonNegative),
    }),
  ),
});

/** The part of a host that its background load is worked out from. */
interface Site {
  spec: { capacity: Amounts };
  residents: ReadonlySet<{
    spec: WorkloadSpec;
    outlook?: Outlook;
    destination?: unknown;
    measuredSince: number;
  }>;
  arrivals: ReadonlySet<unknown>;
}

const MOST_PROBES = 200;
/**
 * Load that can no longer be seen, because the workload that felt it has left, counts in full for the longer of so
 * many lookaheads and so many times its age. It then halves in each such period, so that the host is tried again.
 */
const UNSEEN = { lookaheads: 30, ages: 4 };

/** The load on one host that belongs to no known workload. It takes one value from each round of reports. */
export class Background {
  memory: BackgroundMemory = { trends: {} };
  readonly #site: Site;
  readonly #timing: Timing;
  /** Who has reported since the last round was entered in the memory, and the latest time among them. */
  readonly #round = new Set<unknown>();
  #roundTime = -Infinity;
  #report: { latest: HostReport; since: number } | undefined;
  /** When a workload last moved here or away. A measurement that spans that instant mixes two hosts. */
  #movedAt = -Infinity;

  constructor(site: Site, timing: Timing) {
    this.#site = site;
    this.#timing = timing;
  }

  /** Whether there is anything to infer from. */
  get observed(): boolean {
    return this.#round.size > 0 || TRENDED.some((resource) => this.memory.trends[resource]);
  }

  /** Call it before a measurement is replaced. The second one from any reporter starts a new round. */
  expectReport(reporter: unknown, time: number): void {
    if (this.#round.has(reporter)) this.endRound();
    this.#round.add(reporter);
    this.#roundTime = Math.max(this.#roundTime, time);
  }

  /** Call it before the host's workloads change. */
  endRound(movedAt = this.#movedAt): void {
    this.memory = this.withRound();
    this.#round.clear();
    this.#movedAt = movedAt;
  }

  /** Returns false for a report that is empty, or no newer than the last of its sort. */
  report(report: HostReport): boolean {
    const { time, cpu, io, probe, signals } = report;
    const before = this.#report?.latest.time ?? -Infinity;
    const sampled = (cpu ?? io) !== undefined && time > before;
    if (sampled) {
      this.expectReport('sample', time);
      this.#report = { latest: report, since: before };
    }
    const probed =
      (probe?.cpu ?? signals?.steal) !== undefined && time > (this.memory.probes?.time ?? -Infinity);
    if (probed) {
      this.expectReport('probe', time);
      this.memory = { ...this.memory, probes: this.#withProbe(report) };
    }
    return sampled || probed;
  }

  /** The memory as it would be if the round ended now. */
  withRound(): BackgroundMemory {
    const uses = this.#round.size > 0 ? this.#uses() : undefined;
    if (!uses) return this.memory;
    const { trends, probes, slowdown: last } = this.memory;
    const { capacity } = this.#site.spec;
    const time = this.#roundTime;
    const { slowdown = last, ...amounts } = inferUnregistered(capacity, this.#fresh(time), uses, last);
    if (probes && time - probes.time <= 1000 * this.#timing.staleSeconds) {
      // One slow reading keeps newcomers away, but it takes two in a row to count against those who are here.
      const [earlier = 0, latest = 0] = probes.loads;
      amounts.cpu = Math.max(amounts.cpu ?? 0, uses.length > 0 ? Math.min(earlier, latest) : latest);
    }
    return { probes, slowdown, trends: withAmounts(trends, time, amounts, capacity, this.#timing) };
  }

  present(): Amounts {
    const { trends } = this.withRound();
    const known = TRENDED.filter((resource) => trends[resource]);
    return Object.fromEntries(known.map((resource) => [resource, trends[resource]!.open.at(-1)!.level]));
  }

  /** The load to allow for or, with `lasting`, only what there is evidence will last. Undefined if it is none. */
  load(now: number, lasting: boolean): Load | undefined {
    const timing = this.#timing;
    const { trends } = this.withRound();
    const ahead = this.#fresh(now)?.ahead;
    const load = loadOf({ demand: {} }, timing.slices);
    for (const resource of TRENDED) {
      const [episodes, scale] = [trends[resource], scaleOf(resource, this.#site.spec.capacity, timing)];
      if (!episodes || !scale) continue;
      const index = RESOURCES.indexOf(resource);
      const unseenSeconds = Math.max(0, (now - episodes.time) / 1000);
      const moments = timing.slices.map(({ aheadSeconds }) => aheadSeconds + unseenSeconds);
      let levels = expectedLevels(episodes, moments, scale);
      const forecast = ahead?.some(({ demand }) => demand[resource] !== undefined);
      if (forecast) {
        const { means } = loadOf(
          { demand: { [resource]: episodes.open.at(-1)!.level }, ahead },
          timing.slices,
        );
        levels = means.filter((_, cell) => cell % RESOURCE_COUNT === index);
      }
      const limits =
        lasting && !(forecast && episodes.rises.length > 0) && lastingLevels(episodes, moments, scale);
      const age = ageOf(episodes, episodes.open[1] ?? episodes.open[0]!);
      const heldSeconds = Math.max(UNSEEN.lookaheads * timing.lookaheadSeconds, UNSEEN.ages * age);
      const weight = Math.min(1, 2 ** (1 - unseenSeconds / heldSeconds));
      levels.forEach((level, slice) => {
        load.means[slice * RESOURCE_COUNT + index] =
          weight * Math.min(level, limits ? limits[slice]! : level);
      });
    }
    return sum(load.means) > 0 ? load : undefined;
  }

  #fresh(now: number): HostReport | undefined {
    const latest = this.#report?.latest;
    return latest && now - latest.time <= 1000 * this.#timing.staleSeconds ? latest : undefined;
  }

  /** What each resident used. Undefined while a move leaves in doubt which host a measurement is of. */
  #uses(): Use[] | undefined {
    const { residents, arrivals } = this.#site;
    if (arrivals.size > 0 || (this.#fresh(this.#roundTime) && this.#report!.since < this.#movedAt))
      return undefined;
    const uses: Use[] = [];
    for (const { outlook, spec, destination, measuredSince } of residents) {
      if (destination || (outlook?.measured && measuredSince < this.#movedAt)) return undefined;
      uses.push(outlook?.measured ?? outlook?.demand ?? spec.demand ?? {});
    }
    return uses;
  }

  #withProbe({ time, probe = {}, signals }: HostReport): Probes {
    const { method, cpu } = probe;
    const earlier = this.memory.probes;
    const comparable = earlier && earlier.method === method ? earlier.times : [];
    const times = cpu === undefined ? [] : [...comparable.slice(1 - MOST_PROBES), cpu];
    const known = sum(
      [...this.#site.residents].map(({ outlook, spec }) => (outlook ?? spec).demand?.cpu ?? 0),
    );
    const load = Math.max(0, probedLoad(this.#site.spec.capacity.cpu ?? 0, times, signals?.steal) - known);
    const loads = [earlier?.loads[1] ?? 0, load];
    return cpu === undefined ? { times, ...earlier, time, loads } : { time, method, times, loads };
  }
}
