import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { ForerunError, messageOf } from '../core/errors.js';
import { PROBE_KINDS } from '../core/run.js';
import { prebuildPath } from '../system/prebuild.js';
import { type Kernels, SETUP_TOO_SLOW, type Task, type Timing, withStopFlag } from './task.js';

interface Addon {
  run(task: Omit<Task, 'kind'> & { kind: number }, stop: Int32Array): Promise<Timing[] | number>;
  bypassCache?: (fd: number) => void;
}

let loaded: Kernels | ForerunError | undefined;

/** The native back end, or the reason why there is none. */
export function nativeKernels(): Kernels | ForerunError {
  try {
    loaded ??= kernelsOf(loadAddon());
  } catch (cause) {
    loaded = new ForerunError('UNSUPPORTED', `The native probes are unavailable: ${messageOf(cause)}`, {
      cause,
    });
  }
  return loaded;
}

function loadAddon(): Addon {
  const path = prebuildPath('node');
  if (!existsSync(path)) throw new Error(`${path} is missing (not built for this system)`);
  const addon = { exports: {} as Addon };
  process.dlopen(addon, path);
  return addon.exports;
}

function kernelsOf(addon: Addon): Kernels {
  return {
    async run(task, signal) {
      const kind = PROBE_KINDS.indexOf(task.kind);
      const result = await withStopFlag(signal, (stop) => addon.run({ ...task, kind }, stop));
      if (typeof result !== 'number') return result;
      const tooSlow = result === constants.errno.ETIMEDOUT && task.kind === 'memory';
      throw new Error(tooSlow ? SETUP_TOO_SLOW : `the system answered ${getSystemErrorName(-result)}`);
    },
    bypassCache: addon.bypassCache,
    close: () => undefined,
  };
}
