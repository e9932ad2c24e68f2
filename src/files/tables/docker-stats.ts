import { LONGEST_LABEL } from '../columns.js';
import type { TextFile } from '../text-file.js';
import { type LineParser, lineTable, withoutLeadingTime } from './lines.js';
import type { Table } from './table.js';

const HEADER = /^[^\t,;|]*(\s\sMEM USAGE \/ LIMIT|(NAME|CONTAINER( ID)?)\s\s+CPU %)[^\t,;|]*$/;
const DATE_LINE = /^\W*([^%]*\d\d:\d\d:\d\d[^%]*?)[\s=*#\]-]*$/;

/** The table of `docker stats`. It has no clock, but scripts often write the date above it or before each line. */
export function dockerStatsTable(file: TextFile, lines: string[]): Table | undefined {
  const firstHeader = lines.find((line) => HEADER.test(line));
  if (firstHeader === undefined) return undefined;
  const split = (line: string): string[] => withoutLeadingTime(line).text.split(/\s{2,}/);
  const names = split(firstHeader);
  const dateOf = (line: string): string | undefined =>
    withoutLeadingTime(line).time ??
    DATE_LINE.exec(line.slice(0, LONGEST_LABEL))?.[1]!.replace(/^(date|time(stamp)?):\s*/i, '');
  const header = lines.some(dateOf) ? [...names, 'timestamp'] : names;
  return lineTable(file, { format: 'csv', header, delimiter: ' ' }, (): LineParser => {
    let time: string | undefined;
    return (line) => {
      time = dateOf(line) ?? time;
      const cells = split(line);
      if (HEADER.test(line) || !/%|\s\/\s/.test(line)) return undefined;
      return cells.length === names.length
        ? { cells: [...cells, time] }
        : { fault: 'it does not fit its header' };
    };
  });
}
