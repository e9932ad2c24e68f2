// How busy a run kept the CPU, and whether one that did not finish had hung.
import { quantile } from '../core/statistics.js';

interface TimedRun {
  seconds: number;
  cpuSeconds?: number | undefined;
  tasks?: number | undefined;
}

/** A run of a few milliseconds can show any ratio of CPU time to elapsed time. */
const MOST_BUSY = 1e6;
/** A job that usually keeps this share of a core busy has hung, if a run used this share of what is usual. */
const HANG = { usuallyBusy: 0.02, share: 0.15 };
/** What is usual is a low quantile, so that a kind of run that mostly waits, such as a full backup, is no hang. */
const USUAL_QUANTILE = 0.05;
/** Any program uses up to this much to start, which does not show that it keeps a core busy from then on. */
const START_CPU_SECONDS = 0.25;

/** The mean number of cores that one task kept busy. */
export function busyCores({ cpuSeconds, seconds, tasks = 1 }: TimedRun): number | undefined {
  if (cpuSeconds === undefined || seconds === 0) return undefined;
  return Math.min(cpuSeconds / seconds / tasks, MOST_BUSY);
}

/** Tests whether a run used hardly any CPU, in a job whose `finished` runs did. More time would not help such a run. */
export function hangTest(finished: readonly TimedRun[]): (run: TimedRun) => boolean {
  const busy = finished.flatMap((run) => {
    const cores = busyCores(run);
    return cores === undefined ? [] : cores - START_CPU_SECONDS / run.seconds;
  });
  const usual = busy.length > 0 ? quantile(busy, USUAL_QUANTILE) : 0;
  return (run) => usual >= HANG.usuallyBusy && (busyCores(run) ?? Infinity) < HANG.share * usual;
}
