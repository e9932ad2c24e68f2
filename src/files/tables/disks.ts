import type { TableRow, Table } from './table.js';

/** LVM, RAID, encrypted, replicated and loop devices, whose traffic the disks beneath them count as well. */
const STACKED = /^(dm-\d|md\d|md\/|mapper\/|drbd\d|bcache\d|loop\d|zram\d|dev[79]-)|^(?!dev\d)[^/]+-/;
/** Linux hands these major numbers to virtual disks and to LVM alike. */
const SHARED_MAJOR = /^dev2(4\d|5[0-4])-/;

/** Those of a host's block devices that add up to its I/O without counting a byte twice. */
export function separateDisks(devices: string[]): string[] {
  const names = new Set(devices.map((device) => device.replace('/dev/', '')));
  const disks = devices.filter((device) => {
    const name = device.replace('/dev/', '');
    const whole = /^(.*\d)p\d+$|^(\D+)\d+$/.exec(name)?.slice(1).find(Boolean);
    return !STACKED.test(name) && !names.has(whole!);
  });
  return disks.length > 0 ? disks : devices;
}

/** sysstat has a row for each device. This makes one of each instant's, unless the file has had their total. */
export function withDisksJoined(table: Table): Table {
  const [TIME, DEVICE] = [2, 3];
  function join(group: TableRow[]): TableRow[] {
    const deviceOf = (row: TableRow): string => String(row.cells[DEVICE]).trim();
    const disks = separateDisks(group.map(deviceOf));
    if (disks.length > 1 && disks.some((disk) => SHARED_MAJOR.test(disk)))
      return group.map((row) => ({ ...row, skip: 'devices that may be stacked; export with -b, or -d -p' }));
    const [first, ...others] = group.filter((row) => disks.includes(deviceOf(row)));
    const stacked = group.filter((row) => !disks.includes(deviceOf(row)));
    const joined = first ? [{ ...first, parts: others.map(({ cells }) => cells) }] : [];
    return [...joined, ...stacked.map((row) => ({ ...row, skip: 'a device on top of a disk' }))];
  }
  async function* rows(): AsyncIterable<TableRow[]> {
    const group: TableRow[] = [];
    let hasTotals = false;
    for await (const batch of table.rows())
      yield batch.flatMap((row) => {
        hasTotals ||= row.header.includes('bread/s');
        if (row.header[DEVICE]?.trim() !== 'DEV' || row.skip !== undefined) return [row];
        if (hasTotals) return [{ ...row, skip: 'a single device' }];
        if (row.fault !== undefined) return [row];
        const isNext = [0, TIME].some((index) => group[0]?.cells[index] !== row.cells[index]);
        const done = isNext ? join(group.splice(0)) : [];
        group.push(row);
        return done;
      });
    yield join(group);
  }
  return { ...table, rows };
}
