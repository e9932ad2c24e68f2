import type { Command } from 'commander';
import { formatDuration, formatPercent, printableJson } from '../../core/format.js';
import { sleep } from '../../core/time.js';
import { readRunning, type RunningRun } from '../../jobs/running.js';
import { addFlags, flag, type FlagsOf, jsonFlag } from '../flags.js';
import { formatRows, noHistory, print, printable, printJson, redrawing } from '../output.js';
import { readingStore } from '../with-store.js';

const FLAGS = {
  watch: flag('--watch', 'keep it up to date until Ctrl-C; when piped, print it every second'),
  json: jsonFlag(),
};

const REFRESH_SECONDS = 1;
/** From the roomiest to the tightest: the first that fits the terminal is used. */
const LAYOUTS = [
  { name: Infinity, host: Infinity, bar: 20, elapsed: true },
  { name: 40, host: 20, bar: 10, elapsed: true },
  { name: 22, host: 14, bar: 10, elapsed: true },
  { name: 18, host: 12, bar: 8, elapsed: false },
  { name: 12, host: 8, bar: 4, elapsed: false },
  { name: 10, host: 6, bar: 0, elapsed: false },
];

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('show the jobs that are running now, on every host that shares the store')
    .addHelpText(
      'after',
      '\nA job is overdue when it has outlasted its 90 % range, and lost when the process that\nran it has died.',
    )
    .action(status);
}

async function status({ watch, json, store }: FlagsOf<typeof FLAGS>): Promise<void> {
  const { stdout } = process;
  const redraw = watch && stdout.isTTY && redrawing();
  for (;;) {
    // Opened each time, since the first job may yet create the store.
    let missing: string | undefined;
    const runs = await readingStore(store, readRunning, (message) => (missing = message));
    if (missing && !watch) {
      if (json) printJson([]);
      throw noHistory(missing);
    }
    const lines = missing
      ? [printable(missing)]
      : statusLines(runs, Date.now(), {
          columns: (stdout.isTTY && stdout.columns) || Infinity,
          rows: (redraw && stdout.rows - 1) || Infinity,
        });
    if (json && watch) print(printableJson(runs));
    else if (json) printJson(runs);
    else if (redraw) redraw(lines);
    else print(lines.join('\n') + (watch ? '\n' : ''));
    if (!watch) return;
    await sleep(REFRESH_SECONDS);
  }
}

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
