import { checkName, checkPositive, invalid } from '../core/checks.js';
import type { ForerunError } from '../core/errors.js';
import { Notices } from '../core/notices.js';
import { checkOptions } from '../core/options.js';
import { checkSample, type Sample } from '../core/sample.js';
import type { TupleStore } from '../store/tuple-store.js';
import { RetentionClock } from './retention.js';

/** Options of {@link recordUsage}. */
export interface RecordUsageOptions {
  /** How long the samples that this records are kept. Others, such as imported ones, stay. Default a week. */
  retentionSeconds?: number;
  /** Told when the store fails, and of any samples that never reached it. Default `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
}

/**
 * Passes a collector's samples on, and stores them in the background: a slow or failing store delays no sample,
 * and gets what it missed when it recovers. The loop ends once the last write has.
 */
export function recordUsage(
  store: Pick<TupleStore, 'appendSamples'>,
  workload: string,
  samples: AsyncIterable<Sample>,
  options: RecordUsageOptions = {},
): AsyncGenerator<Sample, void> {
  const { retentionSeconds = RETENTION_SECONDS, onWarning } = checkOptions('recordUsage', options, [
    'retentionSeconds',
    'onWarning',
  ]);
  // Only its type is shown: an address given in its place may hold a password.
  if (typeof store?.appendSamples !== 'function')
    throw invalid('store', 'the result of await TupleStore.open()', typeof store);
  checkName('workload', workload);
  if (typeof samples?.[Symbol.asyncIterator] !== 'function')
    throw invalid('samples', 'an async iterable, such as collectHost()', samples);
  checkPositive('retentionSeconds', retentionSeconds);
  const recorder = new Recorder(store, {
    retentionSeconds,
    notices: new Notices(onWarning),
    now: () => Date.now(),
  });
  return (async function* () {
    try {
      for await (const sample of samples) {
        checkSample(sample);
        recorder.add(sample.time, [[workload, sample]]);
        yield sample;
      }
    } finally {
      await recorder.close();
    }
  })();
}

export const RETENTION_SECONDS = 7 * 86_400;
/** Of one workload, about eight hours at the default step. Beyond it the oldest are dropped. */
const MOST_UNSAVED = 10_000;

/** Stores samples in the background, and removes those that have expired. A store that fails gets what it missed when it recovers. */
export class Recorder {
  readonly #unsaved = new Map<string, Sample[]>();
  /** By workload, how many were dropped. */
  readonly #lost = new Map<string, number>();
  /** Of the steps that the clock has yet to hear of. */
  readonly #times: number[] = [];
  readonly #clock: RetentionClock;
  #failure: { cause: unknown } | undefined;
  #writing: Promise<void> | undefined;

  constructor(
    private readonly store: Pick<TupleStore, 'appendSamples'>,
    private readonly settings: { retentionSeconds: number; notices: Notices; now: () => number },
  ) {
    this.#clock = new RetentionClock(store, settings.retentionSeconds);
  }

  /** Takes one step's samples, by workload. */
  add(time: number, samples: Iterable<readonly [workload: string, sample: Sample]>): void {
    this.#times.push(time);
    for (const [workload, sample] of samples) {
      const unsaved = this.#unsaved.get(workload) ?? [];
      unsaved.push({ ...sample });
      this.#hold(workload, unsaved);
    }
    this.#writing ??= this.#write().finally(() => (this.#writing = undefined));
  }

  /** Writes what is left, and warns of any samples that never reached the store. */
  async close(): Promise<void> {
    await this.#writing;
    await this.#write(true);
    for (const workload of new Set([...this.#lost.keys(), ...this.#unsaved.keys()])) {
      const lost = (this.#lost.get(workload) ?? 0) + (this.#unsaved.get(workload)?.length ?? 0);
      this.settings.notices.warn(
        this.#failure?.cause ?? 'The store was too slow',
        `${lost} samples of ${workload} were not stored`,
      );
    }
  }

  #hold(workload: string, samples: Sample[]): void {
    const dropped = samples.splice(0, samples.length - MOST_UNSAVED).length;
    if (dropped > 0) this.#lost.set(workload, (this.#lost.get(workload) ?? 0) + dropped);
    this.#unsaved.set(workload, samples);
  }

  async #write(isLast = false): Promise<void> {
    const { retentionSeconds, notices, now } = this.settings;
    try {
      const options = { retentionSeconds, expireAt: await this.#clock.advance(this.#times) };
      const writes = [...this.#unsaved].map(async ([workload, batch]) => {
        this.#unsaved.delete(workload);
        await this.store.appendSamples(workload, batch, options).catch((error: unknown) => {
          this.#hold(workload, [...batch, ...(this.#unsaved.get(workload) ?? [])]);
          throw error;
        });
      });
      await Promise.allSettled(writes);
      await Promise.all(writes);
      await this.#clock.sweep(now(), isLast);
      this.#failure = undefined;
    } catch (cause) {
      if (!this.#failure) notices.warn(cause, 'the samples will be stored later');
      this.#failure = { cause };
    }
  }
}
