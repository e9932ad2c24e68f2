import { ambiguous } from '../problems.js';
import { type LineParser, SINCE_BOOT, withoutLeadingTime } from '../tables/table.js';
import type { Head, OwnText, Source } from './source.js';

const HEADER = /(^|\s)r\W+b\W+swpd\b.*\bbi\W+bo\b.*\bus\W+sy\b/i;
const BLOCK_BYTES = 1024;
/** Averages since boot hardly move between two starts of vmstat: each of these by 1, and by this share, at most. */
const STEADY_FIGURES = ['bi', 'bo', 'in', 'cs', 'us', 'sy'];
const STEADY_SHARE = 0.03;
/** A row that is this many intervals late, or early by more than the clock's resolution, comes from another start. */
const LATE_INTERVALS = 2;
const RESOLUTION_MS = 1000;

/** The output of `vmstat STEP`, with or without `-t`. It tells free memory only, so memory in use is unknown. */
export const vmstat: Source = { format: 'vmstat', fromText };

function fromText({ lines, options }: Head): OwnText | undefined {
  const firstHeader = lines.find((line) => HEADER.test(line));
  // A spreadsheet of vmstat's figures is read as any other, once the user names its columns.
  if (firstHeader === undefined || (options.columns && /[,;]/.test(firstHeader))) return undefined;
  const split = (line: string): string[] => withoutLeadingTime(line).text.split(/[\s,;]+/);
  const namesIn = (line: string): string[] => split(line.slice(line.search(HEADER)));
  let names = namesIn(firstHeader);
  let headed = false;
  let underHeader = false;
  let count = 0;
  const isSinceBoot = sinceBootTest();
  const parse: LineParser = (line) => {
    const cells = split(line.replace(/^\s*\d\d:\d\d:\d\d\s/, ''));
    if (HEADER.test(line)) [names, headed, underHeader] = [namesIn(line), true, true];
    if (!/^\d+$/.test(cells[0]!) || (!headed && cells.length < names.length)) return undefined;
    // With -t the last heading is the zone, over a date and a time of day.
    const dated = /^\d{4}-\d\d-\d\d$/.test(cells.at(-2) ?? '');
    const clock = dated ? cells.slice(-2).join(' ') : withoutLeadingTime(line).time;
    const figure = (name: string): number =>
      Number(cells[names.findIndex((each) => each.toLowerCase() === name)]);
    // Guest time has been taken out of `us` wherever it has a column of its own.
    const [cpu, blocks] = [figure('us') + figure('sy') + (figure('gu') || 0), figure('bi') + figure('bo')];
    const sinceBoot = isSinceBoot(STEADY_FIGURES.map(figure), Date.parse(clock ?? ''), underHeader);
    underHeader = false;
    if (sinceBoot) return { skip: SINCE_BOOT };
    count++;
    if (cells.length !== names.length + Number(dated) || Number.isNaN(cpu + blocks))
      return { fault: `it does not have the ${names.length} figures of the header` };
    if (clock === undefined && options.stepSeconds === undefined)
      throw ambiguous('vmstat prints no clock without -t; give its interval with --step');
    const time = dated ? `${clock} ${names.at(-1)}` : (clock ?? count * options.stepSeconds!);
    return { cells: [time, cpu, blocks * BLOCK_BYTES] };
  };
  return { header: ['time [s]', 'cpu %', 'io'], parse };
}

/** vmstat prints a header when it starts, over averages since boot, and again every screenful, over a real sample. */
function sinceBootTest(): (figures: number[], time: number, underHeader: boolean) => boolean {
  let boot: number[] | undefined;
  let rows = 0;
  let last = NaN;
  let interval = NaN;
  let wasSinceBoot = false;
  return (figures, time, underHeader) => {
    const gap = time - last;
    const isOffBeat = gap > LATE_INTERVALS * interval + RESOLUTION_MS || gap < interval - RESOLUTION_MS;
    const isSteady =
      boot?.every((was, index) => Math.abs(figures[index]! - was) <= 1 + STEADY_SHARE * was) ?? false;
    wasSinceBoot = underHeader && (rows === 0 || wasSinceBoot || isOffBeat || isSteady);
    if (wasSinceBoot) boot = figures;
    else interval = gap;
    rows = rows + 1;
    last = time;
    return wasSinceBoot;
  };
}
