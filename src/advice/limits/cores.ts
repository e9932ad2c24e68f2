// How many cores a run keeps busy, and how long it would take on fewer.
import { type RunUsage, type Tuple } from '../../core/run.js';
import { quantile } from '../../core/statistics.js';
import { busyCores } from '../../model/cpu-use.js';

type Run = Pick<Tuple, 'seconds' | 'labels'> & RunUsage & { couldUse?: number };

const LATEST_RUNS = 32;
/** Too few cores slow a run and do not kill it, so they cover most runs whatever the confidence. */
const COVERED_SHARE = 0.9;
/** Helper threads take a single-threaded program a little over one core. */
export const SPARE_CORE = 0.1;
/** A job is left its cores while it keeps this share of them busy. */
const BUSY_ENOUGH = 0.65;

/**
 * Given fewer cores, a job with a serial part keeps fewer still busy, and advice that followed it would spiral down. So
 * a parallel run that keeps enough of them busy counts as the runs before it.
 */
export function coresItCouldUse(run: Run, earlier: readonly Run[]): number | undefined {
  const busy = busyCores(run);
  if (busy === undefined || busy <= 1 + SPARE_CORE) return busy;
  const latest = earlier.slice(-4 * LATEST_RUNS);
  const labels = JSON.stringify(run.labels);
  const alike = latest.filter((other) => JSON.stringify(other.labels) === labels);
  const level = usableCores(alike.length > 0 ? alike : latest) ?? 0;
  return busy >= BUSY_ENOUGH * level ? Math.max(busy, level) : busy;
}

/** The cores that a task could keep busy in most of the latest runs. */
export function usableCores(runs: readonly Run[]): number | undefined {
  const known = runs.flatMap((run) => run.couldUse ?? []).slice(-LATEST_RUNS);
  return known.length > 0 ? quantile(known, COVERED_SHARE) : undefined;
}

/**
 * How long a run would have taken with `cores` a task, by Amdahl's law. One that does not say what it was given is taken
 * to have kept half its cores busy.
 */
export function secondsOn(cores: number, run: Run): number {
  const busy = busyCores(run) ?? 0;
  const given = run.cores ? Math.max(busy, run.cores / (run.tasks ?? 1)) : 2 * busy;
  if (busy <= 1 + SPARE_CORE || given <= cores) return run.seconds;
  const parallelWork = (busy - 1) / (1 - 1 / given);
  return run.seconds * (1 + parallelWork * (1 / cores - 1 / given));
}
