import { codeOf } from '../core/errors.js';

/** Exit codes of every command but `run`, which passes on its job's. */
export const EXIT = { failure: 1, usage: 2, noHistory: 3 } as const;

/** Control characters in users' text would let a job's name redraw the terminal. */
export function printable(text: string): string {
  return text.replace(
    /\p{Cc}/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** Writes to standard output, and ends quietly when the reader has gone, as with `| head`. */
export function print(text: string): void {
  if (process.stdout.listenerCount('error') === 0) {
    process.stdout.on('error', (error) => {
      if (codeOf(error) !== 'EPIPE') throw error;
      process.exit(0);
    });
  }
  process.stdout.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, undefined, 2));
}

export function printError(message: string): void {
  process.stderr.write(`forerun: ${message.split('\n').map(printable).join('\n')}\n`);
}

export function printTable(header: string[], rows: (string | undefined)[][], textColumns = 1): void {
  print(formatTable(header, rows, textColumns));
}

/** Aligned columns: the first `textColumns` to the left, the others to the right. Unknown shows as a dash. */
export function formatTable(header: string[], rows: (string | undefined)[][], textColumns = 1): string {
  const lines = [header, ...rows].map((row) =>
    row.map((cell) => (cell === undefined ? '-' : printable(cell))),
  );
  const widths = header.map((_, column) =>
    lines.reduce((widest, line) => Math.max(widest, line[column]?.length ?? 0), 0),
  );
  const pad = (cell: string, column: number): string =>
    column < textColumns ? cell.padEnd(widths[column]!) : cell.padStart(widths[column]!);
  return lines.map((line) => line.map(pad).join('  ').trimEnd()).join('\n');
}
