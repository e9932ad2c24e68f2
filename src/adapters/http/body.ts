import type { IncomingMessage } from 'node:http';

/** Ends a request with a status and a message for the caller. */
export class Rejection extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly headers: Record<string, string> = {},
  ) {
    super(message);
  }
}

/**
 * What may be parsed, for a byte limit of up to `bytes`; a higher one raises all but `depth` in proportion.
 * Kubernetes supports 5,000 nodes. Sent whole, at 6 kB and up to 300 values each, they fit all of these.
 */
const MOST = { bytes: 32 * 2 ** 20, values: 1_600_000, entries: 20_000, keys: 30_000, depth: 64 };

const FNV_PRIME = 16_777_619;
const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] =
  Buffer.from('"\\,:{}[]');

export async function readJson(
  request: IncomingMessage & { body?: unknown },
  maxBytes: number,
): Promise<unknown> {
  // A framework's body parser may have been here first.
  const earlier = request.readableEnded ? (request.body ?? '') : undefined;
  if (earlier !== undefined && typeof earlier !== 'string' && !Buffer.isBuffer(earlier)) return earlier;
  try {
    const chunks =
      earlier === undefined ? request.iterator({ destroyOnReturn: false }) : [Buffer.from(earlier)];
    return JSON.parse(await readWithinLimits(chunks, maxBytes));
  } catch (error) {
    // The rest is dropped as it comes: hanging up on a caller that is still sending would hide the answer.
    request.resume();
    throw error instanceof Rejection ? error : new Rejection(400, 'The body is cut short or is not JSON');
  }
}

/**
 * Measures JSON as it arrives, without parsing it. The time and memory of `JSON.parse` follow the number of values,
 * so a byte limit alone would let through ten million empty objects. Keys that it has not met before cost most.
 */
export async function readWithinLimits(
  chunks: AsyncIterable<Buffer> | Buffer[],
  maxBytes: number,
): Promise<string> {
  const scaled = (most: number): number => Math.floor(most * Math.max(1, maxBytes / MOST.bytes));
  const [maxValues, maxEntries, maxKeys] = [scaled(MOST.values), scaled(MOST.entries), scaled(MOST.keys)];
  const tooLarge = (excess: string): Error => new Rejection(413, `The body ${excess}`);
  const read: Buffer[] = [];
  const keyHashes = new Set<number>();
  /** How many entries each open list or object has so far, the innermost last. */
  const entries: number[] = [];
  let bytes = 0;
  let values = 0;
  const text: Text = { hash: 0, isOpen: false, escaped: false };
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw tooLarge(`is larger than ${maxBytes} bytes`);
    for (let at = text.isOpen ? skipText(chunk, 0, text) : 0; at < chunk.length;) {
      const byte = chunk[at++];
      if (byte === QUOTE) {
        text.hash = 0;
        at = skipText(chunk, at, text);
      } else if (byte === COLON) {
        if (keyHashes.add(text.hash).size > maxKeys)
          throw tooLarge(`has more than ${maxKeys} different keys`);
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
        entries.pop();
      } else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
        values++;
        if (entries.push(1) > MOST.depth) throw tooLarge(`is nested more than ${MOST.depth} deep`);
      } else if (byte === COMMA && entries.length > 0) {
        values++;
        if (++entries[entries.length - 1]! > maxEntries)
          throw tooLarge(`has a list or object of more than ${maxEntries} entries`);
      }
    }
    if (values > maxValues) throw tooLarge(`has more than ${maxValues} values`);
    read.push(chunk);
  }
  return Buffer.concat(read).toString();
}

/** The latest string of a body, which may go on in the next chunk. */
type Text = { hash: number; isOpen: boolean; escaped: boolean };

/** The position after the string's closing quote, or past the chunk's end if the string goes on. */
function skipText(chunk: Buffer, from: number, text: Text): number {
  let at = text.escaped ? from + 1 : from;
  let { hash } = text;
  for (; at < chunk.length && chunk[at] !== QUOTE; at += chunk[at] === BACKSLASH ? 2 : 1)
    hash = Math.imul(hash ^ chunk[at]!, FNV_PRIME);
  text.hash = hash;
  text.escaped = at > chunk.length;
  text.isOpen = at >= chunk.length;
  return at + 1;
}
