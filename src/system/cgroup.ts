import { posix } from 'node:path';
import { readText } from './kernel-files.js';

/** One mounted hierarchy. `root` is the group that shows at `mountPoint`: not `/` in many containers. */
export interface CgroupMount {
  version: 1 | 2;
  /** Version 1 only. */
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

/** The cgroup hierarchies that this process sees. `fileRoot` stands in for `/`. */
export function cgroupMounts(fileRoot = '/'): CgroupMount[] {
  const lines = readText(posix.join(fileRoot, 'proc/self/mountinfo'))?.split('\n') ?? [];
  return lines.flatMap((line): CgroupMount[] => {
    const [before = '', after = ''] = line.split(' - ');
    const [, , , root, mountPoint] = before.split(' ').map(unescapeOctal);
    const [type, , options = ''] = after.split(' ');
    if (!root || !mountPoint || (type !== 'cgroup' && type !== 'cgroup2')) return [];
    const version = type === 'cgroup2' ? 2 : 1;
    const controllers = version === 1 ? options.split(',') : [];
    return [{ version, controllers, root, mountPoint: posix.join(fileRoot, mountPoint) }];
  });
}

/**
 * The folder of this process's group, or that of `pid`, for a version 1 controller such as `cpu` or `memory`, or else its
 * version 2 folder: a hybrid host has both and keeps the controllers in version 1.
 */
export function ownCgroup(controller: string, fileRoot = '/', pid?: number): CgroupFolder | undefined {
  const memberships = (
    readText(posix.join(fileRoot, `proc/${pid ?? 'self'}/cgroup`))?.split('\n') ?? []
  ).flatMap((line) => {
    const match = /^\d+:([^:]*):(.+)$/.exec(line);
    return match ? [{ controllers: match[1]!.split(','), group: match[2]! }] : [];
  });
  const legacy = memberships.find(({ controllers }) => controllers.includes(controller));
  const membership = legacy ?? memberships.find(({ controllers }) => controllers[0] === '');
  const mount = cgroupMounts(fileRoot).findLast(({ version, controllers }) =>
    legacy ? controllers.includes(controller) : version === 2,
  );
  return membership && mount && folderIn(mount, membership.group);
}

function folderIn({ version, root, mountPoint }: CgroupMount, group: string): CgroupFolder {
  const relative = posix.relative(root, group);
  // A group outside the mounted subtree is a container that sees its own group at the mount point.
  const steps = relative === '' || relative.startsWith('..') ? [] : relative.split('/');
  const lineage = [mountPoint];
  for (const step of steps) lineage.unshift(posix.join(lineage[0]!, step));
  return { version, path: lineage[0]!, lineage };
}

function unescapeOctal(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
}
