import { parseBytes } from '../../core/units.js';
import { LONGEST_LABEL } from '../columns.js';
import { type LineParser, withoutLeadingTime } from '../tables/table.js';
import type { Head, OwnText, Source } from './source.js';

const HEADER = /^[^\t,;|]*(\s\sMEM USAGE \/ LIMIT|(NAME|CONTAINER( ID)?)\s\s+CPU %)[^\t,;|]*$/;
const DATE_LINE = /^\W*([^%]*\d\d:\d\d:\d\d[^%]*?)[\s=*#\]-]*$/;

/** `docker stats`, as a table, CSV or JSON. */
export const docker: Source = {
  format: 'docker',
  signs: ['cpuperc|memusagelimit', 'memusage memperc|netio|blockio'],
  fromText,
  columns: {
    workload: 'name containername container containerid id *',
    cpu: 'cpuperc cpupercent *',
    memory: 'memusagelimit memusage * memperc',
  },
  units: { cpuperc: '%', cpupercent: '%', memperc: '%' },
  cores: 1,
  amendUsage({ options }) {
    const latest = new Map<string | undefined, { time: number; bytes: number }>();
    return ({ sample }, row) => {
      if (/^0 ?B \/ 0 ?B$/.test(row.text('memusagelimit') ?? row.text('memusage') ?? ''))
        return 'a container that is not running';
      // The bytes read and written so far, as `4.1MB / 13kB`. Two rows give a rate.
      const totals = (row.text('blockio') ?? '').replaceAll(',', '.').split('/');
      const bytes = totals.reduce((sum, total) => sum + (parseBytes(total.trim(), 1000) ?? NaN), 0);
      const before = latest.get(row.name) ?? { time: NaN, bytes };
      if (before.time !== sample.time) latest.set(row.name, { time: sample.time, bytes });
      if (options.columns?.io === undefined && sample.time > before.time && bytes >= before.bytes)
        sample.io ??= (1000 * (bytes - before.bytes)) / (sample.time - before.time);
      return false;
    };
  },
};

/** The table has no clock, but scripts often write the date above it or before each line. */
function fromText({ lines }: Head): OwnText | undefined {
  const firstHeader = lines.find((line) => HEADER.test(line));
  if (firstHeader === undefined) return undefined;
  const split = (line: string): string[] => withoutLeadingTime(line).text.split(/\s{2,}/);
  const names = split(firstHeader);
  const dateOf = (line: string): string | undefined =>
    withoutLeadingTime(line).time ??
    DATE_LINE.exec(line.slice(0, LONGEST_LABEL))?.[1]!.replace(/^(date|time(stamp)?):\s*/i, '');
  let time: string | undefined;
  const parse: LineParser = (line) => {
    time = dateOf(line) ?? time;
    const cells = split(line);
    if (HEADER.test(line) || !/%|\s\/\s/.test(line)) return undefined;
    return cells.length === names.length
      ? { cells: [...cells, time] }
      : { fault: 'it does not fit its header' };
  };
  return { header: lines.some(dateOf) ? [...names, 'timestamp'] : names, parse };
}
