import type { RunningRun } from '../../jobs/running.js';
import { readProcessStat } from '../../system/process-tree.js';

/**
 * When the run-time model expects the workload whose first process is `pid` to end. That process may be a job's
 * command, a descendant of it, or the `forerun run` that started it. A job that is overdue may go on for any time.
 */
export function endOf(
  pid: number | undefined,
  running: readonly RunningRun[],
  now: number,
): number | undefined {
  const commands = running.filter((run) => run.pid !== undefined && !run.lost);
  if (pid === undefined || commands.length === 0) return undefined;
  const lineage = new Set<number>();
  for (let each = pid; each > 0 && !lineage.has(each); each = parentOf(each)) lineage.add(each);
  const runs = commands.filter((run) => lineage.has(run.pid!) || parentOf(run.pid!) === pid);
  const timeLeft = runs.length === 1 ? runs[0]!.timeLeft : undefined;
  return timeLeft && !timeLeft.overdue ? now + 1000 * timeLeft.mean : undefined;
}

function parentOf(pid: number): number {
  return readProcessStat(pid)?.parent ?? 0;
}
