import { execFile, type ExecFileException } from 'node:child_process';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { checkFlag, checkPath } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { orDefault, readOptions, signalOf } from '../core/options.js';
import { oneOf, optional } from '../core/shapes.js';
import { ownCgroup } from '../system/cgroup.js';
import { readNumber, resourceLimit } from '../system/kernel-files.js';
import { packageFile } from '../system/package-file.js';
import { defaultDirectory } from './disk.js';
import { nativeKernels } from './kernels.js';
import { readLimits } from './limits.js';
import { checkAddress } from './network.js';
import { PRESETS } from './plan.js';
import { methodOf, type ProbeOptions, type Reading, type Settings, takeReading } from './reading.js';
import { instantSignals } from './signals.js';
import { meetingPlace, shareReading } from './turns.js';

/** With fewer tasks than this to spare, a thread of Node's own may fail to start. */
const SPARE_TASKS = { user: 1024, cgroup: 64 };

/** Times a fixed amount of CPU, memory and disk work, off the event loop, to learn how busy the machine is now. */
export class Probe {
  readonly #options: ProbeOptions & Pick<Settings, 'preset'>;
  /** As at the latest reading. */
  #cores?: number;

  constructor(options: ProbeOptions = {}) {
    this.#options = readOptions('Probe', options, {
      backend: orDefault(oneOf(['auto', 'native', 'js']), 'auto'),
      preset: orDefault(oneOf(['quick', 'paper']), 'quick'),
      directory: optional((name, path) => resolve(checkPath(name, path))),
      network: optional((name, text) => checkAddress(name, text) && (text as string)),
      skipMemory: orDefault(checkFlag, false),
    });
  }

  /** The `method` of this probe's readings, such as `native/quick/1`. */
  get method(): string {
    return methodOf(this.#options);
  }

  /** Takes a reading. Callers that ask at the same moment, in any of this user's processes, share one. */
  async measure(given: { signal?: AbortSignal } = {}): Promise<Reading> {
    const signal = signalOf('measure', given);
    const { backend, preset, skipMemory, directory = defaultDirectory() } = this.#options;
    const native = backend === 'js' ? undefined : nativeKernels();
    if (native instanceof ForerunError && backend === 'native') throw native;
    const turn = {
      address: meetingPlace(),
      key: JSON.stringify([this.method, skipMemory, directory, readLimits().identity]),
      // No reading of the three kernels takes longer than this, even when the disk hangs.
      patienceSeconds: 3 * (PRESETS[preset].limitSeconds + PRESETS[preset].setupSeconds),
    };
    const measure = (stop: AbortSignal): Promise<Reading> =>
      (isTightlyLimited() ? measureApart : takeReading)({ ...this.#options, directory }, stop);
    const shared = await shareReading(turn, measure, signal);
    this.#cores = shared.signals.cores;
    return {
      ...structuredClone(shared),
      ...(native instanceof ForerunError && { fallback: native.message }),
    };
  }

  /** @internal What can be known without timing anything. */
  glance(): Record<string, number> {
    return { ...instantSignals(), cores: (this.#cores ??= readLimits().cores) };
  }
}

/**
 * Whether a limit could make probing fatal. Node aborts when it is refused address space or a thread, and the kernel
 * ends a process that has spent its CPU time.
 */
function isTightlyLimited(): boolean {
  const soft = (name: string): number => resourceLimit(name, process.pid)?.soft ?? Infinity;
  const spareIn = (folder: string): number =>
    (readNumber(`${folder}/pids.max`) ?? Infinity) - (readNumber(`${folder}/pids.current`) ?? 0);
  return (
    ['address space', 'data size', 'cpu time'].some((name) => soft(name) < Infinity) ||
    soft('processes') < SPARE_TASKS.user ||
    (ownCgroup('pids')?.lineage ?? []).some((folder) => spareIn(folder) < SPARE_TASKS.cgroup)
  );
}

/** Takes a reading in a process of its own, so that whatever goes wrong ends only that one. */
async function measureApart(settings: Settings, signal: AbortSignal): Promise<Reading> {
  const args = [packageFile('dist/probe-worker.js'), JSON.stringify(settings)];
  // glibc reserves 64 MiB of address space for each thread that allocates, unless it is told otherwise.
  const options = { cwd: tmpdir(), env: { MALLOC_ARENA_MAX: '1' }, signal, killSignal: 'SIGKILL' } as const;
  try {
    return JSON.parse((await promisify(execFile)(process.execPath, args, options)).stdout) as Reading;
  } catch (cause) {
    signal.throwIfAborted();
    const { stdout, signal: killedBy, code } = cause as ExecFileException;
    const why = stdout || `it ended with ${killedBy ?? code}`;
    const message = `The probe failed under this process's resource limits (ulimit): ${why}`;
    throw new ForerunError('PROBE_FAILED', message, { cause });
  }
}
