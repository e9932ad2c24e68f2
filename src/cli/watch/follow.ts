import { messageOf } from '../../core/errors.js';
import { unbrokenRuns } from '../../horizon/history.js';
import { ApplicationModels } from '../../horizon/index.js';
import type { Resource, Sample } from '../../core/sample.js';
import { TupleStore } from '../../store/tuple-store.js';
import { recordUsage } from '../../usage/record-usage.js';
import { say } from '../run/terminal.js';
import type { WatchStep } from './view.js';

export interface WatchSettings {
  workload: string;
  step: number;
  horizons?: number[];
  resources?: Resource[];
  retention?: number;
  count?: number;
  store?: string;
  save: boolean;
}

const HISTORY_SAMPLES = 20_000;
/** A pause of this many steps ends a run. */
const GAP_STEPS = 5;
/** A watch has nothing to gain from a long wait for its store, and a command's exit would be held up. */
const STORE_TIMEOUT_SECONDS = 5;

function warn(error: unknown): void {
  say(`warning: ${messageOf(error)}`);
}

/** Forecasts and stores one workload. Building it checks the settings and starts nothing. */
export class Watch {
  private readonly ended = new AbortController();
  private readonly models: ApplicationModels;

  constructor(private readonly settings: WatchSettings) {
    const { step, horizons, resources } = settings;
    this.models = new ApplicationModels({
      horizons,
      resources,
      stepSeconds: step,
      maxGapSeconds: GAP_STEPS * step,
      signal: this.ended.signal,
      onWarning: warn,
    });
  }

  openStore(): Promise<TupleStore> {
    return TupleStore.open(this.settings.store || undefined, { timeoutSeconds: STORE_TIMEOUT_SECONDS });
  }

  /** Shows each sample until they end, `stop` aborts or the count is reached. It closes the store. */
  async follow(
    samples: AsyncIterable<Sample>,
    store: TupleStore | undefined,
    stop: AbortSignal,
    show: (step: WatchStep) => void,
  ): Promise<void> {
    const { workload, retention, save, count = Infinity } = this.settings;
    const tracker = this.models.track(workload);
    const learning = store && this.learnHistory(store).catch(warn);
    let shown = 0;
    try {
      const stream =
        store && save
          ? recordUsage(store, workload, samples, { retentionSeconds: retention, onWarning: warn })
          : samples;
      for await (const sample of stream) {
        show({ workload, sample, source: this.models.sourceOf(workload), forecasts: tracker.push(sample) });
        if (++shown >= count) break;
      }
    } catch (error) {
      if (error !== stop.reason) throw error;
    } finally {
      this.ended.abort();
      await learning;
      await store?.close();
    }
  }

  private async learnHistory(store: TupleStore): Promise<void> {
    const { workload, step } = this.settings;
    const runs = unbrokenRuns(
      await store.readSamples(workload, { limit: HISTORY_SAMPLES }),
      GAP_STEPS * step,
    );
    // Horizons count samples, so runs watched at another step would teach the wrong thing.
    const atThisStep = (run: Sample[]): boolean =>
      Math.abs((run.at(-1)!.time - run[0]!.time) / (run.length - 1) / (1000 * step) - 1) < 0.25;
    await this.models.learn(workload, runs.filter(atThisStep));
  }
}
