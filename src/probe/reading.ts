import { ForerunError, messageOf } from '../core/errors.js';
import { PROBE_KINDS, type ProbeKind, type ProbeTimes } from '../core/run.js';
import { mean } from '../core/statistics.js';
import { withTimeout } from '../core/time.js';
import { runDiskTask } from './disk.js';
import { jsKernels, type Kernels, nativeKernels, WORKER_BYTES } from './kernels.js';
import { readLimits } from './limits.js';
import { checkAddress, measureNetwork } from './network.js';
import { planTasks, PRESETS, PROBE_VERSION, type Task } from './plan.js';
import { watchSignals } from './signals.js';

/** Settings of a {@link Probe}. */
export interface ProbeOptions {
  /** `auto`, the default, is `native` where it loads and `js` elsewhere. */
  backend?: 'auto' | 'native' | 'js';
  /** `quick`, the default, takes about 0.25 s. `paper` has the published sizes and takes about 3 s a kernel. */
  preset?: 'quick' | 'paper';
  /** A folder on the disk that the job uses. By default the temporary folder, or `/var/tmp` if that is in memory. */
  directory?: string;
  /** `HOST:PORT` of a `forerun probe --serve`, to which latency and throughput are measured too. By default none. */
  network?: string;
  /** Leaves the memory kernel out, and with it an array of 64 MiB or more. Default false. */
  skipMemory?: boolean;
}

/** Checked options, with their defaults. */
export type Settings = ProbeOptions & Required<Pick<ProbeOptions, 'preset' | 'directory'>>;

/** What {@link Probe.measure} found. It can be passed wherever probe times are asked for. */
export interface Reading extends ProbeTimes {
  method: string;
  backend: 'native' | 'js';
  /** When the probe ended. */
  time: number;
  /** How long it took in all. */
  seconds: number;
  /** Threads of the CPU and memory kernels. */
  threads: number;
  /**
   * `cores`, the cores on offer, which may be fractional under a quota. The CPU time is that of each thread, so a
   * parallel job needs both. Then whichever of these the kernel gives:
   * `runnable` (other tasks that wanted a CPU just before), and the shares of
   * the probing time with pressure (`psi_cpu`, `psi_mem`, `psi_io`), `steal` and `throttled`. With a `network` address,
   * also `net_latency_us` and `net_bytes_per_second`.
   */
  signals: Record<string, number>;
  /** Why a time is missing. */
  absent?: { cpu?: string; memory?: string; disk?: string; network?: string };
  /** Why `auto` chose the JS back end. */
  fallback?: string;
}

function isNative({ backend }: ProbeOptions): boolean {
  return backend !== 'js' && !(nativeKernels() instanceof ForerunError);
}

export function methodOf(options: ProbeOptions): string {
  const method = `${isNative(options) ? 'native' : 'js'}/${options.preset}/${PROBE_VERSION}`;
  return options.network ? `${method} ${options.network}` : method;
}

/** Measures in this process, whatever its limits and whoever else is measuring. */
export async function takeReading(settings: Settings, signal: AbortSignal): Promise<Reading> {
  const { preset, directory, network, skipMemory } = settings;
  const native = isNative(settings);
  const start = performance.now();
  const signalsSince = watchSignals();
  const limits = readLimits();
  const kernels = native ? (nativeKernels() as Kernels) : jsKernels();
  const tasks = planTasks(PRESETS[preset], limits, native ? 0 : WORKER_BYTES);
  if (skipMemory) tasks.memory = 'it was skipped';
  const times = await runTasks(kernels, tasks, directory, signal).finally(() => kernels.close());
  if (PROBE_KINDS.every((kind) => times[kind] === undefined))
    throw new ForerunError('PROBE_FAILED', `The probe could measure nothing: ${times.absent?.cpu}`);
  const signals = { ...signalsSince(), cores: limits.cores };
  try {
    if (network) Object.assign(signals, await measureNetwork(checkAddress('network', network), signal));
  } catch (error) {
    signal.throwIfAborted();
    times.absent = { ...times.absent, network: messageOf(error) };
  }
  return {
    ...times,
    method: methodOf(settings),
    backend: native ? 'native' : 'js',
    time: Date.now(),
    seconds: (performance.now() - start) / 1000,
    threads: Math.ceil(limits.cores),
    signals,
  };
}

/** Runs the tasks one after the other. One that fails or hangs is absent, with its reason. */
export async function runTasks(
  kernels: Kernels,
  tasks: Partial<Record<ProbeKind, Task | string>>,
  directory: string,
  signal: AbortSignal,
): Promise<Pick<Reading, ProbeKind | 'absent'>> {
  const times: Pick<Reading, ProbeKind | 'absent'> = {};
  for (const kind of PROBE_KINDS) {
    const task = tasks[kind];
    try {
      if (typeof task === 'string') throw new Error(task);
      if (task) times[kind] = await runTask(kernels, task, directory, signal);
    } catch (error) {
      signal.throwIfAborted();
      times.absent = { ...times.absent, [kind]: messageOf(error) };
    }
  }
  return times;
}

/** The threads' mean time for the whole work, scaled up where they were cut short. */
async function runTask(kernels: Kernels, task: Task, directory: string, outer: AbortSignal): Promise<number> {
  // A thread inside a system call cannot look at the clock, so it is left to finish by itself.
  const seconds = task.setupSeconds + task.limitSeconds;
  const timings = await withTimeout(
    seconds,
    () => new Error(`it gave no answer in ${seconds} s`),
    (signal) =>
      task.kind === 'disk' ? runDiskTask(kernels, task, directory, signal) : kernels.run(task, signal),
    outer,
  );
  return mean(timings.map((timing) => (timing.seconds * task.operations) / timing.operations));
}
