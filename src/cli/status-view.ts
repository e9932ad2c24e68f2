import { formatDuration, formatPercent } from '../core/format.js';
import type { RunningRun } from '../jobs/running.js';
import { formatRows, printable } from './output.js';

/** From the roomiest to the tightest: the first that fits the terminal is used. */
const LAYOUTS = [
  { name: Infinity, host: Infinity, bar: 20, elapsed: true },
  { name: 40, host: 20, bar: 10, elapsed: true },
  { name: 22, host: 14, bar: 10, elapsed: true },
  { name: 18, host: 12, bar: 8, elapsed: false },
  { name: 12, host: 8, bar: 4, elapsed: false },
  { name: 10, host: 6, bar: 0, elapsed: false },
];

/** Shortened in the middle, since names tend to differ at their ends. */
function shorten(text: string, width: number): string {
  const characters = [...printable(text)];
  if (characters.length <= width) return characters.join('');
  const kept = Math.floor(width / 2);
  return `${characters.slice(0, kept).join('')}…${characters.slice(kept + 1 - width).join('')}`;
}

function progressOf({ timeLeft }: RunningRun, width: number): string | undefined {
  if (!timeLeft) return undefined;
  const done = Math.round(timeLeft.progress * width);
  const bar = width > 0 ? `${'█'.repeat(done)}${'░'.repeat(width - done)} ` : '';
  return bar + formatPercent(timeLeft.progress, 0).padStart(4);
}

function remainderOf({ timeLeft, lost }: RunningRun, roomy: boolean): string {
  if (lost) return 'lost';
  if (!timeLeft) return 'unknown';
  const left = formatDuration(timeLeft.seconds);
  return timeLeft.overdue ? `overdue${roomy ? `, ${left}` : ''}` : left;
}

/** The table of `forerun status`, within a screen's size. */
export function statusLines(
  runs: RunningRun[],
  now: number,
  { columns, rows }: { columns: number; rows: number },
): string[] {
  if (runs.length === 0) return ['Nothing is running.'];
  const shown = runs.length < rows ? runs : runs.slice(0, Math.max(1, rows - 2));
  let lines: string[] = [];
  for (const { name, host, bar, elapsed } of LAYOUTS) {
    const cells = shown.map((run) => ({
      job: shorten(run.job, name),
      host: shorten(run.host, host),
      [bar > 0 ? 'progress' : 'done']: progressOf(run, bar),
      ...(elapsed && { elapsed: formatDuration(Math.max(0, now - run.startedAt) / 1000) }),
      left: remainderOf(run, elapsed),
    }));
    lines = formatRows(cells, 3).split('\n');
    if (lines.every((line) => line.length < columns)) break;
  }
  if (shown.length < runs.length) lines.push(`and ${runs.length - shown.length} more`);
  return lines.map((line) => line.slice(0, columns));
}
