import { fstatSync, writeFileSync } from 'node:fs';
import { codeOf, ForerunError, messageOf, withoutPasswords } from '../core/errors.js';
import { printableJson } from '../core/format.js';

/** `run` otherwise passes on its job's. The last three are as `timeout` and the shells have them. */
export const EXIT = {
  failure: 1,
  usage: 2,
  noHistory: 3,
  unwell: 4,
  timedOut: 124,
  notExecutable: 126,
  notFound: 127,
};

/** The error of a command whose store, job or workload is not there. */
export function noHistory(message: string): ForerunError {
  process.exitCode = EXIT.noHistory;
  return new ForerunError('NOT_FOUND', message);
}

/** Control characters in users' text would let a job's name redraw the terminal. */
export function printable(text: string): string {
  return text.replace(
    /\p{Cc}/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** Ends the command: quietly when the reader has gone, as with `| head`, and otherwise with the cause. */
function outputFailed(error: unknown): never {
  if (codeOf(error) === 'EPIPE') process.exit(0);
  printError(`The output is incomplete, since it could not be written (${messageOf(error)})`);
  process.exit(EXIT.failure);
}

/** Writes to standard output. False when the caller should wait for its `drain` before writing much more. */
export function write(text: string): boolean {
  const { stdout } = process;
  if (stdout.listenerCount('error') === 0) stdout.on('error', outputFailed);
  if (!fstatSync(stdout.fd).isFile()) return stdout.write(text);
  try {
    // The stream takes no notice when a disk that is nearly full takes only a part.
    writeFileSync(stdout.fd, text);
    return true;
  } catch (error) {
    return outputFailed(error);
  }
}

export function print(text: string): void {
  write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(printableJson(value, 2));
}

export function printError(message: string): void {
  // A message that cannot be written must not change the exit code.
  if (process.stderr.listenerCount('error') === 0) process.stderr.on('error', () => undefined);
  process.stderr.write(`forerun: ${safeLines(message)}\n`);
}

/** For a message that may repeat what the user typed. */
export function safeLines(message: string): string {
  return withoutPasswords(message).split('\n').map(printable).join('\n');
}

/** A function that prints lines over those that it printed last, cut so that none wraps or scrolls away. */
export function redrawing(): (lines: string[]) => void {
  let erase = '';
  return (lines) => {
    const shown = lines.slice(0, (process.stdout.rows || Infinity) - 1);
    print(erase + shown.map((line) => line.slice(0, process.stdout.columns || Infinity)).join('\n'));
    erase = `\x1b[${shown.length}F\x1b[J`;
  };
}

/** A line of a table: its cells by their headings. */
export type Row = Record<string, string | number | undefined>;

/**
 * Aligned columns under the first row's headings: the first `textColumns` to the left, the others to the right. Unknown
 * shows as a dash.
 */
export function formatRows(rows: Row[], textColumns = 1): string {
  const header = Object.keys(rows[0] ?? {});
  const lines = [header, ...rows.map((row) => header.map((name) => printable(String(row[name] ?? '-'))))];
  const widths = header.map((_, column) =>
    lines.reduce((widest, line) => Math.max(widest, line[column]!.length), 0),
  );
  const pad = (cell: string, column: number): string =>
    column < textColumns ? cell.padEnd(widths[column]!) : cell.padStart(widths[column]!);
  return lines.map((line) => line.map(pad).join('  ').trimEnd()).join('\n');
}
