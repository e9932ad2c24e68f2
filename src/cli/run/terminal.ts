import { writeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { formatDuration, formatPercent } from '../../core/format.js';
import type { TimeLeft } from '../../model/time-left.js';
import { inForeground } from '../../system/process-tree.js';
import { printable } from '../output.js';

const SAVE_TITLE = '\x1b[22;2t';
const RESTORE_TITLE = '\x1b]2;\x07\x1b[23;2t';

/** Not `process.stderr`, which would change the mode of a pipe that the job shares, and fail when it is closed. */
export function write(text: string): void {
  try {
    writeSync(2, text);
  } catch {
    // Nobody is reading, which must not affect the job.
  }
}

export function say(message: string): void {
  write(`forerun: ${printable(message)}\n`);
}

/**
 * Shows progress in the terminal's title until the function it returns is called. The screen belongs to the job:
 * any line drawn there would be torn by its output.
 */
export function showProgress(job: string, timeLeft: () => TimeLeft | undefined): () => void {
  if (!isatty(2) || /^(dumb|linux|vt\d+|)$/.test(process.env.TERM ?? '')) return () => undefined;
  let shown = false;
  const timer = setInterval(() => {
    const left = inForeground() && timeLeft();
    if (!left) return;
    const status = left.overdue ? 'overdue' : formatPercent(left.progress, 0);
    const title = `${printable(job)}: ${status}, about ${formatDuration(left.seconds)} left`;
    write(`${shown ? '' : SAVE_TITLE}\x1b]2;${title}\x07`);
    shown = true;
  }, 1000);
  return () => {
    clearInterval(timer);
    if (shown) write(RESTORE_TITLE);
    shown = false;
  };
}
