import { readdirSync, statSync } from 'node:fs';
import { posix } from 'node:path';
import { ForerunError } from '../core/errors.js';
import { type CgroupMount, cgroupMounts } from '../system/cgroup.js';

/** One group's folders. A hybrid host has both kinds, and keeps its controllers in version 1. */
export interface GroupFolders {
  unified?: string;
  cpu?: string;
  cpuacct?: string;
  blkio?: string;
  memory?: string;
  /** The top of the `blkio` hierarchy. */
  blkioTop?: string;
}

/** Changes when a folder is removed and made again; undefined while it is missing. */
export function identityOf(folder: string | undefined): number | undefined {
  try {
    const status = folder === undefined ? undefined : statSync(folder);
    return status?.isDirectory() ? status.ino : undefined;
  } catch {
    return undefined;
  }
}

/** `group` is a name as in `/proc/PID/cgroup`, or its folder in any mounted hierarchy. */
export function findGroup(group: string, fileRoot: string): GroupFolders {
  const mounts = cgroupMounts(fileRoot);
  if (mounts.length === 0)
    throw new ForerunError('UNSUPPORTED', 'watching a cgroup needs Linux with cgroups mounted');
  const name = nameOf(group, mounts, fileRoot);
  const folderIn = (mount: CgroupMount | undefined): string | undefined => {
    const relative = mount && within(mount.root, name);
    const folder = relative === undefined ? undefined : posix.join(mount!.mountPoint, relative);
    return identityOf(folder) === undefined ? undefined : folder;
  };
  const legacy = (controller: string): CgroupMount | undefined =>
    mounts.findLast(({ controllers }) => controllers.includes(controller));
  const folders = {
    unified: folderIn(mounts.findLast(({ version }) => version === 2)),
    cpu: folderIn(legacy('cpu')),
    cpuacct: folderIn(legacy('cpuacct')),
    blkio: folderIn(legacy('blkio')),
    memory: folderIn(legacy('memory')),
  };
  if (Object.values(folders).some(Boolean)) return { ...folders, blkioTop: legacy('blkio')?.mountPoint };
  throw new ForerunError(
    'NOT_FOUND',
    `no cgroup is named ${group}: give a name as in /proc/PID/cgroup, or its folder`,
  );
}

function nameOf(group: string, mounts: CgroupMount[], fileRoot: string): string {
  const name = posix.resolve('/', group);
  for (const { mountPoint, root } of mounts) {
    const relative = within(mountPoint, name) ?? within(mountPoint, posix.join(fileRoot, name));
    if (relative !== undefined) return posix.join(root, relative);
  }
  return name;
}

function within(folder: string, path: string): string | undefined {
  const relative = posix.relative(folder, path);
  return relative === '..' || relative.startsWith('../') ? undefined : relative;
}

export function subfolders(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? `${folder}/${entry.name}` : [],
    );
  } catch {
    return [];
  }
}
