import { median, sum } from '../../core/statistics.js';
import { Smoother } from '../../forecast/usage/applications/moving-average.js';
import type { Forecast, Tracker } from '../../forecast/usage/forecast.js';
import type { Amounts, DemandAhead } from '../../schedule/demand.js';
import { inferUnregistered } from '../../schedule/host-report.js';
import type { HostSpec } from '../../schedule/specs.js';
import type { FoundWorkload } from '../../usage/source.js';
import type { HostEntry } from './bulletin.js';
import type { Forecaster } from './forecaster.js';
import type { FoundHost } from './machine.js';

/** As much of a host's id as leaves room for a prefix in a name. */
const START_OF_ID = /^.{1,190}/su;

/** Follows one host for an agent, and forecasts the load on it that is not the agent's workloads'. */
export class HostWatch {
  /** The name of its model. */
  readonly kind: string;
  unregistered: Amounts = {};
  readonly #forecaster: Forecaster | undefined;
  readonly #tracker: Tracker | undefined;
  readonly #skill = new Skill();
  #slowdown: number | undefined;
  #residents: Set<string> | undefined;

  constructor(id: string, forecaster: Forecaster | undefined) {
    this.kind = `unregistered on ${START_OF_ID.exec(id)![0]}`;
    this.#forecaster = forecaster;
    this.#tracker = forecaster?.track(this.kind);
  }

  /** `workloads` are all of the agent's, on any host. */
  take({ use, ...spec }: FoundHost, workloads: readonly FoundWorkload[], time: number): HostEntry {
    const here = workloads.filter(({ host }) => host === spec.id);
    const before = this.#residents;
    const residents = (this.#residents = new Set(here.map(({ id }) => id)));
    // The step in which a workload moved is measured partly on each host, so the last value stands for it.
    const moved = before && workloads.some(({ id, use }) => use && before.has(id) !== residents.has(id));
    if (!moved) {
      const uses = here.map((workload) => workload.use ?? {});
      const { slowdown = this.#slowdown, ...amounts } = inferUnregistered(
        spec.capacity,
        use,
        uses,
        this.#slowdown,
      );
      [this.#slowdown, this.unregistered] = [slowdown, amounts];
    }
    if (!use) return { spec, reports: [] };
    return {
      spec: withFreeMemory(spec, use.memory, here),
      reports: [{ time, ...use, ahead: this.#forecast(time) }],
    };
  }

  /** Undefined unless a trained model is foreseeing changes. Medians, since the load is often all or nothing. */
  #forecast(time: number): DemandAhead[] | undefined {
    const { cpu } = this.unregistered;
    const forecasts = this.#tracker?.push({ time, cpu }) ?? [];
    if (cpu === undefined || this.#forecaster?.sourceOf(this.kind) !== 'own') return undefined;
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
  readonly #error = new Smoother(1 / MEMORY_STEPS);
  readonly #persistenceError = new Smoother(1 / MEMORY_STEPS);
  readonly #medianError = new Smoother(1 / MEMORY_STEPS);

  get beatsSimpleRules(): boolean {
    return [this.#persistenceError, this.#medianError].every(
      (rule) => this.#error.of('cpu').mean < MOST_ERROR_SHARE * rule.of('cpu').mean,
    );
  }

  /** Takes a step's value, and the forecasts that were made from it. */
  add(value: number, forecasts: readonly Forecast[]): void {
    let [error, persistenceError, medianError] = [0, 0, 0];
    for (const { horizon } of forecasts) {
      const then = this.#recent[horizon - 1];
      const level = then?.forecasts.find((each) => each.horizon === horizon)?.level;
      if (!then || !level) continue;
      error += Math.abs(value - level.median);
      persistenceError += Math.abs(value - then.value);
      medianError += Math.abs(value - then.usual);
    }
    this.#error.add({ cpu: error });
    this.#persistenceError.add({ cpu: persistenceError });
    this.#medianError.add({ cpu: medianError });
    if (this.#values.push(value) > MEMORY_STEPS) this.#values.shift();
    this.#recent.unshift({ value, usual: median(this.#values), forecasts });
    this.#recent.splice(forecasts.at(-1)?.horizon ?? 0);
  }
}
