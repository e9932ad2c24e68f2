import { checkName, checkObject, checkPositive, invalid } from '../core/checks.js';
import type { ForerunError } from '../core/errors.js';
import { Notices } from '../core/notices.js';
import { checkSample, type Sample } from '../core/sample.js';
import type { TupleStore } from '../store/tuple-store.js';

/** Options of {@link recordUsage}. */
export interface RecordUsageOptions {
  /** Samples older than the newest by more than this are removed. Default a week. */
  retentionSeconds?: number;
  /** Told when the store fails, and of any samples that never reached it. Default `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
}

/** About eight hours at the default step. Beyond it the oldest are dropped. */
const MOST_UNSAVED = 10_000;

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
  const { retentionSeconds = 7 * 86_400, onWarning } = checkObject('options', options);
  // Only its type is shown: an address given in its place may hold a password.
  if (typeof store?.appendSamples !== 'function')
    throw invalid('store', 'the result of await TupleStore.open()', typeof store);
  checkName('workload', workload);
  if (typeof samples?.[Symbol.asyncIterator] !== 'function')
    throw invalid('samples', 'an async iterable, such as collectHost()', samples);
  checkPositive('retentionSeconds', retentionSeconds);
  return recording(
    samples,
    (batch) => store.appendSamples(workload, batch, { retentionSeconds }),
    workload,
    new Notices(onWarning),
  );
}

async function* recording(
  samples: AsyncIterable<Sample>,
  append: (batch: Sample[]) => Promise<unknown>,
  workload: string,
  notices: Notices,
): AsyncGenerator<Sample, void> {
  let unsaved: Sample[] = [];
  let dropped = 0;
  let failing = false;
  let cause: unknown = 'The store was too slow';
  let writing: Promise<void> | undefined;
  const write = async (): Promise<void> => {
    const batch = unsaved;
    unsaved = [];
    try {
      await append(batch);
      failing = false;
    } catch (error) {
      unsaved = [...batch, ...unsaved];
      if (!failing) notices.warn(error, `the samples of ${workload} will be stored later`);
      failing = true;
      cause = error;
    }
  };
  try {
    for await (const sample of samples) {
      checkSample(sample);
      unsaved.push({ ...sample });
      dropped += unsaved.splice(0, Math.max(0, unsaved.length - MOST_UNSAVED)).length;
      writing ??= write().finally(() => (writing = undefined));
      yield sample;
    }
  } finally {
    await writing;
    if (unsaved.length > 0) await write();
    const lost = dropped + unsaved.length;
    if (lost > 0) notices.warn(cause, `${lost} samples of ${workload} were not stored`);
  }
}
