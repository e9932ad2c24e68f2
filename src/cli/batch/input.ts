import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { ForerunError, messageOf } from '../../core/errors.js';
import { parseBytes } from '../../core/units.js';
import type { BatchTask } from '../../jobs/batch/types.js';

/** The tasks of a file, or of standard input. A task's id is by default the number of its line. */
export async function readBatch(path: string): Promise<(BatchTask & { id: string })[]> {
  const name = path === '-' ? 'The input' : path;
  let text: string;
  try {
    const bytes = await buffer(path === '-' ? process.stdin : createReadStream(path));
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new ForerunError('INVALID_FILE', `${name} cannot be read as UTF-8 text (${messageOf(cause)})`, {
      cause,
    });
  }
  return text.split(/\r\n?|\n/).flatMap((line, index) => {
    const id = String(index + 1);
    if (/^\s*(#|$)/.test(line)) return [];
    return /^\s*(\[\s*)?\{\s*["}]/.test(line) ? taskOfJson(line, id) : { id, command: line };
  });
}

function taskOfJson(line: string, number: string): BatchTask & { id: string } {
  let fields: Record<string, unknown> | undefined;
  try {
    fields = JSON.parse(line, (_, value: unknown) => value ?? undefined) as typeof fields;
  } catch {
    // The parser's message would quote the line, which may hold a secret.
  }
  if (!fields?.command)
    throw new ForerunError('INVALID_ARGUMENT', `Line ${number} must be one JSON object with a "command"`);
  const { id = number, after, memory } = fields;
  const asId = (value: unknown): string => (typeof value === 'number' ? String(value) : (value as string));
  return {
    ...fields,
    id: asId(id),
    after: after === undefined ? undefined : [after].flat().map(asId),
    memory: ((typeof memory === 'string' && parseBytes(memory)) || memory) as number | undefined,
  };
}
