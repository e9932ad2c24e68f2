import type { ReadOptions } from '../options.js';
import { ambiguous } from '../problems.js';
import type { TextFile } from '../text-file.js';
import { type LineParser, lineTable, splitLine } from '../tables/lines.js';
import { SINCE_BOOT, type Table } from '../tables/table.js';
import type { Source } from './source.js';

const TITLE = /^\W*(pcp-dstat|dstat|dool) [\d.]+ CSV output/i;
const MONTHS = 'JanFebMarAprMayJunJulAugSepOctNovDec';

/** `dstat --output`, whose columns have a group above them. Its successors count disks and memory in other units. */
export const dstat: Source = { format: 'dstat', fromText };

function fromText(file: TextFile, lines: string[], options: ReadOptions): Table | undefined {
  const title = lines.find((line) => TITLE.test(line) || /^"Cmdline:","dstat /.test(line));
  if (title === undefined) return undefined;
  const program = TITLE.exec(title)?.[1]!.toLowerCase() ?? 'dstat';
  const separator =
    [';', '\t'].find((each) =>
      lines.some((line) => line.includes(`usr"${each}`) || line.includes(`usr${each}`)),
    ) ?? ',';
  return lineTable(
    file,
    { header: ['workload', 'time', 'cpu %', 'io', 'memory'], mapped: true },
    (): LineParser => {
      let [above, names]: string[][] = [[], []];
      let [host, year, month]: [string?, number?, number?] = [];
      let [isFirst, count] = [true, 0];
      return (line) => {
        const cells = splitLine(line, { delimiter: separator }).map((cell) => cell.trim());
        if (!cells.some((cell) => /^[\d.,]+$/.test(cell))) {
          if (cells[0] === 'Host:') host = cells[1];
          const [, monthName, yearDigits] = /\d\d (\w{3}) (\d{4}) /.exec(line) ?? [];
          if (monthName) [year, month] = [Number(yearDigits), MONTHS.indexOf(monthName) / 3 + 1];
          let group = '';
          names = cells.map(
            (cell, index) => `${(group = above![index] || group)}:${cell.replace(/.*:/, '')}`,
          );
          [above, isFirst] = [cells, true];
          return undefined;
        }
        const valuesOf = (name: RegExp): string[] =>
          cells.filter((_, index) => name.test(names![index] ?? ''));
        const sum = (name: RegExp): number | undefined => {
          const values = valuesOf(name).filter(Boolean);
          return values.length === 0
            ? undefined
            : values.reduce((all, each) => all + Number(each.replace(',', '.')), 0);
        };
        if (isFirst) return ((isFirst = false), { skip: SINCE_BOOT });
        // The clock has no year: 03-12 10:00:05 has the day first, and dool writes Dec-03.
        const [, first, second, clock] =
          /^(\w+)-(\d\d) (.+)/.exec(valuesOf(/:(date\/)?time$/)[0] ?? '') ?? [];
        const [day, ofYear] = Number(first)
          ? [first, Number(second)]
          : [second, MONTHS.indexOf(first!) / 3 + 1];
        if (clock && year && month) [year, month] = [year + Number(ofYear < month), ofYear];
        const epoch = sum(/:epoch$/);
        const step = options.stepSeconds && 1000 * ++count * options.stepSeconds;
        const time = epoch
          ? Math.round(1000 * epoch)
          : clock && year
            ? `${year}-${month}-${day} ${clock}`
            : step;
        if (time === undefined)
          throw ambiguous('dstat prints no clock without -T; give its interval with --step');
        const bytes =
          program === 'dstat' ? [sum(/^dsk\/total:(read|writ)$/), sum(/^memory usage:used$/)] : [];
        return { cells: [host, time, sum(/^total (cpu )?usage:(usr|sys|hiq|siq)$/), ...bytes] };
      };
    },
  );
}
