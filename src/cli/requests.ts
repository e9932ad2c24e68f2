import { MEBIBYTE, type Recommendation } from '../advice/limits/recommend-limits.js';

type Request = Omit<Recommendation, 'reason'>;

/** `forerun run` takes about 60 MiB of its container's limit, and is not part of the peak that it records. */
const WRAPPER_BYTES = 96 * MEBIBYTE;
/** A pod's deadline runs from before its image is pulled and its volumes are attached. */
const POD_START_SECONDS = 600;

/** `[D-]HH:MM:SS`, rounded up, as `sbatch --time` takes it. Never zero, which there means no limit. */
export function formatSlurmTime(seconds: number): string {
  const whole = Math.max(1, Math.ceil(seconds));
  const days = Math.floor(whole / 86_400);
  const clock = [(whole / 3600) % 24, (whole / 60) % 60, whole % 60].map((part) =>
    String(Math.floor(part)).padStart(2, '0'),
  );
  return `${days > 0 ? `${days}-` : ''}${clock.join(':')}`;
}

/** Options of `sbatch` and `srun`. Slurm counts time limits in whole minutes, and reads `M` as MiB. */
export function sbatchOptions({ seconds, memory, memoryPerCore, cores }: Request): string {
  return [
    seconds && `--time=${formatSlurmTime(60 * Math.ceil(seconds / 60))}`,
    memoryPerCore ? `--mem-per-cpu=${mebibytes(memoryPerCore)}M` : memory && `--mem=${mebibytes(memory)}M`,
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
  const limits = memory === undefined ? undefined : { memory: `${mebibytes(memory + WRAPPER_BYTES)}Mi` };
  const requests = { cpu: cores?.toString(), ...limits };
  const containers = (memory ?? cores) ? [{ name: container, resources: { requests, limits } }] : undefined;
  const activeDeadlineSeconds = seconds && Math.ceil(seconds) + POD_START_SECONDS;
  return { spec: { template: { spec: { activeDeadlineSeconds, containers } } } };
}

function mebibytes(bytes: number): number {
  return Math.ceil(bytes / MEBIBYTE);
}
