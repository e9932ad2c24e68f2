import { ForerunError } from '../core/errors.js';

const SHOWN_CHARACTERS = 60;
const SHOWN_NAMES = 12;

/** What is wrong with a value or a row. Whoever catches it knows the file and the line. */
export class FileProblem extends Error {
  column?: string;
  /** The field that the column was taken for. */
  field?: string;

  constructor(
    message: string,
    readonly code: 'INVALID_FILE' | 'AMBIGUOUS_FILE' | 'LIMIT_EXCEEDED' = 'INVALID_FILE',
  ) {
    super(message);
  }

  at(path: string, place?: string, hint?: string): ForerunError {
    const column = this.column === undefined ? undefined : `column ${quoted(this.column)}`;
    return new ForerunError(
      this.code,
      `${[path, place, column].filter(Boolean).join(', ')}: ${this.message}${hint ? `; ${hint}` : ''}`,
    );
  }
}

/** A value shows that its row is no run or sample. The message is the reason for leaving the row out. */
export class LeftOut extends FileProblem {}

export function ambiguous(message: string): FileProblem {
  return new FileProblem(message, 'AMBIGUOUS_FILE');
}

/** Text from a file, fit for a message. */
export function quoted(value: string | number): string {
  const text = String(value);
  return JSON.stringify(text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text);
}

export function listed(names: readonly string[]): string {
  const shown = names.slice(0, SHOWN_NAMES).map(quoted).join(', ');
  return names.length > SHOWN_NAMES ? `${shown} and ${names.length - SHOWN_NAMES} more` : shown;
}
