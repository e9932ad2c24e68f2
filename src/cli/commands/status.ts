import type { Command } from 'commander';
import { printableJson } from '../../core/format.js';
import { sleep } from '../../core/time.js';
import { readRunning } from '../../jobs/running.js';
import { addFlags, flag, type FlagsOf, jsonFlag } from '../flags.js';
import { noHistory, print, printable, printJson, redrawing } from '../output.js';
import { statusLines } from '../status-view.js';
import { readingStore } from '../with-store.js';

const FLAGS = {
  watch: flag('--watch', 'keep it up to date until Ctrl-C; when piped, print it every second'),
  json: jsonFlag(),
};

const REFRESH_SECONDS = 1;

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
