import { checkName, checkText } from '../../core/checks.js';
import type { Sample } from '../../core/sample.js';
import { fields, list, restore } from '../../core/shapes.js';
import { ApplicationModels } from '../../forecast/usage/applications/application-models.js';
import type {
  ApplicationModelsOptions,
  ForecastSource,
} from '../../forecast/usage/applications/application.js';
import type { Tracker } from '../../forecast/usage/forecast.js';
import { unbrokenRuns } from '../../forecast/usage/history.js';
import { demandOf } from '../../schedule/demand.js';
import type { TupleStore } from '../../store/tuple-store.js';
import { type AgentSettings, SILENT_STEPS } from './options.js';

const FORMAT = 'forerun-agent-models';
const SAVED = fields({ settings: checkText, kinds: list(checkName), models: (_name, value) => value });
/** Models are kept for this many kinds of workload that are not running. */
const MOST_ABSENT_KINDS = 20;
const HISTORY_SAMPLES = 20_000;
/** Stored samples are learnt from if their step is within this share of the agent's. */
const STEP_TOLERANCE = 0.25;

/** An agent's models of use: one for each kind of workload, trained in the background and kept in the store. */
export class Forecaster {
  readonly #options: ApplicationModelsOptions;
  readonly #learning = new Set<Promise<void>>();
  #models: ApplicationModels;
  /** The kind that has been absent longest comes first. */
  #kinds = new Set<string>();

  /** `stop` ends the training. */
  constructor(
    private readonly settings: AgentSettings,
    chosen: ApplicationModelsOptions,
    stop: AbortSignal,
  ) {
    const { stepSeconds, notices } = settings;
    this.#options = {
      maxGapSeconds: SILENT_STEPS * stepSeconds,
      ...chosen,
      stepSeconds,
      signal: stop,
      onWarning: (warning) => notices.warn(warning, 'forecasts go on meanwhile'),
    };
    this.#models = new ApplicationModels(this.#options);
  }

  /** Follows a workload. A kind that is new here also learns from what the store has of this `workload`. */
  track(kind: string, workload?: string): Tracker {
    const { store, notices } = this.settings;
    if (store && workload !== undefined && !this.#kinds.has(kind)) {
      const learning = this.#learnStored(store, kind, workload)
        .catch((error: unknown) => notices.warn(error, `${workload} is forecast without its stored samples`))
        .finally(() => this.#learning.delete(learning));
      this.#learning.add(learning);
    }
    this.#kinds.add(kind);
    return this.#models.track(kind);
  }

  sourceOf(kind: string): ForecastSource {
    return this.#models.sourceOf(kind);
  }

  /** Drops the kinds that have been absent longest. */
  keep(present: ReadonlySet<string>): void {
    const absent = [...this.#kinds].filter((kind) => !present.has(kind));
    for (const kind of absent.splice(0, Math.max(0, absent.length - MOST_ABSENT_KINDS)))
      this.#models.forget(kind);
    this.#kinds = new Set([...absent, ...[...this.#kinds].filter((kind) => present.has(kind))]);
  }

  async settled(): Promise<void> {
    await Promise.all(this.#learning);
    await this.#models.settled();
  }

  toJSON(): object {
    const kinds = [...this.#kinds];
    return { format: FORMAT, version: 1, settings: this.#key(), kinds, models: this.#models };
  }

  /** Call it before any tracking. Models that were trained with other settings are of no use, and are ignored. */
  restore(json: unknown): void {
    const { settings, kinds, models } = restore(json, FORMAT, 1, SAVED);
    if (settings !== this.#key()) return;
    this.#models = ApplicationModels.fromJSON(models, this.#options);
    this.#kinds = new Set(kinds);
  }

  #key(): string {
    return JSON.stringify({ ...this.#options, signal: undefined });
  }

  async #learnStored(store: TupleStore, kind: string, workload: string): Promise<void> {
    const { stepSeconds, watchOnly } = this.settings;
    const stored = await store.readSamples(workload, { limit: HISTORY_SAMPLES });
    const runs = unbrokenRuns(watchOnly ? stored : stored.map(demandOf), SILENT_STEPS * stepSeconds);
    // Horizons count samples, so runs watched at another step would teach the wrong thing.
    const isAtThisStep = (run: Sample[]): boolean =>
      Math.abs((run.at(-1)!.time - run[0]!.time) / (run.length - 1) / (1000 * stepSeconds) - 1) <
      STEP_TOLERANCE;
    await this.#models.learn(kind, runs.filter(isAtThisStep));
  }
}
