import { checkName, checkObject, checkPositive, invalid } from '../core/checks.js';
import type { ForerunError } from '../core/errors.js';
import { Notices } from '../core/notices.js';
import { checkSample, type Sample } from '../core/sample.js';
import type { TupleStore } from '../store/tuple-store.js';
import { RETENTION_SECONDS, SampleWriter } from './sample-writer.js';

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
  const { retentionSeconds = RETENTION_SECONDS, onWarning } = checkObject('options', options);
  // Only its type is shown: an address given in its place may hold a password.
  if (typeof store?.appendSamples !== 'function')
    throw invalid('store', 'the result of await TupleStore.open()', typeof store);
  checkName('workload', workload);
  if (typeof samples?.[Symbol.asyncIterator] !== 'function')
    throw invalid('samples', 'an async iterable, such as collectHost()', samples);
  checkPositive('retentionSeconds', retentionSeconds);
  return recording(samples, new SampleWriter(store, workload, retentionSeconds, new Notices(onWarning)));
}

async function* recording(
  samples: AsyncIterable<Sample>,
  writer: SampleWriter,
): AsyncGenerator<Sample, void> {
  try {
    for await (const sample of samples) {
      checkSample(sample);
      writer.add(sample);
      yield sample;
    }
  } finally {
    await writer.close();
  }
}
