// A batch system runs many of a job's runs at once. Errors are scored as runs end, when their siblings are known,
// but runs are predicted before any sibling has ended. So ranges that are right in hindsight are too narrow.
import { HIGH, type LogQuantiles, widened } from './distribution.js';
import { type Example, type Query, ROUNDING } from './examples.js';

/** The standard deviation in log time to add when all remembered runs ran at once. */
const ONE_WAVE_DEVIATION = 3;
/** Less than this is dropped, which leaves the prediction exactly as it is. */
const LEAST_DEVIATION = 0.02;
/** Starts are kept in whole seconds. */
const SLACK_SECONDS = 1;

/**
 * Widens the distribution of a run with a limit, if the remembered runs came in few waves. Undefined if they did
 * not, or if their times cannot be right. O(n).
 */
export function widenedForOverlap(
  logs: LogQuantiles,
  runs: readonly Example[],
  { start, logLimit }: Query,
): LogQuantiles | undefined {
  if (start === null || logLimit === null) return undefined;
  let [waves, waveEnd, earliest] = [0, -Infinity, start];
  for (const run of runs) {
    if (run.start === null || run.start + SLACK_SECONDS >= waveEnd) {
      waves++;
      if (run.start !== null)
        waveEnd = run.start + Math.exp(Math.min(run.logSeconds, run.logLimit ?? Infinity));
    }
    earliest = Math.min(earliest, run.start ?? start);
  }
  if (waves > runs.length / 2 || waveEnd > start + SLACK_SECONDS) return undefined;
  const deviation = ONE_WAVE_DEVIATION * (1 / waves - 1 / runs.length);
  // A run that needs most of the limit may have started with the earliest and not have ended yet.
  const tooSoon = Math.log(start - earliest) < logLimit;
  if (deviation < LEAST_DEVIATION && !tooSoon) return undefined;
  const wide = widened(logs, deviation);
  return tooSoon
    ? wide.map((log, index) => (index >= HIGH ? Math.max(log, logLimit + ROUNDING) : log))
    : wide;
}
