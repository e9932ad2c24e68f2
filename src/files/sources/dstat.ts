import { ambiguous, FileProblem } from '../problems.js';
import { recordsIn } from '../tables/delimited.js';
import { type LineParser, SINCE_BOOT } from '../tables/table.js';
import type { Head, OwnText, Source } from './source.js';

const TITLE = /(?:^|[,;\t])\W*(pcp-dstat|dstat|dool) [\d.]+ CSV output|^\W*Cmdline:\W+(dstat) /i;
const MONTHS = 'janfebmaraprmayjunjulaugsepoctnovdec';
/** The columns that are added up, as `group:name`. */
const CPU = /^total (cpu )?usage:(usr|sys|hiq|siq)$/;
const IO = /^dsk\/total:(read|writ)$/;
const MEMORY = /^memory usage:used$/;
/** A group's name stands above its first column only, so these have to keep their place under it. */
const GROUPS = [
  { group: /^total (cpu )?usage:/, names: ['usr', 'sys', 'idl', 'wai', 'hiq', 'siq'] },
  { group: /^dsk\/total:/, names: ['read', 'writ'] },
  { group: /^memory usage:/, names: ['used'] },
];

/** `dstat --output`, whose columns have a group above them. Its successors count disks and memory in other units. */
export const dstat: Source = {
  format: 'dstat',
  fromText,
  otherOutput: /^[- \w/]*-total-(cpu-)?usage-/,
  hint: 'record with dstat -Tcdm --output FILE',
};

function fromText({ lines, options }: Head): OwnText | undefined {
  const title = lines.map((line) => TITLE.exec(line)).find(Boolean);
  if (!title) return undefined;
  const countsBytes = (title[1] ?? title[2])!.toLowerCase() === 'dstat';
  const delimiter = lines.map((line) => /usr"?([;\t])/i.exec(line)?.[1]).find(Boolean) ?? ',';
  let above: string[] = [];
  let names: string[] = [];
  let [host, year, month]: [string?, number?, number?] = [];
  let isFirst = true;
  let count = 0;

  function readHeading(line: string, cells: string[]): void {
    const lower = cells.map((cell) => cell.toLowerCase());
    if (lower.includes('host:')) host = cells[lower.indexOf('host:') + 1] || host;
    const [, monthName, yearDigits] = /\d\d (\w{3}) (\d{4}) /.exec(line) ?? [];
    if (monthName) [year, month] = [Number(yearDigits), monthOf(monthName)];
    let group = '';
    names = lower.map((cell, index) => `${(group = above[index] || group)}:${cell.replace(/.*:/, '')}`);
    above = lower;
    isFirst = true;
  }

  /** The clock has no year: 03-12 10:00:05 has the day first, and dool writes Dec-03. */
  function dateOf(cell = ''): string | undefined {
    const [, first, second, clock] = /^(\w+)-(\d\d) (.+)/.exec(cell) ?? [];
    if (!clock || !year || !month) return undefined;
    const [day, ofYear] = Number(first) ? [first, Number(second)] : [second, monthOf(first!)];
    year += Number(ofYear < month);
    month = ofYear;
    return `${year}-${month}-${day} ${clock}`;
  }

  const parse: LineParser = (line) => {
    const cells = recordsIn([`${line}\n`], { delimiter })[0]?.cells.map((cell) => cell.trim()) ?? [];
    if (!cells.some((cell) => /^[\d.,]+$/.test(cell))) return void readHeading(line, cells);
    if (isFirst) {
      checkGroups(names);
      isFirst = false;
      return { skip: SINCE_BOOT };
    }
    const valuesOf = (name: RegExp): string[] =>
      cells.filter((cell, index) => cell !== '' && name.test(names[index] ?? ''));
    const sum = (name: RegExp): number | undefined => {
      const values = valuesOf(name).map((each) => Number(each.replace(',', '.')));
      return values.length === 0 ? undefined : values.reduce((all, each) => all + each);
    };
    count++;
    const step = options.stepSeconds && count * options.stepSeconds;
    const time = sum(/:epoch$/) || (dateOf(valuesOf(/:(date\/)?time$/)[0]) ?? step);
    if (time === undefined)
      throw ambiguous('dstat prints no clock without -T; give its interval with --step');
    return { cells: [host, time, sum(CPU), ...(countsBytes ? [sum(IO), sum(MEMORY)] : [])] };
  };
  return { header: ['workload', 'time [s]', 'cpu %', 'io', 'memory'], parse };
}

function monthOf(name: string): number {
  return MONTHS.indexOf(name.toLowerCase()) / 3 + 1;
}

function checkGroups(columns: string[]): void {
  for (const { group, names } of GROUPS) {
    const own = columns.filter((column) => group.test(column));
    const has = (among: string[], name: string): boolean => among.some((each) => each.endsWith(`:${name}`));
    const strayed = own.length > 0 && names.find((name) => has(columns, name) && !has(own, name));
    if (strayed)
      throw new FileProblem(
        `the column "${strayed}" is not under its group's name; keep the columns in the order that dstat wrote`,
      );
  }
}
