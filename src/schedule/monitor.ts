import { checkFunction, checkSignal, invalid } from '../core/checks.js';
import { readOptions } from '../core/options.js';
import type { Sample, WorkloadEvent } from '../core/sample.js';
import { optional, withMethod } from '../core/shapes.js';
import { untilAborted } from '../core/time.js';
import { ApplicationTracker } from '../forecast/usage/applications/application-tracker.js';
import type { Forecast, Tracker } from '../forecast/usage/forecast.js';
import { type Analyzer, LevelAnalyzer } from './analyzers.js';
import { checkUse, demandOf, type Outlook, type Profile } from './demand.js';

/** Settings of a {@link Monitor}. */
export interface MonitorOptions {
  /** Such as `classifier.track()`. It is given each sample's {@link demandOf}. Without one there are no forecasts. */
  predictor?: Tracker;
  /** Default: a {@link LevelAnalyzer}. */
  analyzer?: Analyzer;
}

/** What a {@link Monitor} made of one sample. */
export interface MonitorUpdate {
  /** For `Scheduler.report`. */
  outlook: Outlook;
  forecasts: Forecast[];
  /** Present when the profile changed. It fits `TupleStore.appendEvent`. */
  event?: WorkloadEvent;
}

/** Who hears from {@link Monitor.watch}. Each call is awaited before the next sample is taken. */
export interface MonitorListeners {
  onOutlook?: (outlook: Outlook) => unknown;
  /** Told of each change of profile, after the outlook that brought it. */
  onEvent?: (event: WorkloadEvent) => unknown;
  signal?: AbortSignal;
}

/** Follows one workload: its samples go through a predictor and an analyzer, and come out as outlooks. */
export class Monitor {
  readonly #predictor: Tracker | undefined;
  readonly #analyzer: Analyzer;
  #profile: Profile | undefined;
  #latest: MonitorUpdate | undefined;

  constructor(options: MonitorOptions = {}) {
    const { predictor, analyzer = new LevelAnalyzer() } = readOptions('Monitor', options, {
      predictor: optional(withMethod<Tracker>('push', 'a tracker, such as classifier.track()')),
      analyzer: optional(withMethod<Analyzer>('update', 'an object with an update method')),
    });
    this.#predictor = predictor;
    this.#analyzer = analyzer;
  }

  /** Undefined until the analyzer has named one. */
  get profile(): Profile | undefined {
    return this.#profile;
  }

  /** Takes the next sample. One that repeats the latest time is ignored, and an earlier one is refused. */
  push(sample: Sample): MonitorUpdate {
    const wanted = demandOf(sample);
    const { time } = wanted;
    const latest = this.#latest;
    if (latest && time === latest.outlook.time) return latest;
    if (latest && time < latest.outlook.time)
      throw invalid('time', `later than ${latest.outlook.time}`, time);

    const forecasts = this.#predictor?.push(wanted) ?? [];
    const outlook = { ...this.#analyzer.update(sample, forecasts), measured: checkUse('the sample', sample) };
    const averaging = this.#predictor instanceof ApplicationTracker && this.#predictor.averaging;
    if (outlook.ahead && !averaging && forecasts.some(({ level }) => level)) outlook.trained = true;
    this.#latest = { outlook, forecasts };
    const { profile } = outlook;
    if (profile === undefined || profile === this.#profile) return this.#latest;
    this.#profile = profile;
    return { outlook, forecasts, event: { type: 'profile', time, profile } };
  }

  /** Pushes every sample of a collector until it ends. An abort rejects at once, and asks the collector to stop. */
  async watch(samples: AsyncIterable<Sample>, listeners: MonitorListeners = {}): Promise<void> {
    const { onOutlook, onEvent, signal } = readOptions('watch', listeners, {
      onOutlook: optional(checkFunction),
      onEvent: optional(checkFunction),
      signal: () => checkSignal(listeners.signal),
    });
    if (typeof samples?.[Symbol.asyncIterator] !== 'function')
      throw invalid('samples', 'an async iterable', samples);
    signal?.throwIfAborted();

    const follow = async (): Promise<void> => {
      for await (const sample of samples) {
        if (signal?.aborted) return;
        const { outlook, event } = this.push(sample);
        await onOutlook?.(outlook);
        if (event) await onEvent?.(event);
        if (signal?.aborted) return;
      }
    };
    await untilAborted(follow(), signal);
    signal?.throwIfAborted();
  }
}
