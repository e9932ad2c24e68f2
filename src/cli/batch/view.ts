import { formatDuration } from '../../core/format.js';
import type { DurationRange } from '../../core/distribution.js';
import type { BatchProgress } from '../../jobs/batch/types.js';
import { printable } from '../output.js';

const BAR_WIDTH = 20;
const REDRAW_MS = 100;
const ERASE_LINE = '\r\x1b[K';

export function describeRange({ seconds, low, high }: DurationRange): string {
  return `${formatDuration(seconds)} (${formatDuration(low)} to ${formatDuration(high)})`;
}

/** One line at the foot of the terminal, which gives way to the tasks' output. */
export class ProgressBar {
  readonly #start = performance.now();
  readonly #nameOf: (id: string) => string;
  #drawnAt = 0;
  #shown = false;
  /** A task's output has left a line open, which a bar would overwrite. */
  #midLine = false;

  constructor(nameOf: (id: string) => string) {
    this.#nameOf = nameOf;
  }

  show({ type, done, total, failed, running, forecast }: BatchProgress): void {
    const now = performance.now();
    // These two follow the last of a task's output.
    if (this.#midLine && (type === 'end' || type === 'retry')) {
      process.stderr.write('\n');
      this.#midLine = false;
    }
    if (this.#midLine || (this.#shown && type !== 'forecast' && now - this.#drawnAt < REDRAW_MS)) return;
    const elapsed = (now - this.#start) / 1000;
    // The terminal echoes Ctrl-C as two characters, which must not wrap.
    const columns = (process.stderr.columns || 80) - 3;
    const width = Math.min(BAR_WIDTH, columns >> 2);
    const filled = Math.floor(width * (forecast ? elapsed / (elapsed + forecast.seconds) : done / total));
    const parts = [
      `${'█'.repeat(filled).padEnd(width, '░')} ${done}/${total}${failed > 0 ? `, ${failed} failed` : ''}`,
      forecast ? `${describeRange(forecast)} left` : 'time left unknown',
      printable(running.slice(0, 8).map(this.#nameOf).join(' · ')),
    ];
    // With wrapping off, the terminal cuts the line at its edge whatever the width of the characters.
    process.stderr.write(`${ERASE_LINE}\x1b[?7l${parts.join('  ').slice(0, columns)}\x1b[?7h`);
    this.#drawnAt = now;
    this.#shown = true;
  }

  /** Call it before anything else is written, with the bytes if they go to the terminal. */
  hide(bytes?: Uint8Array): void {
    if (this.#shown) process.stderr.write(ERASE_LINE);
    this.#shown = false;
    if (bytes) this.#midLine = bytes.at(-1) !== 0x0a;
  }
}
