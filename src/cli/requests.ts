import { MEBIBYTE } from '../advice/limits/reasons.js';
import type { Recommendation } from '../advice/limits/recommend-limits.js';
import { formatSlurmTime } from './slurm-time.js';

type Request = Omit<Recommendation, 'reason'>;

/** Options of `sbatch` and `srun`. Slurm counts time limits in whole minutes, and reads `M` as MiB. */
export function sbatchOptions({ seconds, memory, cores }: Request): string {
  return [
    seconds && `--time=${formatSlurmTime(60 * Math.ceil(seconds / 60))}`,
    memory && `--mem=${Math.ceil(memory / MEBIBYTE)}M`,
    cores && `--cpus-per-task=${cores}`,
  ]
    .filter(Boolean)
    .join(' ');
}

/**
 * A strategic merge patch for a Job. The deadline is the pod's, since a Job's own also counts retries and the wait for
 * a node. CPU is requested and not limited, so the job may use idle cores.
 */
export function kubernetesPatch({ seconds, memory, cores }: Request, container: string): object {
  const limits = memory === undefined ? undefined : { memory: `${Math.ceil(memory / MEBIBYTE)}Mi` };
  const requests = { cpu: cores?.toString(), ...limits };
  const containers = (memory ?? cores) ? [{ name: container, resources: { requests, limits } }] : undefined;
  return {
    spec: { template: { spec: { activeDeadlineSeconds: seconds && Math.ceil(seconds), containers } } },
  };
}
