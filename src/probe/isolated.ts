import { execFile } from 'node:child_process';
import { tmpdir } from 'node:os';
import { ForerunError, messageOf } from '../core/errors.js';
import { ownCgroup } from '../system/cgroup.js';
import { readNumber, resourceLimit } from '../system/kernel-files.js';
import { packageFile } from '../system/package-file.js';
import type { Reading } from './reading.js';

/** With fewer tasks than this to spare, a thread of Node's own may fail to start. */
const SPARE_TASKS = { user: 1024, cgroup: 64 };

/**
 * Whether a limit could make probing fatal. Node aborts when it is refused address space or a thread, and the kernel
 * ends a process that has spent its CPU time.
 */
export function isTightlyLimited(): boolean {
  const soft = (name: string): number => resourceLimit(name, process.pid)?.soft ?? Infinity;
  const spareIn = (folder: string): number =>
    (readNumber(`${folder}/pids.max`) ?? Infinity) - (readNumber(`${folder}/pids.current`) ?? 0);
  return (
    ['address space', 'data size', 'cpu time'].some((name) => soft(name) < Infinity) ||
    soft('processes') < SPARE_TASKS.user ||
    (ownCgroup('pids')?.lineage ?? []).some((folder) => spareIn(folder) < SPARE_TASKS.cgroup)
  );
}

/** Takes a reading in a process of its own, so that whatever goes wrong ends only that one. `options` are a Probe's. */
export async function measureApart(options: object, signal: AbortSignal): Promise<Reading> {
  const args = [packageFile('dist/probe-worker.js'), JSON.stringify(options)];
  // glibc reserves 64 MiB of address space for each thread that allocates, unless it is told otherwise.
  const settings = { cwd: tmpdir(), env: { MALLOC_ARENA_MAX: '1' }, signal, killSignal: 'SIGKILL' } as const;
  try {
    const output = await new Promise<string>((resolve, reject) =>
      execFile(process.execPath, args, settings, (error, text) =>
        error ? reject(new Error(text || `it ended with ${error.signal ?? error.code}`)) : resolve(text),
      ),
    );
    return JSON.parse(output) as Reading;
  } catch (cause) {
    signal.throwIfAborted();
    const message = `The probe failed under this process's resource limits (ulimit): ${messageOf(cause)}`;
    throw new ForerunError('PROBE_FAILED', message, { cause });
  }
}
