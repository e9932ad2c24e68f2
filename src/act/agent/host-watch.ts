import { median, sum } from '../../core/statistics.js';
import type { Forecast, Tracker } from '../../forecast/usage/forecast.js';
import type { Amounts, DemandAhead } from '../../schedule/demand.js';
import { inferUnregistered } from '../../schedule/unregistered.js';
import type { HostSpec } from '../../schedule/specs.js';
import type { FoundWorkload } from '../../usage/source.js';
import type { Bulletin } from './board.js';
import type { Forecaster } from './forecaster.js';
import type { FoundHost } from './sources.js';
import type { WatchedHost } from './step.js';

/** As much of a host's id as leaves room for a prefix in a name. */
const START_OF_ID = /^.{1,190}/su;

/** Follows one host for an agent, and forecasts the load on it that is not the agent's workloads'. */
export class HostWatch {
  /** The name of its model. */
  readonly kind: string;
  /** What the group is to be told of the latest step. */
  entry!: Bulletin['hosts'][number];
  readonly #tracker: Tracker | undefined;
  readonly #skill = new Skill();
  #unregistered: Amounts = {};
  #slowdown: number | undefined;
  #residents: Set<string> | undefined;

  constructor(
    id: string,
    private readonly forecaster: Forecaster | undefined,
  ) {
    this.kind = `unregistered on ${START_OF_ID.exec(id)![0]}`;
    this.#tracker = forecaster?.track(this.kind);
  }

  /** `workloads` are all of the agent's, on any host. */
  take({ use, ...spec }: FoundHost, workloads: readonly FoundWorkload[], time: number): WatchedHost {
    const here = workloads.filter(({ host }) => host === spec.id);
    const before = this.#residents;
    const residents = (this.#residents = new Set(here.map(({ id }) => id)));
    // The step in which a workload moved is measured partly on each host, so the last value stands for it.
    const moved = before && workloads.some(({ id, use }) => use && before.has(id) !== residents.has(id));
    if (!moved) {
      const uses = here.map((workload) => workload.use ?? {});
      const { slowdown, ...amounts } = inferUnregistered(spec.capacity, use, uses, this.#slowdown);
      this.#slowdown = slowdown ?? this.#slowdown;
      this.#unregistered = amounts;
    }
    const reports = use ? [{ time, ...use, ahead: this.#forecast(time) }] : [];
    this.entry = { spec: withFreeMemory(spec, use?.memory, here), reports };
    return { id: spec.id, capacity: spec.capacity, unregistered: this.#unregistered };
  }

  /** Undefined unless a trained model is foreseeing changes. Medians, since the load is often all or nothing. */
  #forecast(time: number): DemandAhead[] | undefined {
    const { cpu } = this.#unregistered;
    const forecasts = this.#tracker?.push({ time, cpu }) ?? [];
    if (cpu === undefined || this.forecaster?.sourceOf(this.kind) !== 'own') return undefined;
    this.#skill.add(cpu, forecasts);
    if (!this.#skill.beatsSimpleRules) return undefined;
    return forecasts.flatMap(({ aheadSeconds, level }) =>
      level ? { aheadSeconds, demand: { cpu: level.median } } : [],
    );
  }
}

/** Memory that others hold cannot be given to a newcomer. */
function withFreeMemory(spec: HostSpec, used: number | undefined, here: readonly FoundWorkload[]): HostSpec {
  const total = spec.allocatable?.memory ?? spec.capacity.memory;
  if (used === undefined || total === undefined) return spec;
  const others = Math.max(0, used - sum(here.map(({ use }) => use?.memory ?? 0)));
  return { ...spec, allocatable: { ...spec.allocatable, memory: Math.max(0, total - others) } };
}

/** Errors are averaged, and the usual value is taken, over about this many steps. */
const MEMORY_STEPS = 100;
/** Forecasts must have at most this share of the error of the better simple rule. */
const MOST_ERROR_SHARE = 0.7;

/**
 * Scores CPU forecasts as they fall due, against two simple rules: "it stays as it is" and "it returns to its median".
 * Load that comes and goes at random cannot be foreseen, and acting on a model's attempts only adds moves.
 */
export class Skill {
  /** Newest first. */
  readonly #recent: { value: number; usual: number; forecasts: readonly Forecast[] }[] = [];
  readonly #values: number[] = [];
  /** Sums of absolute errors, which fade. */
  readonly #errors = { forecast: 0, persistence: 0, median: 0 };

  get beatsSimpleRules(): boolean {
    return this.#errors.forecast < MOST_ERROR_SHARE * Math.min(this.#errors.persistence, this.#errors.median);
  }

  /** Takes a step's value, and the forecasts that were made from it. */
  add(value: number, forecasts: readonly Forecast[]): void {
    const errors = this.#errors;
    for (const rule of ['forecast', 'persistence', 'median'] as const) errors[rule] *= 1 - 1 / MEMORY_STEPS;
    for (const { horizon } of forecasts) {
      const then = this.#recent[horizon - 1];
      const level = then?.forecasts.find((each) => each.horizon === horizon)?.level;
      if (!then || !level) continue;
      errors.forecast += Math.abs(value - level.median);
      errors.persistence += Math.abs(value - then.value);
      errors.median += Math.abs(value - then.usual);
    }
    if (this.#values.push(value) > MEMORY_STEPS) this.#values.shift();
    this.#recent.unshift({ value, usual: median(this.#values), forecasts });
    this.#recent.splice(forecasts.at(-1)?.horizon ?? 0);
  }
}
