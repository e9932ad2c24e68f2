import { randomBytes, randomFillSync } from 'node:crypto';
import { constants } from 'node:fs';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { attempt, codeOf, messageOf } from '../core/errors.js';
import { sum } from '../core/statistics.js';
import { fileSystemOf } from '../system/file-system.js';
import { fieldOf, increase, readText } from '../system/kernel-files.js';
import type { Kernels } from './kernels.js';
import { PAGE_BYTES, type Task, type Timing } from './plan.js';

declare const WebAssembly: { Memory: new (size: { initial: number }) => { buffer: ArrayBuffer } };

const BLOCK_BYTES = 2 ** 20;
const WASM_PAGE_BYTES = 2 ** 16;

const REASONS: Record<string, string> = {
  ENOENT: 'does not exist',
  ENOTDIR: 'is not a folder',
  EROFS: 'is read-only',
  EACCES: 'is not writable',
  EPERM: 'is not writable',
  ENOSPC: 'is full',
  EDQUOT: 'is full',
  EINVAL: 'is on a file system that cannot bypass its cache',
};

/** The temporary folder, unless that is in memory. */
export function defaultDirectory(): string {
  const onDisk = (folder: string): boolean | undefined =>
    attempt(() => fileSystemOf(folder).kind !== 'memory');
  return [tmpdir(), '/var/tmp'].find(onDisk) ?? tmpdir();
}

/** Times uncached reads of a fresh file in `directory`. The file has no name by then, so nothing is left behind. */
export async function runDiskTask(
  kernels: Kernels,
  task: Task,
  directory: string,
  signal: AbortSignal,
): Promise<Timing[]> {
  let file: FileHandle | undefined;
  try {
    const direct = constants.O_DIRECT as number | undefined;
    if (!direct && !kernels.bypassCache) throw new Error('the file cache cannot be bypassed on this system');
    const bytes = task.threads * task.shareBytes;
    file = await createFile(directory, bytes, direct ?? 0);
    kernels.bypassCache?.(file.fd);
    await fill(file, bytes, signal);
    const before = deviceBytesRead();
    const timings = await kernels.run({ ...task, fd: file.fd }, signal);
    // Some file systems accept O_DIRECT and serve the reads from memory all the same.
    const fromDevice = increase(before, deviceBytesRead()) ?? Infinity;
    if (fromDevice < (sum(timings.map(({ operations }) => operations)) * PAGE_BYTES) / 2)
      throw new Error(`reads in ${directory} do not reach a device`);
    return timings;
  } catch (cause) {
    const reason = REASONS[codeOf(cause) ?? ''];
    throw new Error(reason ? `${directory} ${reason}` : messageOf(cause), { cause });
  } finally {
    await file?.close();
  }
}

async function createFile(directory: string, bytes: number, flags: number): Promise<FileHandle> {
  const { kind, freeBytes } = fileSystemOf(directory);
  if (kind === 'memory') throw new Error(`${directory} is in memory (tmpfs), not on a disk`);
  const path = join(directory, `.forerun-probe-${randomBytes(8).toString('hex')}`);
  // Removed after a failure too: a refused O_DIRECT still creates the file.
  const file = await open(
    path,
    constants.O_RDWR | constants.O_CREAT | constants.O_EXCL | flags,
    0o600,
  ).finally(() => unlink(path).catch(() => undefined));
  // Other programs must not find the disk filled by the probe.
  if (freeBytes >= 2 * bytes) return file;
  await file.close();
  throw new Error(`${directory} is full`);
}

let block: Uint8Array | undefined;

async function fill(file: FileHandle, bytes: number, signal: AbortSignal): Promise<void> {
  // Random, so that it cannot be compressed, and in WebAssembly memory, which is aligned as direct writes need.
  block ??= randomFillSync(
    new Uint8Array(new WebAssembly.Memory({ initial: BLOCK_BYTES / WASM_PAGE_BYTES }).buffer),
  );
  for (let written = 0; written < bytes;) {
    signal.throwIfAborted();
    written += (await file.write(block, 0, Math.min(BLOCK_BYTES, bytes - written), written)).bytesWritten;
  }
}

function deviceBytesRead(): number | undefined {
  return fieldOf(readText('/proc/self/io'), 'read_bytes');
}
