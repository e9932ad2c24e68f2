import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { posix } from 'node:path';
import { attempt } from '../core/errors.js';
import { increase, readText } from '../system/kernel-files.js';

/** Bytes read and written so far, by device number such as `8:0`. */
export type DeviceBytes = Map<string, number>;

/** RAM disks are not storage, and a loop device's traffic shows again on the disk that holds its file. */
const NOT_STORAGE = /^(1|7):/;

/**
 * Storage traffic between two readings, each byte once: a partition, volume or array is left out when a disk
 * beneath it is counted. Undefined after a reset, or when a device that sysfs does not know may repeat another's bytes.
 */
export function storageBytes(
  before: DeviceBytes | undefined,
  after: DeviceBytes | undefined,
  fileRoot: string,
): number | undefined {
  if (!before || !after) return undefined;
  const moved = new Map<string, number>();
  for (const [device, bytes] of after) {
    if (NOT_STORAGE.test(device)) continue;
    const rise = increase(before.get(device) ?? 0, bytes);
    if (rise === undefined) return undefined;
    if (rise > 0) moved.set(device, rise);
  }
  let total = 0;
  for (const [device, bytes] of moved) {
    const folder = realFolder(posix.join(fileRoot, 'sys/dev/block', device));
    if (folder === undefined && moved.size > 1) return undefined;
    const isLeftOut =
      folder && (/\/zram\d*$/.test(folder) || devicesBeneath(folder).some((lower) => after.get(lower)));
    if (!isLeftOut) total += bytes;
  }
  return total;
}

function realFolder(path: string): string | undefined {
  return attempt(() => realpathSync(path));
}

function devicesBeneath(folder: string): string[] {
  const slaves = attempt(() => readdirSync(`${folder}/slaves`)) ?? [];
  const lower = existsSync(`${folder}/partition`)
    ? [posix.dirname(folder)]
    : slaves.flatMap((name) => realFolder(`${folder}/slaves/${name}`) ?? []);
  return lower.flatMap((each) => [readText(`${each}/dev`)?.trim() ?? '', ...devicesBeneath(each)]);
}

/** Sums the byte counts that `parse` finds on each line of a file. */
export function deviceBytes(
  text: string | undefined,
  parse: (fields: string[]) => [device: string, bytes: number] | undefined,
): DeviceBytes | undefined {
  if (text === undefined) return undefined;
  const devices: DeviceBytes = new Map();
  for (const line of text.split('\n')) {
    const entry = line.trim() === '' ? undefined : parse(line.trim().split(/\s+/));
    if (!entry) continue;
    if (!Number.isFinite(entry[1])) return undefined;
    devices.set(entry[0], (devices.get(entry[0]) ?? 0) + entry[1]);
  }
  return devices;
}
