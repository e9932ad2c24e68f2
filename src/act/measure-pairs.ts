import { checkFunction, checkInteger, checkName, checkObject, invalid } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { median } from '../core/statistics.js';
import { sleep, untilAborted } from '../core/time.js';
import type { AffinityTable } from '../schedule/affinity.js';

/** Does a fixed amount of work where the pairs are to be measured. It should stop early when `signal` aborts. */
export type PairJob = (options: { signal: AbortSignal }) => Promise<unknown>;

/** Settings of {@link measurePairs}. */
export interface MeasurePairsOptions {
  /** Rounds, of which the median counts. Default 3. */
  repeats?: number;
  signal?: AbortSignal;
}

/**
 * Measures an affinity table, solo time / shared time, by running each job alone and then beside each job, itself
 * included. The neighbour is started again and again for as long as the timed job runs. Every round times the solo
 * run afresh, so that a machine that drifts does not show as interference. A job's error is rethrown.
 */
export async function measurePairs(
  jobs: Record<string, PairJob>,
  options: MeasurePairsOptions = {},
): Promise<AffinityTable> {
  const { signal, repeats = 3 } = checkOptions('measurePairs', options, ['repeats', 'signal']);
  checkInteger('repeats', repeats, 1);
  const entries = Object.entries(checkObject('jobs', jobs));
  if (entries.length === 0) throw invalid('jobs', 'at least one job', jobs);
  for (const [kind, job] of entries) checkFunction(`jobs.${checkName('a kind', kind)}`, job);

  const rows: [string, Record<string, number>][] = [];
  for (const [kind, job] of entries) {
    const ratios = entries.map((): number[] => []);
    for (let round = 0; round < repeats; round++) {
      const solo = await timeBeside(job, undefined, signal);
      for (const [index, [, neighbour]] of entries.entries()) {
        ratios[index]!.push(solo / (await timeBeside(job, neighbour, signal)));
      }
    }
    rows.push([
      kind,
      Object.fromEntries(entries.map(([beside], index) => [beside, Math.min(1, median(ratios[index]!))])),
    ]);
  }
  return Object.fromEntries(rows);
}

/** Milliseconds. It waits for both to stop, so that nothing runs on into the next measurement. */
async function timeBeside(
  job: PairJob,
  neighbour: PairJob | undefined,
  outer: AbortSignal | undefined,
): Promise<number> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  const { signal } = controller;
  const keepCompany = async (): Promise<void> => {
    while (neighbour && !signal.aborted) {
      await neighbour({ signal });
      // A neighbour that never really waits would otherwise keep the event loop to itself.
      await sleep(0);
    }
  };
  // Once the run is over the signal has its reason, so the error of a neighbour that was cut short is dropped.
  const company = keepCompany().catch((error: unknown) => controller.abort(error));
  const start = performance.now();
  const run = (async () => job({ signal }))();
  try {
    await untilAborted(untilAborted(run, signal), outer);
    return performance.now() - start;
  } finally {
    controller.abort();
    await untilAborted(Promise.allSettled([run, company]), outer);
  }
}
