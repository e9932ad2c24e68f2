import { FileProblem } from '../problems.js';
import type { TextFile } from '../text-file.js';
import { LONGEST_LINE } from './table.js';

export const LINE_END = /\r\n|\n|\r/;

export function lineTooLong(): FileProblem {
  return new FileProblem(`it is longer than the limit of ${LONGEST_LINE} characters`, 'LIMIT_EXCEEDED');
}

/** Batches of whole lines, each with the number of its first, and with the text that they were split from. */
export async function* lineBatches(
  file: TextFile,
): AsyncIterable<{ first: number; lines: string[]; text: string }> {
  let first = 1;
  let rest = '';
  for await (const chunk of file.chunks()) {
    // A carriage return at the very end may be half of a line end.
    const end = 1 + Math.max(chunk.lastIndexOf('\n'), chunk.slice(0, -1).lastIndexOf('\r'));
    const lengthOfFirst = rest.length + (end === 0 ? chunk.length : chunk.search(LINE_END));
    if (lengthOfFirst > LONGEST_LINE) throw lineTooLong().at(file.name, `line ${first}`);
    if (end === 0) {
      rest += chunk;
      continue;
    }
    const text = rest + chunk.slice(0, end);
    const lines = text.split(LINE_END).slice(0, -1);
    rest = chunk.slice(end);
    yield { first, lines, text };
    first += lines.length;
  }
  if (rest !== '') yield { first, lines: rest.split(LINE_END), text: rest };
}
