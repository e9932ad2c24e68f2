import { checkName, checkPositive, invalid } from '../core/checks.js';
import type { ForerunError } from '../core/errors.js';
import { Notices } from '../core/notices.js';
import { checkOptions } from '../core/options.js';
import { checkSample, type Sample } from '../core/sample.js';
import type { TupleStore } from '../store/tuple-store.js';

/** Options of {@link recordUsage}. */
export interface RecordUsageOptions {
  /** Samples older than the newest by more than this are removed. Default a week. */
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
  const recorder = new Recorder(store, retentionSeconds, new Notices(onWarning));
  return (async function* () {
    try {
      for await (const sample of samples) {
        checkSample(sample);
        recorder.add([[workload, sample]]);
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
  #failure: { cause: unknown } | undefined;
  #writing: Promise<void> | undefined;

  constructor(
    private readonly store: Pick<TupleStore, 'appendSamples'>,
    private readonly retentionSeconds: number,
    private readonly notices: Notices,
  ) {}

  /** Takes one step's samples, by workload. */
  add(samples: Iterable<readonly [workload: string, sample: Sample]>): void {
    for (const [workload, sample] of samples) {
      const unsaved = this.#unsaved.get(workload) ?? this.#unsaved.set(workload, []).get(workload)!;
      if (unsaved.push({ ...sample }) <= MOST_UNSAVED) continue;
      unsaved.shift();
      this.#lost.set(workload, (this.#lost.get(workload) ?? 0) + 1);
    }
    this.#writing ??= this.#write().finally(() => (this.#writing = undefined));
  }

  /** Writes what is left, and warns of any samples that never reached the store. */
  async close(): Promise<void> {
    await this.#writing;
    await this.#write();
    for (const workload of new Set([...this.#lost.keys(), ...this.#unsaved.keys()])) {
      const lost = (this.#lost.get(workload) ?? 0) + (this.#unsaved.get(workload)?.length ?? 0);
      this.notices.warn(
        this.#failure?.cause ?? 'The store was too slow',
        `${lost} samples of ${workload} were not stored`,
      );
    }
  }

  async #write(): Promise<void> {
    const { retentionSeconds } = this;
    const writes = [...this.#unsaved].map(async ([workload, batch]) => {
      this.#unsaved.delete(workload);
      try {
        await this.store.appendSamples(workload, batch, { retentionSeconds });
      } catch (cause) {
        this.#unsaved.set(workload, [...batch, ...(this.#unsaved.get(workload) ?? [])]);
        throw cause;
      }
    });
    const failed = (await Promise.allSettled(writes)).find((write) => write.status === 'rejected');
    if (failed && !this.#failure) this.notices.warn(failed.reason, 'the samples will be stored later');
    this.#failure = failed && { cause: failed.reason };
  }
}
