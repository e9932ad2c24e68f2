import { checkName, checkNonNegative, checkPositive, checkTime } from '../core/checks.js';
import { RESOURCES } from '../core/sample.js';
import { fields, list, optional } from '../core/shapes.js';
import { sum } from '../core/statistics.js';
import type { Amounts, HostReport, Outlook, Use } from './demand.js';
import type { Scale, Trends } from './episodes.js';
import { ageOf, checkTrends, expectedLevels, lastingLevels, withAmounts } from './episodes.js';
import { type Load, loadOf, RESOURCE_COUNT } from './load.js';
import type { HostSpec, Settings, WorkloadSpec } from './specs.js';
import { inferUnregistered, probedLoad } from './unregistered.js';

const PROBES = fields({
  time: checkTime,
  method: optional(checkName),
  /** CPU times, the latest last. */
  times: list(checkPositive),
  /** The unregistered cores that the latest two readings met. */
  loads: list(checkNonNegative),
});

/** What is remembered of a host's unregistered load. Never changed in place. */
export const checkBackground = fields({
  trends: checkTrends,
  /** The last one that waiting showed. */
  slowdown: optional(checkPositive),
  probes: optional(PROBES),
});
type Memory = ReturnType<typeof checkBackground>;

/** The part of a host that its background load is worked out from. */
interface Site {
  settings: Settings;
  spec: HostSpec;
  scales: readonly Scale[];
  residents: ReadonlySet<{ spec: WorkloadSpec; outlook?: Outlook; move?: unknown; measuredSince: number }>;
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
  memory: Memory = { trends: {}, slowdown: undefined, probes: undefined };
  /** Who has reported since the last round was entered in the memory, and the latest time among them. */
  readonly #round = new Set<unknown>();
  #roundTime = -Infinity;
  #report: { latest: HostReport; since: number } | undefined;
  /** When a workload last moved here or away. A measurement that spans that instant mixes two hosts. */
  #movedAt = -Infinity;

  constructor(private readonly site: Site) {}

  /** Whether there is anything to infer from. */
  get observed(): boolean {
    return this.#round.size > 0 || (this.memory.trends.cpu ?? this.memory.trends.io) !== undefined;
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
  withRound(): Memory {
    const uses = this.#round.size > 0 ? this.#uses() : undefined;
    if (!uses) return this.memory;
    const { trends, probes, slowdown: last } = this.memory;
    const { spec, scales, settings } = this.site;
    const time = this.#roundTime;
    const { slowdown = last, ...amounts } = inferUnregistered(spec.capacity, this.#fresh(time), uses, last);
    if (probes && time - probes.time <= 1000 * settings.staleSeconds) {
      // One slow reading keeps newcomers away, but it takes two in a row to count against those who are here.
      const [earlier = 0, latest = 0] = probes.loads;
      amounts.cpu = Math.max(amounts.cpu ?? 0, uses.length > 0 ? Math.min(earlier, latest) : latest);
    }
    return { probes, slowdown, trends: withAmounts(trends, time, amounts, scales) };
  }

  present(): Amounts {
    return presentOf(this.withRound().trends);
  }

  /** The load to allow for or, with `lasting`, only what there is evidence will last. Undefined if it is none. */
  load(now: number, lasting: boolean): Load | undefined {
    if (!this.observed) return undefined;
    const { slices, lookaheadSeconds } = this.site.settings;
    const { trends } = this.withRound();
    const ahead = this.#fresh(now)?.ahead;
    const load = loadOf({ demand: presentOf(trends), ahead }, slices);
    for (const scale of this.site.scales) {
      const episodes = trends[scale.resource];
      if (!episodes) continue;
      const unseenSeconds = Math.max(0, (now - episodes.time) / 1000);
      const moments = slices.map(({ aheadSeconds }) => aheadSeconds + unseenSeconds);
      const isForecast = ahead?.some(({ demand }) => demand[scale.resource] !== undefined);
      // A forecast knows better, except during the first rise that this host has shown.
      const isTrusted = isForecast && episodes.rises.length > 0;
      const expected = isForecast ? undefined : expectedLevels(episodes, moments, scale);
      const limits = lasting && !isTrusted ? lastingLevels(episodes, moments, scale) : undefined;
      const age = ageOf(episodes, episodes.open[1] ?? episodes.open[0]!);
      const heldSeconds = Math.max(UNSEEN.lookaheads * lookaheadSeconds, UNSEEN.ages * age);
      const weight = Math.min(1, 2 ** (1 - unseenSeconds / heldSeconds));
      for (let slice = 0; slice < slices.length; slice++) {
        const cell = slice * RESOURCE_COUNT + RESOURCES.indexOf(scale.resource);
        load.means[cell] =
          weight * Math.min(expected?.[slice] ?? load.means[cell]!, limits?.[slice] ?? Infinity);
      }
    }
    return sum(load.means) > 0 ? load : undefined;
  }

  #fresh(now: number): HostReport | undefined {
    const latest = this.#report?.latest;
    return latest && now - latest.time <= 1000 * this.site.settings.staleSeconds ? latest : undefined;
  }

  /** What each resident used. Undefined while a move leaves in doubt which host a measurement is of. */
  #uses(): Use[] | undefined {
    const { residents, arrivals } = this.site;
    if (arrivals.size > 0 || (this.#fresh(this.#roundTime) && this.#report!.since < this.#movedAt))
      return undefined;
    const uses: Use[] = [];
    for (const { outlook, spec, move, measuredSince } of residents) {
      if (move || (outlook?.measured && measuredSince < this.#movedAt)) return undefined;
      uses.push(outlook?.measured ?? outlook?.demand ?? spec.demand ?? {});
    }
    return uses;
  }

  #withProbe({ time, probe = {}, signals }: HostReport): Memory['probes'] {
    const { method, cpu } = probe;
    const earlier = this.memory.probes;
    const comparable = earlier && earlier.method === method ? earlier.times : [];
    const times = cpu === undefined ? [] : [...comparable.slice(1 - MOST_PROBES), cpu];
    const { residents, spec: host } = this.site;
    const known = sum([...residents].map(({ outlook, spec }) => (outlook ?? spec).demand?.cpu ?? 0));
    const load = Math.max(0, probedLoad(host.capacity.cpu ?? 0, times, signals?.steal) - known);
    const loads = [earlier?.loads[1] ?? 0, load];
    return cpu === undefined ? { method, times, ...earlier, time, loads } : { time, method, times, loads };
  }
}

function presentOf({ cpu, io }: Trends): Amounts {
  return { ...(cpu && { cpu: cpu.open.at(-1)!.level }), ...(io && { io: io.open.at(-1)!.level }) };
}
