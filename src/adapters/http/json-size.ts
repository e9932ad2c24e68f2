/**
 * What may be parsed, for a byte limit of up to `bytes`; a higher one raises all but `depth` in proportion.
 * Kubernetes supports 5,000 nodes. Sent whole, at 6 kB and up to 300 values each, they fit all of these.
 */
const MOST = { bytes: 32 * 2 ** 20, values: 1_600_000, entries: 20_000, keys: 30_000, depth: 64 };

const FNV_PRIME = 16_777_619;
const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] =
  Buffer.from('"\\,:{}[]');

export function tooManyBytes(maxBytes: number): string {
  return `The body is larger than ${maxBytes} bytes`;
}

/**
 * Measures JSON as it arrives, without parsing it. The time and memory of `JSON.parse` follow the number of values,
 * so a byte limit alone would let through ten million empty objects. Keys that it has not met before cost most.
 */
export class JsonSize {
  readonly #maxBytes: number;
  readonly #maxValues: number;
  readonly #maxEntries: number;
  readonly #maxKeys: number;
  /** The hashes of the keys so far. */
  readonly #keys = new Set<number>();
  /** How many entries each open list or object has so far, the innermost last. */
  readonly #entries: number[] = [];
  #bytes = 0;
  #values = 0;
  /** Of the latest string. */
  #hash = 0;
  #inText = false;
  #escaped = false;

  constructor(maxBytes: number) {
    const scale = Math.max(1, maxBytes / MOST.bytes);
    this.#maxBytes = maxBytes;
    this.#maxValues = Math.floor(scale * MOST.values);
    this.#maxEntries = Math.floor(scale * MOST.entries);
    this.#maxKeys = Math.floor(scale * MOST.keys);
  }

  /** Counts the next bytes. Once a limit is passed, gives a message that names it. */
  add(chunk: Buffer): string | undefined {
    if ((this.#bytes += chunk.length) > this.#maxBytes) return tooManyBytes(this.#maxBytes);
    const entries = this.#entries;
    for (let at = this.#inText ? this.#skipText(chunk, 0) : 0; at < chunk.length;) {
      const byte = chunk[at++];
      if (byte === QUOTE) {
        this.#hash = 0;
        at = this.#skipText(chunk, at);
      } else if (byte === COLON) {
        if (this.#keys.add(this.#hash).size > this.#maxKeys)
          return `The body has more than ${this.#maxKeys} different keys`;
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
        entries.pop();
      } else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
        this.#values++;
        if (entries.push(1) > MOST.depth) return `The body is nested more than ${MOST.depth} deep`;
      } else if (byte === COMMA && entries.length > 0) {
        this.#values++;
        if (++entries[entries.length - 1]! > this.#maxEntries)
          return `The body has a list or object of more than ${this.#maxEntries} entries`;
      }
    }
    return this.#values > this.#maxValues ? `The body has more than ${this.#maxValues} values` : undefined;
  }

  /** The position after the string's closing quote, or the chunk's end if the string goes on. */
  #skipText(chunk: Buffer, from: number): number {
    let at = this.#escaped ? from + 1 : from;
    let hash = this.#hash;
    for (; at < chunk.length && chunk[at] !== QUOTE; at += chunk[at] === BACKSLASH ? 2 : 1)
      hash = Math.imul(hash ^ chunk[at]!, FNV_PRIME);
    this.#hash = hash;
    this.#escaped = at > chunk.length;
    this.#inText = at >= chunk.length;
    return at + 1;
  }
}
