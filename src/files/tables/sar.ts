import type { ReadOptions } from '../options.js';
import { ambiguous } from '../problems.js';
import type { TextFile } from '../text-file.js';
import { Convention } from '../values/convention.js';
import { type DateOrder, parseDate } from '../values/date.js';
import { type LineParser, lineTable } from './lines.js';
import { SINCE_BOOT, type Table } from './table.js';

/** As in `Linux 6.1.0 (box1) 03/03/2025 _x86_64_ (4 CPU)`. */
const BANNER = /^\s*Linux \S+ \((.+?)\)\s+(\d+)(\D)(\d+)\D(\d+)/;
const CLOCK = /^\s*(?:#\s*Time|(\d{10})|(\d\d)[:.時时](\d\d)[:.分](\d\d)秒?(?:\s+([AP])M)?)\s+(.*)$/i;
const HEADING = /^[^,;]*(%user|%usr|kbmemused|bread\/s|kB_rd\/s|minflt\/s)(\s|$)/;
const TEXT = 'an average or a line of text';
const DAY_MS = 86_400_000;
/** A time of day that goes back by more than this belongs to the next day. */
const LONGEST_STEP_BACK_MS = DAY_MS / 4;

/** The text of sar, mpstat and pidstat, as the rows that `sadf -d` would give. */
export function sarTable(file: TextFile, lines: string[], options: ReadOptions): Table | undefined {
  if (!lines.some((line) => BANNER.test(line) || (CLOCK.test(line) && HEADING.test(line)))) return undefined;

  function newParser(): LineParser {
    const order = Object.assign(new Convention<DateOrder>('--date-order', options.dateOrder), {
      searched: true,
    });
    // Every activity runs through the day on its own, and only the banner has a date.
    const sections = new Map<string, { header: string[]; last: number }>();
    let section: { header: string[]; last: number } | undefined;
    let [host, date, started] = ['', '', NaN];
    let midnight: number | undefined;
    function timeOf(sinceMidnight: number): string {
      if (date === '' && options.start !== undefined)
        return new Date(options.start + sinceMidnight).toISOString();
      if (date === '')
        throw ambiguous(
          'the first line of sar, with the date, is missing; give it with --start, or export with sadf -d',
        );
      midnight ??= parseDate(date, { order, zone: (clockMs) => clockMs, zoneGiven: false });
      return new Date(midnight + sinceMidnight).toISOString().slice(0, -1);
    }
    return (line) => {
      const [, name, first, separator, second, third] = BANNER.exec(line) ?? [];
      if (name !== undefined) {
        [host, date, started] = [
          name,
          [first, second, third].join(/[./]/.test(separator!) ? separator : '-'),
          NaN,
        ];
        section = midnight = undefined;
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
        section = sections.get(key) ?? {
          header: ['hostname', 'interval', 'timestamp', ...cells],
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
      const all = [host, '', time, ...cells];
      // A command may have spaces in it.
      if (header.at(-1) === 'Command') all.push(all.splice(header.length - 1).join(' '));
      return {
        header,
        cells: all,
        fault: all.length === header.length ? undefined : 'it does not fit its header',
      };
    };
  }

  const names = lines.map((line) => CLOCK.exec(line)?.[6]).find(Boolean) ?? '';
  const header = ['hostname', 'interval', 'timestamp', ...names.trim().split(/\s+/)];
  return lineTable(file, { format: 'sar', header }, newParser);
}
