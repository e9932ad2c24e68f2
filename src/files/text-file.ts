import { createReadStream, createWriteStream } from 'node:fs';
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { pipeline as pipe, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { TextDecoder } from 'node:util';
import { createGunzip } from 'node:zlib';
import { invalid } from '../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../core/errors.js';
import type { ReadOptions } from './options.js';
import { FileProblem } from './problems.js';

/** Small chunks keep a chunk's rows short-lived, which the collector frees cheaply. */
const CHUNK_BYTES = 16_384;

const NOT_TEXT: [start: string, what: string][] = [
  ['PK\x03\x04', 'is a zip archive or a workbook; unpack it, or save the sheet as CSV'],
  ['\xd0\xcf\x11\xe0', 'is an Excel workbook; save the sheet as CSV'],
  ['SQLite format 3\0', 'is a SQLite database, not text'],
  ['PAR1', 'is a Parquet file; export it as CSV'],
];

const BYTE_ORDER_MARKS: Record<string, string> = { '\xff\xfe': 'utf-16le', '\xfe\xff': 'utf-16be' };

/** A file as text that can be read any number of times. It may be gzipped, and is UTF-8 unless it or the user says otherwise. */
export class TextFile {
  /** How much of the file the latest pass has read, from 0 to 1. */
  progress = 0;
  #gzipped = false;

  private constructor(
    readonly name: string,
    private readonly path: string,
    private readonly bytes: number,
    private readonly options: ReadOptions,
    private readonly scratch?: string,
  ) {}

  /** `-` is standard input. What cannot be read twice is first copied to a temporary file. */
  static async open(path: string, options: ReadOptions): Promise<TextFile> {
    if (typeof path !== 'string' || path === '' || path.includes('\0')) throw invalid('path', 'a file', path);
    const name = path === '-' ? 'stdin' : path;
    let scratch: string | undefined;
    try {
      const stats = path === '-' ? undefined : await stat(path);
      if (stats?.isDirectory()) throw new FileProblem('this is a folder, not a file');
      if (stats?.isCharacterDevice() && path !== '/dev/stdin')
        throw new FileProblem('this is a device, not a file');
      let readable = path;
      if (!stats?.isFile()) {
        scratch = await mkdtemp(join(tmpdir(), 'forerun-import-'));
        readable = join(scratch, 'input');
        const input = path === '-' ? process.stdin : createReadStream(path);
        await pipeline(input, createWriteStream(readable), { signal: options.signal });
      }
      // The size is fixed now, so that every pass sees the same rows of a log that is still growing.
      const { size } = await stat(readable);
      if (size === 0) throw new FileProblem('the file is empty');
      const file = new TextFile(name, readable, size, options, scratch);
      for await (const start of createReadStream(readable, { end: 1 }) as AsyncIterable<Buffer>)
        file.#gzipped = start[0] === 0x1f && start[1] === 0x8b;
      return file;
    } catch (error) {
      if (scratch) await rm(scratch, { recursive: true, force: true });
      options.signal?.throwIfAborted();
      throw fileError(name, error);
    }
  }

  /** The name without its folder and endings. */
  get stem(): string {
    return basename(this.name).replace(/(?<=.)(\.[a-z][a-z\d]{1,5})?(\.gz)?$/i, '');
  }

  async *chunks(): AsyncIterable<string> {
    const raw = createReadStream(this.path, { end: this.bytes - 1, highWaterMark: CHUNK_BYTES });
    const stream: Readable = this.#gzipped ? pipe(raw, createGunzip(), () => undefined) : raw;
    let decoder: TextDecoder | undefined;
    try {
      for await (const bytes of stream as AsyncIterable<Buffer>) {
        this.options.signal?.throwIfAborted();
        this.progress = raw.bytesRead / this.bytes;
        decoder ??= decoderFor(bytes.toString('latin1'), this.options.encoding);
        yield decoder.decode(bytes, { stream: true });
      }
      yield decoder?.decode() ?? '';
    } catch (error) {
      this.options.signal?.throwIfAborted();
      throw fileError(this.name, error);
    }
  }

  /** At least the first `length` characters, or all if there are fewer. */
  async head(length: number): Promise<string> {
    let text = '';
    for await (const chunk of this.chunks()) if ((text += chunk).length >= length) break;
    return text;
  }

  async close(): Promise<void> {
    if (this.scratch) await rm(this.scratch, { recursive: true, force: true });
  }
}

function decoderFor(start: string, encoding?: string): TextDecoder {
  const foreign = NOT_TEXT.find(([magic]) => start.startsWith(magic));
  if (foreign) throw new FileProblem(`this ${foreign[1]}`);
  return new TextDecoder(encoding ?? BYTE_ORDER_MARKS[start.slice(0, 2)], { fatal: true });
}

function fileError(name: string, cause: unknown): ForerunError {
  if (cause instanceof FileProblem) return cause.at(name);
  if (codeOf(cause) === 'ENOENT') return new ForerunError('NOT_FOUND', `There is no file ${name}`, { cause });
  const hint =
    codeOf(cause) === 'ERR_ENCODING_INVALID_ENCODED_DATA'
      ? '; name its encoding, as in --encoding windows-1252'
      : '';
  return new ForerunError('INVALID_FILE', `${name} cannot be read (${messageOf(cause)})${hint}`, { cause });
}
