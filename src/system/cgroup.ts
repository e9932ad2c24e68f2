import { statSync } from 'node:fs';
import { posix } from 'node:path';
import { attempt } from '../core/errors.js';
import { fieldOf, increase, readNumber, readText } from './kernel-files.js';

/** One mounted hierarchy. `root` is the group that shows at `mountPoint`: not `/` in many containers. */
interface Mount {
  /** Version 2 has the one `unified`. */
  controllers: string[];
  root: string;
  mountPoint: string;
}

/** Where one controller's files for a group are. */
export interface CgroupFolder {
  version: 1 | 2;
  path: string;
  /** `path` and its visible parents, nearest first. A parent's limit binds too. */
  lineage: string[];
}

/** A group's folders by controller. A hybrid host has both versions, and keeps its controllers in version 1. */
export type Cgroup = Partial<Record<string, CgroupFolder>>;

/** The cgroup hierarchies that this process sees. `fileRoot` stands in for `/`. */
export function cgroupMounts(fileRoot: string): Mount[] {
  const text = readText(posix.join(fileRoot, 'proc/self/mountinfo')) ?? '';
  return [...text.matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .* - cgroup(2?) \S* (\S*)/gm)].map(
    ([, root, mountPoint, unified, options]) => ({
      controllers: unified ? ['unified'] : options!.split(','),
      root: unescapeOctal(root!),
      mountPoint: posix.join(fileRoot, unescapeOctal(mountPoint!)),
    }),
  );
}

/** The folder of this process's group, or that of `pid`, for a controller such as `cpu` or `memory`, in either version. */
export function ownCgroup(controller: string, fileRoot = '/', pid?: number): CgroupFolder | undefined {
  const text = readText(posix.join(fileRoot, `proc/${pid ?? 'self'}/cgroup`)) ?? '';
  const legacy = new RegExp(`^\\d+:[^:]*\\b${controller}\\b[^:]*:(.+)`, 'm').exec(text)?.[1];
  const group = legacy ?? /^\d+::(.+)/m.exec(text)?.[1];
  const wanted = legacy ? controller : 'unified';
  const mount = cgroupMounts(fileRoot).findLast(({ controllers }) => controllers.includes(wanted));
  // A group outside the mounted subtree is a container that sees its own group at the mount point.
  return mount && group ? folderIn(mount, within(mount.root, group) ?? '') : undefined;
}

/** `group` is a name as in `/proc/PID/cgroup`, or its folder in any mounted hierarchy. */
export function findCgroup(group: string, fileRoot: string): Cgroup {
  const mounts = cgroupMounts(fileRoot);
  const given = posix.resolve('/', group);
  const [name = given] = mounts.flatMap(({ mountPoint, root }) => {
    const relative = within(mountPoint, given) ?? within(mountPoint, posix.join(fileRoot, given));
    return relative === undefined ? [] : posix.join(root, relative);
  });
  const folders: Cgroup = {};
  for (const mount of mounts) {
    const relative = within(mount.root, name);
    if (relative === undefined || identityOf(posix.join(mount.mountPoint, relative)) === undefined) continue;
    for (const controller of mount.controllers) folders[controller] = folderIn(mount, relative);
  }
  return folders;
}

/** Changes when a folder is removed and made again; undefined while it is missing. */
export function identityOf(folder: string): number | undefined {
  const status = attempt(() => statSync(folder));
  return status?.isDirectory() ? status.ino : undefined;
}

/** A group's memory less the file cache that is first to be dropped, as the kubelet counts it. */
export function workingSet(folder: string, version: 1 | 2): number | undefined {
  const [total, inactive] =
    version === 1 ? ['usage_in_bytes', 'total_inactive_file'] : ['current', 'inactive_file'];
  return increase(
    fieldOf(readText(`${folder}/memory.stat`), inactive) ?? 0,
    readNumber(`${folder}/memory.${total}`),
  );
}

function folderIn({ controllers, mountPoint }: Mount, relative: string): CgroupFolder {
  const lineage = [mountPoint];
  for (const step of relative.match(/[^/]+/g) ?? []) lineage.unshift(posix.join(lineage[0]!, step));
  return { version: controllers.includes('unified') ? 2 : 1, path: lineage[0]!, lineage };
}

function within(folder: string, path: string): string | undefined {
  const relative = posix.relative(folder, path);
  return relative === '..' || relative.startsWith('../') ? undefined : relative;
}

function unescapeOctal(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
}
