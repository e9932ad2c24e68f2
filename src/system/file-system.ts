import { existsSync, mkdirSync, renameSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

/** Magic numbers of Linux's `statfs`. */
const IN_MEMORY = new Set([0x01021994 /* tmpfs */, 0x858458f6 /* ramfs */]);
const NETWORK = new Set([
  0x6969, // NFS
  0x517b, // SMB
  0xff534d42, // CIFS
  0xfe534d42, // SMB2
  0x0bd00bd0, // Lustre
  0x47504653, // GPFS
  0x19830326, // BeeGFS
  0xaad7aaea, // PanFS
  0x00c36400, // Ceph
  0x5346414f, // OpenAFS
  0x6b414653, // kAFS
  0x01161970, // GFS2
  0x7461636f, // OCFS2
  0x01021997, // 9P
  0x786f4256, // VirtualBox shared folder
  0x65735546, // FUSE: sshfs, GlusterFS, virtiofs and object stores among others
]);

interface FileSystem {
  kind: 'local' | 'network' | 'memory' | 'unknown';
  freeBytes: number;
}

/** What holds `path`. Only Linux tells the kind. */
export function fileSystemOf(path: string): FileSystem {
  const { type, bavail, bsize } = statfsSync(path, { bigint: true });
  const magic = Number(BigInt.asUintN(32, type));
  const kind = NETWORK.has(magic) ? 'network' : IN_MEMORY.has(magic) ? 'memory' : 'local';
  return { kind: process.platform === 'linux' ? kind : 'unknown', freeBytes: Number(bavail * bsize) };
}

/** Makes a folder, and those above it, for this user alone. Node's `recursive` never returns under `/proc`. */
export function makePrivateFolder(path: string): void {
  if (existsSync(path) || dirname(path) === path) return;
  makePrivateFolder(dirname(path));
  try {
    mkdirSync(path, 0o700);
  } catch (error) {
    // Another process may just have made it.
    if (!existsSync(path)) throw error;
  }
}

/** Writes a file whole or not at all, so that a full disk or a kill leaves the earlier one. By default it is private. */
export function replaceFile(path: string, data: string | Buffer, { mode = 0o600, flush = false } = {}): void {
  const draft = `${path}.${process.pid}-${Date.now()}`;
  try {
    writeFileSync(draft, data, { flag: 'wx', mode, flush });
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}
