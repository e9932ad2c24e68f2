import type { Outlook } from '../../schedule/demand.js';
import { Monitor } from '../../schedule/monitor.js';
import { SampleWriter } from '../../usage/sample-writer.js';
import type { FoundWorkload } from '../../usage/source.js';
import type { Forecaster } from './forecaster.js';
import type { AgentSettings } from './options.js';
import type { WatchedWorkload } from './step.js';

/** Follows one workload for an agent: forecasts it, and stores its samples and changes of profile. */
export class WorkloadWatch {
  readonly kind: string;
  /** The latest. */
  outlook: Outlook | undefined;
  readonly #settings: AgentSettings;
  readonly #forecaster: Forecaster | undefined;
  readonly #monitor: Monitor;
  readonly #writer: SampleWriter | undefined;

  constructor({ id, kind = id }: FoundWorkload, settings: AgentSettings, forecaster: Forecaster | undefined) {
    const { store, watchOnly, retentionSeconds, notices } = settings;
    this.kind = kind;
    this.#settings = settings;
    this.#forecaster = forecaster;
    this.#monitor = new Monitor({ predictor: forecaster?.track(kind, id) });
    if (store && watchOnly?.save !== false)
      this.#writer = new SampleWriter(store, id, retentionSeconds, notices);
  }

  take({ id, host, use }: FoundWorkload, time: number): WatchedWorkload {
    const { store, watchOnly, notices } = this.#settings;
    const { kind } = this;
    const source = this.#forecaster?.sourceOf(kind) ?? 'moving-average';
    if (!use) return { id, kind, host, forecasts: [], source };
    const sample = { time, ...use };
    const { outlook, forecasts, event } = this.#monitor.push(
      watchOnly ? { ...sample, waiting: undefined } : sample,
    );
    this.outlook = outlook;
    this.#writer?.add(sample);
    if (event && !watchOnly)
      store
        ?.appendEvent(id, event)
        .catch((error: unknown) => notices.warn(error, 'a change of profile was not stored'));
    return { id, kind, host, sample, forecasts, source };
  }

  async close(): Promise<void> {
    await this.#writer?.close();
  }
}
