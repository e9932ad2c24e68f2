import { keyOf } from '../columns.js';
import { ambiguous } from '../problems.js';
import { separateDisks } from '../tables/series.js';
import { type Batches, flatMapped, type LineParser, SINCE_BOOT, type TableRow } from '../tables/table.js';
import { parseDate } from '../values/date.js';
import { DAY_MS, Style } from '../values/style.js';
import type { Head, OwnText, Source } from './source.js';

/** As in `Linux 6.1.0 (box1) 03/03/2025 _x86_64_ (4 CPU)`. */
const BANNER = /^\s*Linux \S+ \((.+?)\)\s+(\d+\D\d+\D\d+)(?:.*\((\d+) CPU\))?/;
const CLOCK = /^\s*(?:#\s*Time|(\d{10})|(\d\d)[:.時时](\d\d)[:.分](\d\d)秒?(?:\s+([AP])M)?)\s+(.*)$/i;
const HEADING = /^[^,;]*(%user|%usr|kbmemused|bread\/s|kB_rd\/s|minflt\/s)(\s|$)/;
const TEXT = 'an average or a line of text';
/** A time of day that goes back by more than this belongs to the next day. */
const LONGEST_STEP_BACK_MS = DAY_MS / 4;

/** Linux hands these major numbers to virtual disks and to LVM alike. */
const SHARED_MAJOR = /^dev2(4\d|5[0-4])-/;
const [HOST, INTERVAL, TIME, SUBJECT] = [0, 1, 2, 3];

/** `sadf -d`: a workload for each host. */
export const sadf: Source = {
  format: 'sadf',
  signs: ['hostname interval timestamp'],
  // Without `-d` it writes a line for each value, or with `-j` JSON.
  otherOutput: /^\S+\t-?\d+\t[\d :-]+(UTC)?\t(\S+\t\S*[%/]\S*\t|LINUX-RESTART)|^[\s{]*"sysstat": ?\{/,
  regroup: (table) => ({ ...table, rows: () => regroup(table.rows()) }),
  inSections: true,
  columns: {
    workload: 'command+pid+tgid hostname',
    cpu: 'user+usr+nice+system+sys+irq+soft+guest+gnice',
    io: 'breads+bwrtns rkbs+wkbs rdsecs+wrsecs kbrds+kbwrs',
    memory: 'kbmemused rss',
  },
  joiner: '/',
  units: {
    ...{ breads: 'sectors', bwrtns: 'sectors', rdsecs: 'sectors', wrsecs: 'sectors' },
    ...{ rkbs: 'KB', wkbs: 'KB', kbrds: 'KB', kbwrs: 'KB', kbmemused: 'KB', rss: 'KB' },
  },
  // pidstat writes -1 for a process whose figures it may not read.
  remove: { kbrds: /^-1.*/, kbwrs: /^-1.*/ },
  hint: 'export with sadf -d -- -u -b -r',
};

/** The text of sar, mpstat and pidstat, read as the rows that `sadf -d` would give. */
export const sar: Source = { ...sadf, format: 'sar', signs: [], fromText };

const cell = (row: TableRow | undefined, index: number): string => String(row?.cells[index]).trim();

/** Leaves out single processors, and makes one row of an instant's devices unless the file has had their total. */
function regroup(rows: Batches<TableRow>): Batches<TableRow> {
  const group: TableRow[] = [];
  let hasTotals = false;
  function step(row: TableRow): TableRow | TableRow[] {
    const subject = keyOf(row.header[SUBJECT] ?? '');
    hasTotals ||= row.header.includes('bread/s');
    if (cell(row, INTERVAL) === '-1') return { ...row, skip: 'a restart or comment' };
    if (['cpu', 'node'].includes(subject) && /^\d+([.,]0+)?$/.test(cell(row, SUBJECT)))
      return { ...row, skip: 'a single processor' };
    if (subject !== 'dev' || row.skip !== undefined) return row;
    if (hasTotals || row.fault) return hasTotals ? { ...row, skip: 'a single device' } : row;
    const isNext = [HOST, TIME].some((index) => cell(group[0], index) !== cell(row, index));
    const done = isNext ? joinDevices(group.splice(0)) : [];
    group.push(row);
    return done;
  }
  return flatMapped(rows, step, () => joinDevices(group));
}

function joinDevices(group: TableRow[]): TableRow[] {
  const disks = separateDisks(group.map((row) => cell(row, SUBJECT)));
  if (disks.length > 1 && disks.some((disk) => SHARED_MAJOR.test(disk)))
    return group.map((row) => ({ ...row, skip: 'devices that may be stacked; export with -b, or -d -p' }));
  const [first, ...others] = group.filter((row) => disks.includes(cell(row, SUBJECT)));
  const stacked = group.filter((row) => !disks.includes(cell(row, SUBJECT)));
  const joined = first ? [{ ...first, parts: others }] : [];
  return [...joined, ...stacked.map((row) => ({ ...row, skip: 'a device on top of a disk' }))];
}

function fromText({ lines, options }: Head): OwnText | undefined {
  if (!lines.some((line) => BANNER.test(line) || (CLOCK.test(line) && HEADING.test(line)))) return undefined;
  // The times stay those of the machine's own clock. A date that fits either order has no other to follow.
  const style = new Style({ dateOrder: options.dateOrder, timeZone: 'UTC' }, 'done');
  // Every activity runs through the day on its own, and only the banner has a date.
  const sections = new Map<string, { header: string[]; last: number }>();
  let section: { header: string[]; last: number } | undefined;
  let host = '';
  let date = '';
  let started = NaN;
  let midnight: number | undefined;
  let cpus: string | undefined;
  function timeOf(sinceMidnight: number): string {
    if (date === '' && options.start !== undefined)
      return new Date(options.start + sinceMidnight).toISOString();
    if (date === '')
      throw ambiguous(
        'the first line of sar, with the date, is missing; give it with --start, or export with sadf -d',
      );
    midnight ??= parseDate(date.replace(/[^\d./]/g, '-'), style);
    return new Date(midnight + sinceMidnight).toISOString().slice(0, -1);
  }
  const parse: LineParser = (line) => {
    const banner = BANNER.exec(line);
    if (banner) {
      [, host = '', date = '', cpus] = banner;
      section = undefined;
      midnight = undefined;
      started = NaN;
      return void sections.clear();
    }
    const [, epoch, hours, minutes, seconds, half, rest] = CLOCK.exec(line) ?? [];
    if (rest === undefined || /LINUX.RESTART|^COM /.test(rest)) return { skip: TEXT };
    const cells = rest.trim().split(/\s+/);
    const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
    const clock = 1000 * (3600 * hour + 60 * Number(minutes) + Number(seconds));
    if (!cells.some((cell) => /^-?\d[\d.,]*[%kMGT]?$/.test(cell))) {
      if (sections.size === 0) started = clock;
      const key = cells.join();
      // A host's percentages are of all its CPUs, and those of a process of one.
      const second = cpus && !cells.includes('Command') ? 'vcpus' : 'interval';
      section = sections.get(key) ?? {
        header: ['hostname', second, 'timestamp', ...cells],
        last: clock || 0,
      };
      return void sections.set(key, section);
    }
    if (!section) return { skip: TEXT };
    // Without an interval these programs print one report, at the time of its header.
    if (clock === started) return { skip: SINCE_BOOT };
    started = NaN;
    if (cells.some((cell) => cell.startsWith('|__'))) return { skip: 'a single thread' };
    const { header, last } = section;
    const days = Math.floor(last / DAY_MS) + Number(clock < (last % DAY_MS) - LONGEST_STEP_BACK_MS);
    section.last = clock + DAY_MS * days;
    const time = epoch ?? timeOf(section.last);
    const all = [host, cpus, time, ...cells];
    // A command may have spaces in it.
    if (header.at(-1) === 'Command') all.push(all.splice(header.length - 1).join(' '));
    const fault = all.length === header.length ? undefined : 'it does not fit its header';
    return { header, cells: all, fault };
  };
  const names = lines.map((line) => CLOCK.exec(line)?.[6]).find(Boolean) ?? '';
  return { header: ['hostname', 'interval', 'timestamp', ...names.trim().split(/\s+/)], parse };
}
